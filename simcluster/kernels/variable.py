"""The one kind of mutable tensor."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from simcluster.errors import FailedPreconditionError
from simcluster.wire.dtypes import Shape


def packed(x: Any) -> Any:
    """Contiguous and aligned. numpy would copy the whole of any other array at each `take`."""
    flags = x.flags
    return x if flags.c_contiguous and getattr(flags, "aligned", True) else x.copy()


class Variable:
    """A value that is updated in place, unless someone still holds what a read returned.

    The object is also the value of a resource handle and of a reference edge.
    """

    __slots__ = ("_array", "_snapshot", "declared_shape", "name", "on_update")

    def __init__(self, name: str, on_update: Callable[[str, str], None] | None = None) -> None:
        self.name = name
        self.on_update = on_update
        """Told the name, and "assign" or "update", at each change."""
        self.declared_shape = Shape()
        """What the first value of a reference variable must fit."""
        self._array: Any = None
        self._snapshot: Any = None

    @property
    def initialized(self) -> bool:
        return self._array is not None

    def read(self) -> Any:
        """A value that never changes. It is the same object until the variable is updated."""
        if self._snapshot is None:
            array = self.peek()
            is_number = not array.ndim and array.dtype != object
            self._snapshot = array[()] if is_number else array.view()
        return self._snapshot

    def assign(self, value: Any) -> None:
        self._snapshot = None
        self._array = np.array(value) if isinstance(value, np.generic) else packed(value)
        if self.on_update:
            self.on_update(self.name, "assign")

    def peek(self) -> Any:
        """The array itself, for a kernel to look at. Drop it before an update, or that copies."""
        if self._array is None:
            raise FailedPreconditionError(f"Attempting to use uninitialized variable {self.name}")
        return self._array

    def mutable(self) -> Any:
        """The C-contiguous array to update in place. Drop it before the next call."""
        if not self._begin_update():
            self._array = self._array.copy()
        return self._array

    def rewrite(self) -> tuple[Any, Any]:
        """The old value, and the C-contiguous array that must receive all of the new one.

        They are one array unless the old value is still held, so nothing is ever copied.
        """
        in_place = self._begin_update()
        old = self._array
        if not in_place:
            self._array = np.empty_like(old)
        return old, self._array

    def destroy(self) -> None:
        self._array = self._snapshot = None

    def _begin_update(self) -> bool:
        """Announce an update, and tell whether the array may be overwritten."""
        flags = self.peek().flags
        owns_memory = flags.owndata and getattr(flags, "writeable", True)
        del flags  # It refers to the array.
        if self.on_update:
            self.on_update(self.name, "update")
        self._snapshot = None
        return owns_memory and self._references() <= _SOLE_OWNER

    def _references(self) -> int:
        # Every view refers to the array that owns the memory, so this counts the readers too.
        return sys.getrefcount(self._array)


def _count_sole_owner() -> int:
    probe = Variable("probe")
    probe.assign(np.zeros(1))
    return probe._references()


_SOLE_OWNER = _count_sole_owner()
