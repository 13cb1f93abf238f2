"""Refuse a wrong argument at the call, and say what is valid."""

from __future__ import annotations

import functools
import inspect
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from simcluster.errors import UsageError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class SignatureError(UsageError, TypeError):
    """The arguments do not fit the function."""


def checked(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Show a wrong argument at the caller's line, and name the valid keywords beside a bad one."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        __tracebackhide__ = True
        try:
            signature.bind_partial(*arguments, **keywords)
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            valid = ", ".join(
                name + "=" * (parameter.kind is parameter.KEYWORD_ONLY)
                for name, parameter in signature.parameters.items()
                if name != "self"
            )
            raise SignatureError(f"{function.__name__}(): {error}; it takes {valid}") from None
        try:
            return function(*arguments, **keywords)
        except UsageError as error:
            error.__traceback__ = None
            raise

    return call


def require_choice(what: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{what} cannot be {value!r}; the valid ones are {', '.join(choices)}")


def require_number(what: str, value: Any, most: float = math.inf) -> float:
    """The value as a plain number, which numpy's scalars are not."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not 0 <= value <= most or value == math.inf:
        bounds = "0 or more" if most == math.inf else f"from 0 to {most}"
        raise UsageError(f"{what} must be a number, {bounds}, not {value!r}")
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def require_count(what: str, value: Any, least: int) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
        raise UsageError(f"{what} must be a whole number, {least} or more, not {value!r}")
    return int(value)
