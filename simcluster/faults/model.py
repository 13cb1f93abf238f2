"""A fault, as data."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from simcluster.errors import Code, UsageError
from simcluster.faults.arguments import require_choice, require_number
from simcluster.faults.triggers import Moment, Trigger, show_tasks

WATCH = "watch"
"""Does nothing but fire."""

_ON_A_TASK = {
    "kill": ["restart_after"],
    "restart": [],
    "preempt": ["notice", "restart_after"],
    "pause": [],
    "resume": [],
    "start_late": [],
    "fail": ["code"],
    "slow": ["seconds", "jitter"],
    "out_of_memory": ["limit_bytes"],
    "disk_full": [],
    "disk_error": [],
    "torn_write": ["restart_after"],
}
_ON_A_LINK = {
    "partition": ["one_way", "refuse"],
    "drop": ["one_way", "probability"],
    "hold": ["one_way"],
    "duplicate": ["one_way", "probability"],
    "corrupt": ["one_way", "probability"],
    "delay": ["one_way", "seconds", "jitter"],
    "throttle": ["one_way", "bytes_per_second"],
}
SETTINGS = _ON_A_TASK | _ON_A_LINK
"""What each kind of fault takes, besides `at` and `must_fire`."""
LINK_KINDS = tuple(_ON_A_LINK)

_DISK_KINDS = ("disk_full", "disk_error", "torn_write")
_NUMBERS = ("probability", "seconds", "jitter", "bytes_per_second", "limit_bytes", "notice")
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
        if self.kind != WATCH:
            require_choice("a fault", self.kind, list(SETTINGS))
        require_choice("the code", self.code, list(Code.__members__))
        for name in (*_NUMBERS, *["restart_after"] * (self.restart_after is not None)):
            most = 1 if name == "probability" else math.inf
            object.__setattr__(self, name, require_number(name, getattr(self, name), most))
        for name in ("one_way", "refuse", "must_fire"):
            if not isinstance(value := getattr(self, name), bool):
                raise UsageError(f"{name} is true or false, not {value!r}")
        valid = ["at", "must_fire", *SETTINGS.get(self.kind, ())]
        for name in self.settings():
            require_choice(f"a setting of {self.kind}", name, valid)
        if self.kind == "throttle" and not self.bytes_per_second:
            raise UsageError("bytes_per_second must be above 0; hold() stops a link")
        if not isinstance(self.at, Trigger | None):
            raise UsageError(f"at= takes a trigger such as step(3), not {self.at!r}")
        if (self.kind in LINK_KINDS) != bool(self.peers):
            needs = "takes no peers" if self.peers else "needs both ends of a link"
            raise UsageError(f"{self.kind} {needs}")
        if self.peers and len({*self.tasks, *self.peers}) < 2:
            raise UsageError(f"a link joins two different tasks, and this one has {self.tasks}")
        if self.kind == "start_late" and self.at is None:
            raise UsageError("start_late takes either seconds= or at=")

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
        match self.at.kind:
            case "rpc" if self.peers:
                return self.covers(moment.caller, moment.task) or self.covers(*moment.direction)
            case "rpc":
                return moment.task in self.tasks
            case "tensor" if self.peers:
                return self.covers(*moment.direction)
            case "tensor" if self.kind == "fail":
                is_relay = moment.subject == "RunGraph" and moment.caller in self.tasks
                return not is_relay and not {moment.task, moment.caller}.isdisjoint(self.tasks)
            case "tensor":
                # A feed or a fetch has been counted between the client and the master.
                return moment.subject != "RunGraph"
            case "write" if self.kind in _DISK_KINDS:
                return moment.task in self.tasks
        return True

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
