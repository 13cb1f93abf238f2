"""A fault, as data."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from simcluster.errors import Code, UsageError
from simcluster.faults.triggers import (
    Moment,
    Trigger,
    require_choice,
    require_number,
    show_tasks,
)

PROCESS_KINDS = ("kill", "restart", "preempt", "pause", "resume")
DISK_KINDS = ("disk_full", "disk_error", "torn_write")
TASK_KINDS = (*PROCESS_KINDS, *DISK_KINDS, "fail", "slow", "out_of_memory")
LINK_KINDS = ("partition", "drop", "hold", "duplicate", "corrupt", "delay", "throttle")
WATCH = "watch"
"""Does nothing but fire."""

_ONE_MESSAGE_KINDS = ("drop", "duplicate", "corrupt", "fail")


@dataclass(frozen=True)
class Fault:
    kind: str
    tasks: tuple[str, ...]
    """The tasks that it acts on, or one end of its link."""
    peers: tuple[str, ...] = ()
    """The other end of its link."""
    at: Trigger | None = None
    one_way: bool = False
    refuse: bool = False
    probability: float = 1.0
    seconds: float = 0.0
    jitter: float = 0.0
    bytes_per_second: float = 0.0
    limit_bytes: int = 0
    code: str = Code.UNAVAILABLE.name
    notice: float = 0.0
    restart_after: float | None = None
    must_fire: bool = True

    def __post_init__(self) -> None:
        require_choice("a fault", self.kind, (*TASK_KINDS, *LINK_KINDS, WATCH))
        require_choice("the code", self.code, list(Code.__members__))
        require_number("probability", self.probability, most=1)
        for name in ("seconds", "jitter", "bytes_per_second", "limit_bytes", "notice"):
            require_number(name, getattr(self, name))
        if self.restart_after is not None:
            require_number("restart_after", self.restart_after)
        if self.kind == "throttle" and not self.bytes_per_second:
            raise UsageError("bytes_per_second must be above 0; hold() stops a link")
        if not isinstance(self.at, Trigger | None):
            raise UsageError(f"at= takes a trigger such as step(3), not {self.at!r}")
        if self.kind in LINK_KINDS and len({*self.tasks, *self.peers}) < 2:
            raise UsageError(f"a link joins two different tasks, and this one has {self.tasks}")
        if self.kind in LINK_KINDS and not self.peers:
            raise UsageError(f"{self.kind} needs both ends of a link")

    @property
    def hits_one_message(self) -> bool:
        return self.kind in _ONE_MESSAGE_KINDS and self.at is not None and self.at.picks_message

    def covers(self, sender: str, receiver: str) -> bool:
        """Whether the link runs that way."""
        forward = sender in self.tasks and receiver in self.peers
        backward = not self.one_way and sender in self.peers and receiver in self.tasks
        return sender != receiver and (forward or backward)

    def counts(self, moment: Moment) -> bool:
        """Whether the moment brings the trigger one closer."""
        if self.at is None or not self.at.matches(moment):
            return False
        if self.at.kind == "rpc":
            is_link = self.kind in LINK_KINDS
            return self.covers(moment.caller, moment.task) if is_link else moment.task in self.tasks
        if self.at.kind == "tensor" and self.kind in LINK_KINDS:
            return self.covers(*moment.direction)
        if self.at.kind == "tensor" and self.kind == "fail":
            return moment.task in self.tasks or moment.caller in self.tasks
        return self.kind not in DISK_KINDS or self.at.kind != "write" or moment.task in self.tasks

    def settings(self) -> dict[str, Any]:
        """The fields that differ from their defaults, the targets aside."""
        return {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)[3:]
            if getattr(self, field.name) != field.default
        }

    def __str__(self) -> str:
        """The call that arms it."""
        arguments = [show_tasks(ends) for ends in (self.tasks, self.peers) if ends]
        arguments += [
            f"{name}={value if name == 'at' else repr(value)}"
            for name, value in self.settings().items()
        ]
        return f"{self.kind}({', '.join(arguments)})"
