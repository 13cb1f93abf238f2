"""Write down the faults of a cluster, and make them happen again in another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from simcluster.faults.model import WATCH, Fault
from simcluster.faults.schedule import Entry, Schedule
from simcluster.faults.triggers import step
from simcluster.testbed.injector import FaultHandle

if TYPE_CHECKING:
    from collections.abc import Callable

    from simcluster.testbed.cluster import Cluster


def schedule_of(cluster: Cluster, test: str | None = None) -> Schedule:
    steps = 0
    armed: dict[int, int] = {}
    healed: dict[int, int] = {}
    for event in cluster.history.events(kind=["step", "arm", "heal"]):
        if event.kind == "step":
            steps += 1
        elif event.kind == "arm":
            armed[event.fault] = steps
        elif event.by_hand:
            healed[event.fault] = steps
    entries = tuple(
        Entry(handle.fault, armed.get(handle.number, 0), healed.get(handle.number))
        for handle in cluster.injector.handles
        if handle.fault.kind != WATCH
    )
    return Schedule(entries, str(cluster.topology), cluster.seed, test)


class Replay:
    """Arm each fault of a schedule before the step that it preceded, unless the test has by then.

    So a test that arms its own faults gets each once, and a test that arms none gets them all.
    """

    def __init__(self, cluster: Cluster, schedule: Schedule, *, is_same_test: bool) -> None:
        self._cluster = cluster
        self._unarmed: list[tuple[Fault, FaultHandle]] = []
        self._unclaimed: list[FaultHandle] = []
        faults = [cluster.faults.resolve_fault(entry.fault) for entry in schedule.faults]
        cluster.arm = self._arm_for_test
        for fault, entry in zip(faults, schedule.faults, strict=True):
            if entry.armed_after_step or is_same_test:
                self._arm_later(fault, entry)
            else:
                self._arm(fault, entry)

    def _arm_for_test(self, fault: Fault) -> FaultHandle:
        with self._cluster.injector.lock:
            for handle in self._unclaimed:
                if handle.fault == fault:
                    self._unclaimed.remove(handle)
                    return handle
            for scheduled, watch in self._unarmed:
                if scheduled == fault and not watch.healed:
                    watch.heal()
                    break
            return self._cluster.injector.arm(fault)

    def _arm_later(self, fault: Fault, entry: Entry) -> None:
        watch = self._before_step(entry.armed_after_step + 1, lambda: self._arm(fault, entry))
        self._unarmed.append((fault, watch))

    def _arm(self, fault: Fault, entry: Entry) -> None:
        handle = self._cluster.injector.arm(fault)
        self._unclaimed.append(handle)

        def heal() -> None:
            if handle in self._unclaimed:
                handle.heal()

        if entry.healed_after_step is not None:
            self._before_step(max(entry.healed_after_step - entry.armed_after_step, 0) + 1, heal)

    def _before_step(self, number: int, action: Callable[[], None]) -> FaultHandle:
        watch = Fault(WATCH, (), at=step(number), must_fire=False)
        return self._cluster.injector.arm(watch, action)
