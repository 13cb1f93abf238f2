"""The one kind of mutable tensor."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from simcluster.errors import FailedPreconditionError


class Variable:
    """A value that is updated in place, unless someone still holds what a read returned.

    The object is also the value of a resource handle and of a reference edge.
    """

    __slots__ = ("_array", "_snapshot", "name", "on_update")

    def __init__(self, name: str, on_update: Callable[[str, str], None] | None = None) -> None:
        self.name = name
        self.on_update = on_update
        """Told the name, and "assign" or "update", at each change."""
        self._array: Any = None
        self._snapshot: Any = None

    @property
    def initialized(self) -> bool:
        return self._array is not None

    def read(self) -> Any:
        """A value that never changes. It is the same object until the variable is updated."""
        if self._snapshot is None:
            array = self._current()
            is_number = not array.ndim and array.dtype != object
            self._snapshot = array[()] if is_number else array.view()
        return self._snapshot

    def assign(self, value: Any) -> None:
        self._snapshot = None
        self._array = np.array(value) if isinstance(value, np.generic) else value
        if self.on_update:
            self.on_update(self.name, "assign")

    def mutable(self) -> Any:
        """The C-contiguous array to update in place. Drop it before the next call."""
        self._snapshot = None
        self._current()
        if self._references() > _SOLE_OWNER or not self._owns_memory():
            self._array = self._array.copy()
        if self.on_update:
            self.on_update(self.name, "update")
        return self._array

    def destroy(self) -> None:
        self._array = self._snapshot = None

    def _current(self) -> Any:
        if self._array is None:
            raise FailedPreconditionError(f"Attempting to use uninitialized variable {self.name}")
        return self._array

    def _references(self) -> int:
        # Every view refers to the array that owns the memory, so this counts the readers too.
        return sys.getrefcount(self._array)

    def _owns_memory(self) -> bool:
        flags = self._array.flags
        return flags.owndata and flags.writeable and flags.c_contiguous


def _count_sole_owner() -> int:
    probe = Variable("probe")
    probe.assign(np.zeros(1))
    return probe._references()


_SOLE_OWNER = _count_sole_owner()
