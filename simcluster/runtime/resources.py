"""What outlives a step in a task, and the kernels' way to it."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from simcluster.kernels.variable import Variable
from simcluster.runtime import checkpoints
from simcluster.runtime.disk import Disk

_State = TypeVar("_State")


class Resources:
    """Variables, tables and queues, by container and name."""

    def __init__(self, default_container: str) -> None:
        self._default = default_container
        self._items: dict[tuple[str, str], Any] = {}

    def __len__(self) -> int:
        return sum(getattr(item, "initialized", True) for item in self._items.values())

    def get(self, container: str, name: str, create: Callable[[], _State]) -> _State:
        key = (container or self._default, name)
        if key not in self._items:
            self._items[key] = create()
        return self._items[key]

    def clear(self, containers: Sequence[str]) -> None:
        """No container named means the default one."""
        for key in [key for key in self._items if key[0] in (containers or [self._default])]:
            if destroy := getattr(self._items.pop(key), "destroy", None):
                destroy()


class SessionContext:
    """The KernelContext of one session in one task."""

    xp = np

    def __init__(
        self, resources: Resources, disk: Disk, seed: str, record: Callable[..., None]
    ) -> None:
        """`record` adds an event of the running step to the history."""
        self.resources = resources
        self._disk, self._seed, self._record = disk, seed, record
        self._node_states: dict[str, Any] = {}

    def variable(self, container: str, name: str) -> Variable:
        on_update = functools.partial(self._record, "update")
        return self.resources.get(container, name, lambda: Variable(name, on_update))

    def resource(self, container: str, name: str, create: Callable[[], _State]) -> _State:
        return self.resources.get(container, name, create)

    def node_state(self, node: str, create: Callable[[], _State]) -> _State:
        if node not in self._node_states:
            self._node_states[node] = create()
        return self._node_states[node]

    def random_seed(self, node: str) -> int:
        digest = hashlib.blake2b(f"{self._seed}/{node}".encode(), digest_size=8).digest()
        return int.from_bytes(digest)

    def save(self, prefix: str, tensors: Sequence[tuple[str, str, Any]]) -> None:
        checkpoints.save(self._disk, prefix, tensors)
        self._record("checkpoint", prefix, "save")

    def restore(self, prefix: str, tensors: Sequence[tuple[str, str]]) -> list[Any]:
        values = checkpoints.restore(self._disk, prefix, tensors)
        self._record("checkpoint", prefix, "restore")
        return values

    def merge_checkpoints(
        self, prefixes: Sequence[str], destination: str, *, delete_dirs: bool, allow_missing: bool
    ) -> None:
        checkpoints.merge(
            self._disk, prefixes, destination, delete_dirs=delete_dirs, allow_missing=allow_missing
        )
        self._record("checkpoint", destination, "merge")
