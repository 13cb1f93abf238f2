"""The `with` blocks that say where new ops run, and after what."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from simcluster.errors import StatusError, UsageError
from simcluster.graph.builder.core import Operation, Tensor
from simcluster.names import Device

Block = contextlib.AbstractContextManager[None]
Runnable = Operation | Tensor


class Scope(NamedTuple):
    device: str = ""
    controls: tuple[Operation, ...] = ()
    prefix: str = ""
    """Goes before the name of an op that was given none."""


_OUTERMOST = Scope()
_scope = ContextVar("scope", default=_OUTERMOST)


def current() -> Scope:
    return _scope.get()


@contextlib.contextmanager
def replaced(**fields: Any) -> Iterator[None]:
    token = _scope.set(current()._replace(**fields))
    try:
        yield
    finally:
        _scope.reset(token)


def device(name: str) -> Block:
    """Place new ops on "ps:0" or "/job:ps/task:0". The outer block fills in what is left out."""
    try:
        return replaced(device=str(Device.parse(current().device).merged(Device.parse(name))))
    except StatusError as error:
        raise UsageError(error.message) from None


def control_dependencies(earlier: Iterable[Runnable]) -> Block:
    """Run new ops only after these, and after those of the outer blocks."""
    controls = list(current().controls)
    for item in earlier:
        if not isinstance(item, Runnable):
            raise UsageError(f"expected an operation or a tensor to wait for, got {item!r}")
        controls.append(item.op if isinstance(item, Tensor) else item)
    return replaced(controls=tuple(dict.fromkeys(controls)))
