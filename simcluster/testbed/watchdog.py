"""Notice that nothing is happening any more, and say why."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from simcluster.testbed import debugger
from simcluster.testbed.task import ask_all

if TYPE_CHECKING:
    from simcluster.testbed.cluster import Cluster

AFTER_A_DEATH_SECONDS = 5.0
"""How long a test may go on once a task has died unplanned. It is going to fail anyway."""

_BUSY_SHARE = 0.2
_BUSY_TIMEOUTS = 5
_RETRY_GAP = 1.5
"""Failures that are further apart than this many timeouts are not one loop's."""


class Retries:
    """Notices calls that keep failing, while at most `tolerance` steps succeed for each."""

    def __init__(self, tolerance: int, timeouts: int) -> None:
        self._tolerance, self._timeouts = tolerance, timeouts
        self._finished_then = self._failed_then = self._failed = 0
        self._first = self._last = -math.inf

    def are_endless(self, finished: int, failed: int, now: float, timeout: float) -> bool:
        """Takes the totals of finished steps and failed calls as they are now."""
        is_advancing = finished - self._finished_then > self._tolerance * (
            failed - self._failed_then
        )
        has_failed, self._failed = failed > self._failed, failed
        if is_advancing or now - self._last > _RETRY_GAP * timeout:
            self._finished_then, self._failed_then, self._first = finished, failed, now
            self._last = -math.inf
        if has_failed and not is_advancing:
            self._last = now
        return self._last - self._first > self._timeouts * timeout > 0


class Watchdog:
    """Progress is an event in a history or a line in a log, unless it is all a retry loop's.

    Idle clusters count as stalled only if `idle_is_stalled`, as in a test, and even then the
    caller gets a few more timeouts while it is computing.
    """

    def __init__(
        self,
        clusters: Callable[[], list[Cluster]],
        on_stop: Callable[[], None],
        *,
        idle_is_stalled: bool,
    ) -> None:
        self._clusters, self._on_stop, self._idle_is_stalled = clusters, on_stop, idle_is_stalled
        self._cancelled = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="simcluster watchdog", daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        self._cancelled.set()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _watch(self) -> None:
        last_size, since, cpu_then, excuses = -1, time.monotonic(), time.process_time(), 0
        # A loop that recovers and fails again does run a few steps each time, to restore.
        retries = [Retries(tolerance=0, timeouts=1), Retries(tolerance=5, timeouts=_BUSY_TIMEOUTS)]
        while not self._cancelled.wait(min(self._timeout() / 10, 1.0) or 1.0):
            clusters, timeout, now = self._clusters(), self._timeout(), time.monotonic()
            if not all(cluster.history.size() for cluster in clusters):
                # No task has started yet, and starting has a deadline of its own.
                continue
            size = sum(cluster.progress() for cluster in clusters)
            if size != last_size or debugger.in_use.is_set():
                last_size, since, cpu_then, excuses = size, now, time.process_time(), 0
            if self._has_old_death(clusters, now):
                self._stop(clusters, "")
                return
            if _is_retrying(clusters, retries, now, timeout) and not debugger.in_use.is_set():
                reason = f"Calls kept failing for over {timeout:g} s, and hardly a step succeeded"
                self._stop(clusters, f"{reason}, so the cluster was stopped.")
                return
            if not timeout or now - since < timeout:
                continue
            is_computing = time.process_time() - cpu_then > _BUSY_SHARE * (now - since)
            is_excused = not self._idle_is_stalled or (is_computing and excuses < _BUSY_TIMEOUTS)
            if is_excused and not any(map(_is_busy, clusters)):
                since, cpu_then, excuses = now, time.process_time(), excuses + 1
                continue
            self._stop(clusters, f"Nothing happened for {timeout:g} s, so the cluster was stopped.")
            return

    def _timeout(self) -> float:
        timeouts = [cluster.settings.timeout for cluster in self._clusters()]
        return max(timeouts) if timeouts and all(timeouts) else 0.0

    def _has_old_death(self, clusters: list[Cluster], now: float) -> bool:
        deaths = [cluster.first_death for cluster in clusters if cluster.first_death]
        is_old = any(now - death > AFTER_A_DEATH_SECONDS for death in deaths)
        return is_old and self._idle_is_stalled and not debugger.in_use.is_set()

    def _stop(self, clusters: list[Cluster], reason: str) -> None:
        for cluster in clusters:
            cluster.abandon(reason)
        self._on_stop()


def _is_retrying(
    clusters: list[Cluster], retries: list[Retries], now: float, timeout: float
) -> bool:
    totals = [cluster.history.totals() for cluster in clusters]
    finished = sum(total.finished_steps for total in totals)
    failed = sum(total.failed_calls for total in totals)
    return any(each.are_endless(finished, failed, now, timeout) for each in retries)


def _is_busy(cluster: Cluster) -> bool:
    """Whether a call is open. A task that is frozen or does not answer may have one."""
    running = [task for task in cluster.tasks if task.alive]
    answers = ask_all(running, "is busy", 1.0)
    return any(answers.get(task.name, True) for task in running)
