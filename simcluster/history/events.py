"""Events, which are made from the records of the journals when someone asks."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

from simcluster.faults.triggers import STEP_METHODS, Moment
from simcluster.history.journal import Record
from simcluster.names import CLIENT

FIELDS = {
    "step": ("method", "source"),
    "call": ("method", "source", "step_id"),
    "reply": ("method", "source", "step_id", "status", "message"),
    "tensor": ("receiver", "step_id", "name", "variable", "bytes", "method"),
    "update": ("step_id", "name", "action"),
    "checkpoint": ("step_id", "path", "action"),
    "write": ("path", "action"),
    "hit": ("fault", "method", "sender", "receiver", "step_id", "name"),
    "start": ("pid",),
    "exit": ("pid", "status", "planned"),
    "run": ("name",),
    "arm": ("fault", "description"),
    "fault": ("fault", "description"),
    "heal": ("fault", "description", "by_hand"),
}
"""The details of each kind of event."""
KINDS = tuple(FIELDS)


@dataclass(frozen=True, slots=True)
class Event:
    """Its details are also its attributes: `event.method` is `event.details["method"]`."""

    time: float
    """Seconds since the cluster was made, on a clock that all its processes share."""
    task: str
    kind: str
    details: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        if name == "details":
            raise AttributeError(name)
        if name not in self.details:
            valid = ", ".join(self.details)
            raise AttributeError(f"a {self.kind} event has no detail {name!r}, only {valid}")
        return self.details[name]

    def __str__(self) -> str:
        shown = (item for item in self.details.items() if item[0] != "step_id" and item[1] != "")
        details = " ".join(f"{name}={value}" for name, value in shown)
        return f"{self.time:8.3f}s {self.task} {self.kind} {details}"

    @property
    def moment(self) -> Moment | None:
        """The event as a trigger would see it."""
        match self.kind:
            case "call":
                return Moment("rpc", self.task, self.method, (), self.source)
            case "reply":
                return Moment("rpc", self.task, self.method, (), self.source, "after")
            case "tensor" if self.bytes >= 0:
                return Moment(
                    "rpc", self.task, "", [self.name, self.variable], self.receiver, "after"
                )
            case "write":
                return Moment("write", self.task, self.path)
        return None


def events_of(record: Record, journal: str, origin: int, kinds: Container[str]) -> Iterator[Event]:
    """`journal` is the task that wrote the record. The owner's records name their task."""
    nanoseconds, tag, *fields = record
    task = fields.pop(0) if journal == CLIENT else journal
    if tag == "start":
        # It is written once the task is up, and by then the task may have been called.
        nanoseconds = fields.pop()

    for kind, values in _meanings(tag, fields):
        if kind in kinds:
            details = dict(zip(FIELDS[kind], values, strict=True))
            yield Event((nanoseconds - origin) / 1e9, task, kind, details)


def _meanings(tag: str, fields: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    if tag == "push":
        # A pushed tensor is recorded once, and stands for the whole call.
        call = ["RecvTensor", *fields[:2]]
        yield "call", call
        yield from _meanings("tensor", fields)
        yield "reply", [*call, "OK", ""]
    else:
        yield tag, [*fields, "RecvTensor"] if tag == "tensor" else fields
    if tag == "call" and fields[0] in STEP_METHODS:
        yield "step", fields[:2]
