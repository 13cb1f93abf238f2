"""Turn a history's events, which are instants, into the spans and arrows that a report shows."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from simcluster.faults.model import Fault
from simcluster.faults.triggers import STEP_METHODS
from simcluster.history.events import Event

SPAN_KINDS = ("down", "fault", "step", "call")
ARROW_KINDS = ("tensor", "hit")

_SHOWN_AS_SPANS = frozenset({"call", "reply", "step", "fault", "heal"})


@dataclass(slots=True)
class Mark:
    kind: str
    lane: str
    name: str
    start: float
    end: float
    details: dict[str, Any]
    state: str = ""
    """Of a call or a step: "failed", "unanswered", or empty if it went well."""
    receiver: str = ""
    """The lane at which an arrow points."""


def marks_of(events: Sequence[Event], faults: Mapping[int, Fault], end: float) -> list[Mark]:
    """In order of their starts. What is not over lasts until `end`."""
    calls = _calls(events, end)
    marks = [
        *calls,
        *_steps(calls),
        *_dead_periods(events, end),
        *_fault_periods(events, faults, end),
        *(_instant(event) for event in events if event.kind not in _SHOWN_AS_SPANS),
    ]
    return sorted(marks, key=lambda mark: mark.start)


def tracks_of(spans: Iterable[Mark]) -> list[list[Mark]]:
    """Deal spans, given in order, onto as few tracks as keep them from overlapping."""
    tracks: list[list[Mark]] = []
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for span in spans:
        while busy and busy[0][0] < span.start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        if not free:
            free.append(len(tracks))
            tracks.append([])
        index = heapq.heappop(free)
        tracks[index].append(span)
        heapq.heappush(busy, (span.end, index))
    return tracks


def _calls(events: Sequence[Event], end: float) -> list[Mark]:
    """Calls carry no identifier, so those that overlap and look alike are paired by their order."""

    def key_of(event: Event) -> tuple[str, str, int]:
        return event.details["method"], event.details["source"], event.details["step_id"]

    balance = Counter((event.task, key_of(event)) for event in events if event.kind == "call")
    balance.subtract((event.task, key_of(event)) for event in events if event.kind == "reply")
    calls: list[Mark] = []
    waiting: dict[str, dict[object, deque[Mark]]] = defaultdict(lambda: defaultdict(deque))
    for event in events:
        if event.kind == "call":
            method = event.details["method"]
            call = Mark("call", event.task, method, event.time, end, event.details, "unanswered")
            calls.append(call)
            waiting[event.task][key_of(event)].append(call)
        elif event.kind == "reply" and (alike := waiting[event.task][key := key_of(event)]):
            # A call that hangs must not take the replies of the calls that came after it.
            is_newest = balance[event.task, key] > 0 or alike[-1].start == event.time
            call = alike.pop() if is_newest else alike.popleft()
            call.end, call.details = event.time, event.details
            call.state = "" if event.details["status"] == "OK" else "failed"
        elif event.kind == "exit":
            for alike in waiting.pop(event.task, {}).values():
                for call in alike:
                    call.end = event.time
    # The call that a pushed tensor stands for takes no time, and its arrow says it all.
    return [call for call in calls if call.state or call.end > call.start]


def _steps(calls: list[Mark]) -> Iterator[Mark]:
    for number, call in enumerate((call for call in calls if call.name in STEP_METHODS), 1):
        caller, details = call.details["source"], call.details | {"master": call.lane}
        yield Mark("step", caller, f"step {number}", call.start, call.end, details, call.state)


def _dead_periods(events: Sequence[Event], end: float) -> list[Mark]:
    periods: list[Mark] = []
    current: dict[str, Mark] = {}
    for event in events:
        if event.kind == "exit":
            name = f"down, status {event.status}" + ("" if event.planned else ", unplanned")
            current[event.task] = Mark("down", event.task, name, event.time, end, event.details)
            periods.append(current[event.task])
        elif event.kind == "start" and event.task in current:
            current.pop(event.task).end = event.time
    return periods


def _fault_periods(
    events: Sequence[Event], faults: Mapping[int, Fault], end: float
) -> Iterator[Mark]:
    healed = {event.fault: event.time for event in events if event.kind == "heal"}
    for event in events:
        if event.kind == "fault":
            fault, until = faults[event.fault], healed.get(event.fault, end)
            details = {"fault": event.fault, "healed": event.fault in healed}
            for lane in dict.fromkeys((*fault.tasks, *fault.peers)):
                yield Mark("fault", lane, event.description, event.time, until, details)


def _instant(event: Event) -> Mark:
    details = event.details
    name = details.get("name") or details.get("path") or details.get("method") or event.kind
    lane, receiver = details.get("sender", event.task), details.get("receiver", "")
    return Mark(event.kind, lane, name, event.time, event.time, details, receiver=receiver)
