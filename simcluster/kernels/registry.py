"""How an op is defined: a name, a signature and a kernel.

    @op("Squeeze", "input: T -> output: T")
    def squeeze(x, *, xp, squeeze_dims=()): ...

A signature lists `name: type` for the inputs and the outputs. A type is a dtype name (`int32`), a
type attribute (`T`), one with its default (`Tidx=int32`), a counted list (`N*T`), a list of types
(`*Tin`) or a reference variable (`&T`). Output names are TensorFlow's, since functions use them.

A kernel takes its inputs by position, with lists flattened. Keyword-only parameters are bound once,
when a partition is planned: `xp` is the array library, `context` a KernelContext, `node` the node's
name, and any other an attribute, whose default is the op's. It returns its one output, or a
sequence if it has several or a list of them. An `async` kernel may suspend its program.

A value is an array or a numpy scalar. Strings are object arrays of `bytes`, scalar ones too.
Kernels never write to their inputs, and may return them or views of them.
"""

from __future__ import annotations

import errno
import functools
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from simcluster.errors import (
    InternalError,
    InvalidArgumentError,
    ResourceExhaustedError,
    StatusError,
)
from simcluster.kernels.context import KernelContext
from simcluster.wire.dtypes import DType

Array = Any
"""An array of the library in use, or a numpy scalar."""
Namespace = Any
"""The array library: numpy, or one with the same functions."""
Kernel = Callable[..., Any]
Attrs = Mapping[str, Any]

_Function = TypeVar("_Function", bound=Kernel)
_ARG = re.compile(r"(\w+): (&?)(?:(\w*)(\*))?(\w+)")
_DEFAULT = re.compile(r"(\w+)=(\w+)")
_MAX_LIST_LENGTH = 1_000_000


@dataclass(frozen=True)
class Arg:
    """One input or output of a signature, which may stand for a list of tensors."""

    name: str
    type: str
    """A dtype name, or the attribute that holds the type or the types."""
    default: DType | None
    is_ref: bool
    is_list: bool
    count: str
    """The attribute that holds the length of a list whose tensors have one type."""

    def dtypes(self, attrs: Attrs) -> list[DType]:
        dtype: Any = _DTYPES.get(self.type) or _attr(attrs, self.type, self.default)
        if self.count:
            count = _attr(attrs, self.count, None)
            if not isinstance(count, int) or not 0 <= count <= _MAX_LIST_LENGTH:
                raise InvalidArgumentError(f"{self.count}={count} is not a number of tensors")
            return [dtype] * count
        return list(dtype) if self.is_list else [dtype]


@dataclass(frozen=True)
class OpDef:
    name: str
    signature: str
    function: Kernel
    is_factory: bool
    stateful: bool = False
    """The result depends on more than the inputs, or the op has an effect: it is never folded."""
    symbol: str = ""
    """The Python operator that equals the kernel on every type. Programs use it in place."""

    @functools.cached_property
    def inputs(self) -> tuple[Arg, ...]:
        return _parse_args(self.signature.partition("->")[0], self.signature)

    @functools.cached_property
    def outputs(self) -> tuple[Arg, ...]:
        return _parse_args(self.signature.partition("->")[2], self.signature)

    @property
    def returns_sequence(self) -> bool:
        return len(self.outputs) > 1 or any(arg.is_list for arg in self.outputs)

    def input_dtypes(self, attrs: Attrs) -> list[DType]:
        return [dtype for arg in self.inputs for dtype in arg.dtypes(attrs)]

    def output_dtypes(self, attrs: Attrs) -> list[DType]:
        return [dtype for arg in self.outputs for dtype in arg.dtypes(attrs)]

    def bind(self, node: str, attrs: Attrs, context: KernelContext) -> Kernel:
        """Make the callable that one node runs at each step."""
        provided = {"xp": context.xp, "context": context, "node": node}
        settings = {
            name: provided[name] if name in provided else _attr(attrs, name, default)
            for name, default in self._settings.items()
        }
        if self.is_factory:
            return self.function(**settings)
        return functools.partial(self.function, **settings) if settings else self.function

    @functools.cached_property
    def _settings(self) -> dict[str, Any]:
        type_defaults = {arg.type: arg.default for arg in self.inputs + self.outputs}
        return {
            name: type_defaults.get(name) if spec.default is spec.empty else spec.default
            for name, spec in inspect.signature(self.function).parameters.items()
            if spec.kind is spec.KEYWORD_ONLY
        }


OPS: dict[str, OpDef] = {}
_DTYPES = dict(DType.__members__)


def op(names: str, signature: str, **traits: Any) -> Callable[[_Function], _Function]:
    """Define an op, or several with the same meaning, by the decorated kernel."""
    return _register(names, signature, False, traits)


def op_factory(names: str, signature: str, **traits: Any) -> Callable[[_Function], _Function]:
    """Like `op`, for a function that takes only the keyword parameters and returns the kernel."""
    return _register(names, signature, True, traits)


def status_of(error: Exception) -> StatusError:
    """What a kernel's exception means. The array library's own checks stand for bad input."""
    if isinstance(error, StatusError):
        return error
    if isinstance(error, MemoryError):
        return ResourceExhaustedError(str(error) or "out of memory")
    if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
        return ResourceExhaustedError(str(error))
    if isinstance(error, ValueError | IndexError | TypeError | OverflowError):
        return InvalidArgumentError(str(error))
    return InternalError(f"{type(error).__name__}: {error}")


def _register(
    names: str, signature: str, is_factory: bool, traits: dict[str, Any]
) -> Callable[[_Function], _Function]:
    def define(function: _Function) -> _Function:
        for name in names.split():
            if name in OPS:
                raise ValueError(f"op {name} is defined twice")
            OPS[name] = OpDef(name, signature, function, is_factory, **traits)
        return function

    return define


def _parse_args(side: str, signature: str) -> tuple[Arg, ...]:
    defaults = {type_: _DTYPES[default] for type_, default in _DEFAULT.findall(signature)}
    return tuple(
        Arg(name, type_, defaults.get(type_), bool(ref), bool(star), count)
        for name, ref, count, star, type_ in _ARG.findall(side)
    )


def _attr(attrs: Attrs, name: str, default: Any) -> Any:
    value = attrs.get(name, default)
    if value is None:
        raise InvalidArgumentError(f"attribute {name!r} is missing")
    return value
