"""The one function that decides what happens to a message."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from simcluster.errors import Code, StatusError, UnavailableError, from_code
from simcluster.faults.corruption import Corruption
from simcluster.faults.model import Fault
from simcluster.faults.triggers import Moment
from simcluster.names import CLIENT, long_name

Stream = Callable[[Fault], random.Random]
"""The random source of a fault for this one message."""


@dataclass
class Fate:
    """Faults are named by their numbers.

    When they overlap, the error of the earliest comes before a loss, and a loss before all the
    rest, which add up.
    """

    error: StatusError | None = None
    lost: bool = False
    holds: list[int] = field(default_factory=list)
    delays: dict[int, float] = field(default_factory=dict)
    throttles: dict[int, float] = field(default_factory=dict)
    duplicate: bool = False
    corruption: Corruption | None = None
    causes: dict[int, Fault] = field(default_factory=dict)
    """Every fault that touches the message."""

    @property
    def stops(self) -> bool:
        """Whether the message goes no further for now."""
        return bool(self.error or self.lost or self.holds)


def decide(
    moment: Moment,
    active: Mapping[int, Fault],
    aimed: Mapping[int, Fault],
    stream: Stream,
) -> Fate:
    """`aimed` are the faults whose trigger picked this very message."""
    fate = Fate()
    touching = {number: fault for number, fault in active.items() if _touches(fault, moment)}
    for number, fault in sorted({**touching, **aimed}.items()):
        if fault.probability < 1 and stream(fault).random() >= fault.probability:
            continue
        fate.causes[number] = fault
        match fault.kind:
            case "fail":
                message = f"{moment.subject} to {_name(moment.task)} failed: injected by {fault}"
                fate.error = fate.error or from_code(Code[fault.code], message)
            case "partition" if fault.refuse:
                sender, receiver = map(_name, moment.direction)
                message = f"{sender} cannot reach {receiver}: refused by {fault}"
                fate.error = fate.error or UnavailableError(message)
            case "partition" | "drop":
                fate.lost = True
            case "hold":
                fate.holds.append(number)
            case "delay" | "slow":
                jitter = stream(fault).uniform(-fault.jitter, fault.jitter) if fault.jitter else 0
                fate.delays[number] = max(fault.seconds + jitter, 0)
            case "throttle":
                fate.throttles[number] = fault.bytes_per_second
            case "duplicate":
                fate.duplicate = True
            case "corrupt":
                if not (fate.corruption and fate.corruption.aim):
                    aim = fault.at if number in aimed else None
                    fate.corruption = Corruption(stream(fault), aim)
    return fate


def _touches(fault: Fault, moment: Moment) -> bool:
    if fault.peers:
        return fault.covers(*moment.direction)
    if moment.when != "before" or moment.task not in fault.tasks:
        return False
    return fault.kind == "fail" or (fault.kind == "slow" and moment.subject == "RunGraph")


def _name(task: str) -> str:
    return "the client" if task == CLIENT else f"{task} ({long_name(task)})"
