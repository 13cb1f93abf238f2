"""Write down the faults of a cluster, and make them happen again in another."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

from simcluster.faults.model import WATCH, Fault
from simcluster.faults.schedule import Entry, Schedule
from simcluster.faults.triggers import step
from simcluster.testbed.handle import FaultHandle

if TYPE_CHECKING:
    from simcluster.testbed.cluster import Cluster

_HEALING_MARGIN_SECONDS = 1.0


def schedule_of(cluster: Cluster, test: str | None = None) -> Schedule:
    entries = [handle.entry for handle in cluster.injector.handles if handle.fault.kind != WATCH]
    return Schedule(tuple(entries), str(cluster.topology), cluster.seed, test)


class Replay:
    """Arm each fault of a schedule before the step that it preceded, unless the test has by then.

    So a test that arms its own faults gets each once, and a test that arms none gets them all.
    """

    def __init__(self, cluster: Cluster, schedule: Schedule, *, is_same_test: bool) -> None:
        self._injector = cluster.injector
        self._unarmed: list[tuple[Fault, FaultHandle]] = []
        self._unclaimed: list[FaultHandle] = []
        entries = [
            dataclasses.replace(entry, fault=cluster.faults.resolve_fault(entry.fault))
            for entry in schedule.faults
        ]
        cluster.arm = self._arm_for_test
        for entry in entries:
            if entry.armed_after_step or is_same_test:
                self._arm_later(entry, must_happen=not is_same_test)
            else:
                self._arm(entry)

    def _arm_for_test(self, fault: Fault) -> FaultHandle:
        with self._injector.lock:
            for handle in self._unclaimed:
                if handle.fault == fault:
                    self._unclaimed.remove(handle)
                    return handle
            for scheduled, watch in self._unarmed:
                if scheduled == fault and not watch.healed:
                    watch.must_fire = False
                    watch.heal()
                    break
            return self._injector.arm(fault)

    def _arm_later(self, entry: Entry, *, must_happen: bool) -> None:
        watch = self._injector.watch(step(entry.armed_after_step + 1), lambda: self._arm(entry))
        watch.title = f"{entry.fault}, to be armed after step {entry.armed_after_step},"
        watch.must_fire = must_happen and entry.fault.must_fire
        self._unarmed.append((entry.fault, watch))

    def _arm(self, entry: Entry) -> None:
        handle = self._injector.arm(entry.fault)
        self._unclaimed.append(handle)

        def heal(_: object = None) -> None:
            if handle in self._unclaimed:
                self._injector.heal(handle)

        handle.entry = entry
        if entry.healed_after_step == entry.armed_after_step:
            heal()
        elif entry.healed_after_step is not None:
            self._injector.watch(step(entry.healed_after_step - entry.armed_after_step + 1), heal)
        if (seconds := entry.healed_after_seconds) is not None and not handle.healed:
            # The fault may block the last step that it saw, and then no next one comes.
            def heal_in_time() -> None:
                self._injector.later(handle, 2 * seconds + _HEALING_MARGIN_SECONDS, heal)

            if entry.healed_after_step is None:
                self._injector.later(handle, seconds, heal)
            else:
                last = entry.healed_after_step - entry.armed_after_step
                self._injector.watch(step(last), heal_in_time)
