"""A timeline in Chrome's trace-event format, which Perfetto opens."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from simcluster.testbed.report.marks import ARROW_KINDS, SPAN_KINDS, Mark
from simcluster.testbed.report.timeline import Timeline

_TraceEvent = dict[str, Any]
_Thread = dict[str, int]

_NANOSECOND = 0.001
"""The format's times are microseconds."""


def trace_of(timeline: Timeline) -> dict[str, Any]:
    threads = _Threads(timeline.lanes)
    flow_ids = itertools.count(1)
    events: list[_TraceEvent] = []
    for row in timeline.rows:
        thread = threads.get(row.lane, f"{row.kind} {row.track + 1}" if row.track else row.kind)
        for mark in row.marks:
            event = _event(mark) | thread
            if row.kind in ARROW_KINDS:
                far_end = threads.get(row.receiver, f"{row.kind} received")
                events += _flow(event, far_end, next(flow_ids))
            elif row.kind in SPAN_KINDS:
                length = round(_microseconds(mark.end) - event["ts"], 3)
                events.append(event | {"ph": "X", "dur": length})
            else:
                events.append(event | {"ph": "i", "s": "t"})
            if row.kind == "fault":
                events.append(event | {"ph": "i", "s": "p"})
    return {"traceEvents": threads.metadata + events, "displayTimeUnit": "ms"}


class _Threads:
    """A process for each lane, and in it a thread for each track."""

    def __init__(self, lanes: list[str]) -> None:
        self.metadata: list[_TraceEvent] = []
        self._pids = {lane: pid for pid, lane in enumerate(lanes, 1)}
        self._threads: dict[tuple[str, str], _Thread] = {}
        for lane, pid in self._pids.items():
            self._describe({"pid": pid}, "process_name", name=lane)
            self._describe({"pid": pid}, "process_sort_index", sort_index=pid)

    def get(self, lane: str, name: str) -> _Thread:
        if (lane, name) not in self._threads:
            # As on Linux, no thread shares its number with another, or with a process.
            tid = len(self._pids) + len(self._threads) + 1
            self._threads[lane, name] = {"pid": self._pids[lane], "tid": tid}
            self._describe(self._threads[lane, name], "thread_name", name=name)
        return self._threads[lane, name]

    def _describe(self, owner: _Thread, field: str, **args: Any) -> None:
        self.metadata.append({"ph": "M", "name": field, "args": args} | owner)


def _event(mark: Mark) -> _TraceEvent:
    # Viewers read numbers as doubles, which would round a step's identifier.
    args = {
        name: str(value) if name == "step_id" else value
        for name, value in mark.details.items()
        if value != ""
    }
    name = f"{mark.name} ({mark.state})" if mark.state else mark.name
    return {"name": name, "cat": mark.kind, "ts": _microseconds(mark.start), "args": args}


def _flow(sent: _TraceEvent, far_end: _Thread, flow_id: int) -> Iterator[_TraceEvent]:
    """A flow joins two slices, so each end gets one. The arrival's real time is not recorded."""
    received = {**sent, **far_end, "ts": round(sent["ts"] + _NANOSECOND, 3), "args": {}}
    for end, phase in ((sent, {"ph": "s"}), (received, {"ph": "f", "bp": "e"})):
        yield end | {"ph": "X", "dur": _NANOSECOND}
        yield end | phase | {"id": flow_id, "args": {}}


def _microseconds(seconds: float) -> float:
    return round(seconds * 1e6, 3)
