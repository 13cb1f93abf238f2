"""A cluster's marks, arranged in lanes and rows. The page and the trace both show this."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from simcluster.faults.model import WATCH, Fault
from simcluster.names import CLIENT
from simcluster.testbed.report.marks import ARROW_KINDS, SPAN_KINDS, Mark, marks_of, tracks_of

if TYPE_CHECKING:
    from simcluster.testbed.cluster import Cluster


class Row(NamedTuple):
    """Marks of one kind in one lane, in order, none overlapping another."""

    lane: str
    kind: str
    receiver: str
    track: int
    marks: list[Mark]


class FaultSummary(NamedTuple):
    number: int
    fault: Fault
    period: Mark | None
    """None if it never fired."""
    hits: int


@dataclass(frozen=True)
class Timeline:
    lanes: list[str]
    rows: list[Row]
    faults: list[FaultSummary]
    end: float
    event_count: int

    @staticmethod
    def of(cluster: Cluster) -> Timeline:
        events = cluster.history.events()
        end = events[-1].time if cluster.is_closed and events else cluster.history.now
        faults = {handle.number: handle.fault for handle in cluster.injector.handles}
        marks = marks_of(events, faults, end)
        rows = list(_rows(marks))
        # A caller can be a stranger, such as a stock server that has joined the session.
        named = (name for row in rows for name in (row.lane, row.receiver) if name)
        lanes = list(dict.fromkeys([CLIENT, *(task.name for task in cluster.tasks), *named]))
        periods = {mark.details["fault"]: mark for mark in marks if mark.kind == "fault"}
        hits = Counter(event.fault for event in events if event.kind == "hit")
        summaries = [
            FaultSummary(number, fault, periods.get(number), hits[number])
            for number, fault in faults.items()
            if fault.kind != WATCH
        ]
        return Timeline(lanes, rows, summaries, end, len(events))

    def for_page(self) -> dict[str, Any]:
        """Columns of small numbers: times are microseconds, and what repeats is in a table."""
        labels: dict[tuple[Any, ...], int] = {}
        step_ids = {0: 0}
        rows = []
        for row in self.rows:
            starts = [round(mark.start * 1e6) for mark in row.marks]
            columns = {
                "gaps": [now - before for before, now in zip([0, *starts], starts, strict=False)],
                "lengths": [round((mark.end - mark.start) * 1e6) for mark in row.marks],
                "labels": [labels.setdefault(_label(mark), len(labels)) for mark in row.marks],
                "stepIds": [
                    step_ids.setdefault(mark.details.get("step_id", 0), len(step_ids))
                    for mark in row.marks
                ],
            }
            rows.append({"lane": row.lane, "kind": row.kind, "receiver": row.receiver} | columns)
        return {
            "end": round(self.end * 1e6),
            "lanes": self.lanes,
            "rows": rows,
            "labels": list(labels),
            # They need more bits than a JavaScript number has.
            "stepIds": [str(step_id or "") for step_id in step_ids],
        }


def _rows(marks: list[Mark]) -> Iterator[Row]:
    groups: dict[tuple[str, str, str], list[Mark]] = defaultdict(list)
    for mark in marks:
        receiver = mark.receiver if mark.kind in ARROW_KINDS else ""
        groups[mark.lane, mark.kind, receiver].append(mark)
    for (lane, kind, receiver), group in groups.items():
        for number, track in enumerate(tracks_of(group) if kind in SPAN_KINDS else [group]):
            yield Row(lane, kind, receiver, number, track)


def _label(mark: Mark) -> tuple[str, str, str]:
    lines = [
        f"{name}: {value}"
        for name, value in mark.details.items()
        if name != "step_id" and value not in ("", mark.name)
    ]
    return mark.name, mark.state, "\n".join(lines)
