"""One ordered record of what all the tasks of a cluster did."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Container, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from simcluster.errors import ClusterTimeoutError, UsageError
from simcluster.faults.arguments import checked, require_choice, require_number
from simcluster.faults.triggers import RPC_METHODS, Moment, Selector, Trigger
from simcluster.history.events import FIELDS, KINDS, Event, events_of
from simcluster.history.journal import Header, Journal, header_of, read_journal
from simcluster.names import CLIENT
from simcluster.testbed.handle import WAIT_SECONDS
from simcluster.testbed.logs import LogFollower

if TYPE_CHECKING:
    from simcluster.testbed.cluster import Cluster

_POLL_SECONDS = 0.002


class History:
    """Each task writes its own journal, and reading merges them, so it costs nothing until then."""

    def __init__(self, cluster: Cluster) -> None:
        self.truncated = False
        """Whether a query has found that a task's oldest events were overwritten."""
        self._cluster = cluster
        self._origin = time.monotonic_ns()
        self._journal: Journal | None = Journal(cluster.layout.journal(CLIENT))
        self._writing = threading.Lock()

    @checked
    def events(
        self, kind: str | Iterable[str] | None = None, task: Selector | None = None, **details: Any
    ) -> list[Event]:
        """The events so far, in order, of those kinds and tasks and with those details."""
        given = KINDS if kind is None else [kind] if isinstance(kind, str) else kind
        # A call goes by the name of its trigger too.
        kinds = ["call" if name == "rpc" else name for name in given]
        for name in kinds:
            require_choice("the kind", name, KINDS)
        tasks = None if task is None else self._cluster.topology.select(task, client=True)
        details = {name: self._detail(name, value, kinds) for name, value in details.items()}
        return [
            event
            for event in self._read({}, kinds, tasks)
            if (tasks is None or event.task in tasks) and details.items() <= event.details.items()
        ]

    @checked
    def wait_for(
        self, trigger: Trigger | Callable[[Event], bool], timeout: float | None = WAIT_SECONDS
    ) -> Event:
        """Wait for a trigger's moment, or for an event that a function accepts, and return it.

        What has already happened counts, so no wait starts too late. Only ops are not recorded:
        `op` counts from this call on.
        """
        __tracebackhide__ = True
        timeout = threading.TIMEOUT_MAX if timeout is None else require_number("timeout", timeout)
        if isinstance(trigger, Trigger):
            trigger = self._cluster.faults.resolve(trigger)
            if trigger.kind in ("op", "after"):
                return self._watch(trigger, timeout)
        elif not callable(trigger):
            raise UsageError(f"wait_for takes a trigger or a function of an event, not {trigger!r}")
        needed, seen = getattr(trigger, "nth", 1), 0
        for event in self._follow(timeout, logs=getattr(trigger, "kind", "") == "log"):
            seen += _accepts(trigger, event)
            if seen == needed:
                return event
        raise ClusterTimeoutError(
            f"{trigger} did not happen within {timeout:g} s: {seen} of {needed} matched\n"
            + self._cluster.diagnose()
        )

    @checked
    def counts(self, task: Selector = "*") -> dict[str, dict[str, int]]:
        """What each running task holds now; see `Task.live_counts`."""
        tasks = [self._cluster[name] for name in self._cluster.topology.select(task)]
        return {task.name: task.live_counts() for task in tasks if task.alive and not task.paused}

    # The rest is for the testbed.

    @property
    def now(self) -> float:
        return (time.monotonic_ns() - self._origin) / 1e9

    def record(self, tag: str, task: str, *fields: Any) -> None:
        with self._writing:
            if self._journal:
                self._journal.add(tag, task, *fields)

    @property
    def is_closed(self) -> bool:
        return self._journal is None

    def close(self) -> None:
        with self._writing:
            if self._journal:
                self._journal.close()
            self._journal = None

    def size(self) -> int:
        """It grows whenever something happens."""
        return self.totals().head

    def totals(self) -> Header:
        """The journals' headers, added up."""
        headers = [header_of(self._cluster.layout.journal(name)) for name in self._journals(None)]
        return Header(*map(sum, zip(*headers, strict=True)))

    def _detail(self, name: str, value: Any, kinds: Iterable[str]) -> Any:
        """A filter that can match nothing is a mistake."""
        require_choice(
            "a detail", name, sorted({field for kind in kinds for field in FIELDS[kind]})
        )
        if name == "method":
            require_choice("the method", value, RPC_METHODS)
        if name in ("source", "sender", "receiver"):
            task, *others = self._cluster.topology.select(value, client=True)
            if others:
                raise UsageError(f"{name}= takes one task, and {value!r} names several")
            return task
        return value

    def _journals(self, tasks: list[str] | None) -> set[str]:
        return {CLIENT, *(self._cluster.topology.tasks if tasks is None else tasks)}

    def _read(
        self, cursors: dict[str, int], kinds: Container[str] = KINDS, tasks: list[str] | None = None
    ) -> list[Event]:
        events: list[Event] = []
        for name in sorted(self._journals(tasks)):
            path = self._cluster.layout.journal(name)
            records, cursors[name], lost = read_journal(path, cursors.get(name, 0))
            self.truncated |= lost
            for record in records:
                events += events_of(record, name, self._origin, kinds)
        events.sort(key=lambda event: event.time)
        return events

    def _follow(self, timeout: float, *, logs: bool) -> Iterator[Event]:
        deadline = time.monotonic() + timeout
        cursors: dict[str, int] = {}
        follower = LogFollower(self._cluster.tasks, from_start=True)
        while True:
            is_last = time.monotonic() >= deadline or self._journal is None
            if logs:
                for moment in follower.new_lines():
                    yield Event(self.now, moment.task, "log", {"line": moment.subject})
            else:
                yield from self._read(cursors)
            if is_last:
                return
            time.sleep(_POLL_SECONDS)

    def _watch(self, trigger: Trigger, timeout: float) -> Event:
        with self._cluster.injector.watch(trigger) as watch:
            watch.wait(timeout)
        return Event(self.now, watch.fired_in, trigger.kind, {"name": trigger.pattern})


def _accepts(trigger: Trigger | Callable[[Event], bool], event: Event) -> bool:
    if not isinstance(trigger, Trigger):
        return bool(trigger(event))
    if trigger.kind == "step":
        return event.kind == "step"
    moment = Moment("log", event.task, event.line) if event.kind == "log" else event.moment
    return moment is not None and trigger.matches(moment)
