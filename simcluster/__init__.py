"""Test distributed training on a real local cluster.

Every pytest run imports this module, so the names are loaded when they are first used.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simcluster.client.session import Session
    from simcluster.history.events import Event
    from simcluster.testbed.cluster import Cluster
    from simcluster.testbed.faults import Faults
    from simcluster.testbed.handle import FaultHandle
    from simcluster.testbed.history import History
    from simcluster.testbed.inside import RunningTask
    from simcluster.testbed.synthetic import Synthetic
    from simcluster.testbed.task import Task

__all__ = [
    "Cluster",
    "Event",
    "FaultHandle",
    "Faults",
    "History",
    "RunningTask",
    "Session",
    "Synthetic",
    "Task",
]

_HOMES = {
    "Cluster": "testbed.cluster",
    "Event": "history.events",
    "FaultHandle": "testbed.handle",
    "Faults": "testbed.faults",
    "History": "testbed.history",
    "RunningTask": "testbed.inside",
    "Session": "client.session",
    "Synthetic": "testbed.synthetic",
    "Task": "testbed.task",
}


def __dir__() -> list[str]:
    return [*globals(), *__all__]


def __getattr__(name: str) -> Any:
    if name in ("errors", "faults", "graph"):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
