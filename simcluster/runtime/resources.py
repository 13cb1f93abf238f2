"""What outlives a step in a task."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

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
