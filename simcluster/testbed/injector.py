"""Carry faults out: post them for the tasks' gates, and act on processes when they fire."""

from __future__ import annotations

import dataclasses
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from simcluster.errors import ClusterError, UsageError
from simcluster.faults.board import Board, Notice
from simcluster.faults.model import WATCH, Fault
from simcluster.faults.schedule import Entry
from simcluster.faults.triggers import Trigger
from simcluster.names import CLIENT
from simcluster.testbed.handle import FaultHandle
from simcluster.testbed.logs import LogFollower
from simcluster.testbed.outages import Outages
from simcluster.testbed.task import Task

if TYPE_CHECKING:
    from simcluster.testbed.cluster import Cluster

_LOG_POLL_SECONDS = 0.002
_DEADLY = ("kill", "preempt", "start_late", "torn_write")
_OVER_ONCE_FIRED = ("restart", "resume", "start_late", WATCH)


class Injector:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.handles: list[FaultHandle] = []
        self.errors: list[ClusterError] = []
        """What went wrong on the threads that act for triggers."""
        self.lock = threading.RLock()
        self._changed = threading.Condition(self.lock)
        self._board = Board(cluster.layout.directory)
        self._outages = Outages()
        self._open: dict[int, FaultHandle] = {}
        self._logs: dict[int, LogFollower] = {}
        self._is_closed = False

    def arm(self, fault: Fault, on_fire: Callable[[], None] = lambda: None) -> FaultHandle:
        with self.lock:
            if self._is_closed:
                raise UsageError(f"cannot arm {fault}: the cluster is closed")
            entry = Entry(fault, self.cluster.history.totals().steps)
            handle = FaultHandle(self, len(self.handles), entry)
            handle.on_fire, handle.armed_at = on_fire, time.monotonic()
            self.handles.append(handle)
            self._open[handle.number] = handle
            self._record("arm", handle)
            if fault.kind == "start_late":
                self._kill(handle, self._tasks_of(handle))
            if fault.at is None:
                self._fire(handle)
                return handle
            if fault.at.kind == "after":
                self.later(handle, fault.at.seconds, self._fire)
            elif fault.at.kind == "log":
                self._logs[handle.number] = LogFollower(self.cluster.tasks, from_start=False)
                threading.Thread(target=self._follow_logs, args=[handle], daemon=True).start()
            self._post()
            return handle

    def watch(self, trigger: Trigger, on_fire: Callable[[], None] = lambda: None) -> FaultHandle:
        """Arm a trigger alone. The task that meets it waits for `on_fire`."""
        return self.arm(Fault(WATCH, (), at=trigger, must_fire=False), on_fire)

    def triggered(self, number: int, task: Task) -> None:
        """A task's gate has met a trigger, or is half way through a torn write, and waits."""
        handle = self.handles[number]
        if not handle.fired:
            handle.fired_in = task.name
            self._act(handle, self._fire)
        elif handle.fault.kind == "torn_write":
            self._act(handle, lambda handle: self._tear(handle, task))

    def heal(self, *handles: FaultHandle, by_hand: bool = False) -> None:
        """They end together, so that a message that one lets go does not meet another."""
        with self.lock:
            ending = [handle for handle in handles if handle.number in self._open]
            if self._is_closed or not ending:
                return
            for handle in ending:
                self._retire(handle, by_hand)
            try:
                self._post()
                self._outages.end([handle.number for handle in ending])
                # Tasks that were paused have not been told.
                self._tell_tasks()
            finally:
                for handle in ending:
                    handle.healed = True
                self._changed.notify_all()

    def heal_all_but_deaths(self) -> None:
        """Let every message through and every task go on, without starting a process."""
        self.heal(*(handle for handle in self.handles if handle.fault.kind not in _DEADLY))

    def later(
        self, handle: FaultHandle, seconds: float, action: Callable[[FaultHandle], None]
    ) -> None:
        """Do it then, unless the fault is over."""
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._act, [handle, action])
        timer.daemon = True
        handle.timers.append(timer)
        timer.start()

    def wait_until(self, is_done: Callable[[], bool], timeout: float | None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or is_done(), timeout)

    def in_force(self) -> list[FaultHandle]:
        return [handle for handle in list(self._open.values()) if self._is_in_force(handle)]

    def unfired(self) -> list[FaultHandle]:
        with self.lock:
            for number in list(self._logs):
                self._act(self.handles[number], self._scan_logs)
            return [handle for handle in self.handles if handle.must_fire and not handle.fired]

    def why_unfired(self, handle: FaultHandle) -> str:
        trigger = handle.fault.at
        text = f"{handle.title} never fired"
        if trigger is None or trigger.kind == "after":
            return text
        seen = self._board.counted(handle.number)
        return f"{text}: its trigger matched {seen} of the {trigger.nth} times that it needs"

    def close(self) -> None:
        with self.lock:
            self._is_closed = True
            for handle in self._open.values():
                _cancel_timers(handle)
            self._board.close()
            self._changed.notify_all()

    def _act(self, handle: FaultHandle, action: Callable[[FaultHandle], None]) -> None:
        with self.lock:
            if handle.number in self._open and not self._is_closed:
                try:
                    action(handle)
                except ClusterError as error:
                    self.errors.append(error)

    def _fire(self, handle: FaultHandle) -> None:
        fault, tasks = handle.fault, self._tasks_of(handle)
        handle.fired = True
        self._logs.pop(handle.number, None)
        self._record("fault", handle)
        try:
            self._post()
            handle.on_fire()
            match fault.kind:
                case "kill":
                    self._kill(handle, tasks)
                case "preempt":
                    self._preempt(handle, tasks)
                case "pause":
                    self._outages.pause(handle.number, tasks)
                case "restart":
                    self._heal_numbers(self._outages.restart(tasks))
                case "resume":
                    self._heal_numbers(self._outages.resume(tasks))
            if fault.hits_one_message or fault.kind in _OVER_ONCE_FIRED:
                self.heal(handle)
        finally:
            handle.has_acted = fault.kind != "torn_write"
            self._changed.notify_all()

    def _preempt(self, handle: FaultHandle, tasks: list[Task]) -> None:
        if not (notice := handle.fault.notice):
            self._kill(handle, tasks)
            return
        for task in tasks:
            task.tell("notice", notice)
        self.later(handle, notice, lambda handle: self._kill(handle, tasks))

    def _tear(self, handle: FaultHandle, task: Task) -> None:
        self._kill(handle, [task])
        handle.has_acted = True
        self._changed.notify_all()

    def _kill(self, handle: FaultHandle, tasks: list[Task]) -> None:
        self._heal_numbers(self._outages.kill(handle.number, tasks))
        if handle.fault.restart_after == 0:
            self.heal(handle)
        elif handle.fault.restart_after is not None:
            self.later(handle, handle.fault.restart_after, self.heal)

    def _heal_numbers(self, numbers: list[int]) -> None:
        self.heal(*(self.handles[number] for number in numbers))

    def _retire(self, handle: FaultHandle, by_hand: bool) -> None:
        del self._open[handle.number]
        self._logs.pop(handle.number, None)
        _cancel_timers(handle)
        self._record("heal", handle, by_hand)
        if by_hand:
            handle.entry = dataclasses.replace(
                handle.entry,
                healed_after_step=self.cluster.history.totals().steps,
                healed_after_seconds=round(time.monotonic() - handle.armed_at, 3),
            )

    def _is_in_force(self, handle: FaultHandle) -> bool:
        is_lasting = not handle.fault.hits_one_message and handle.fault.kind != WATCH
        return (handle.fired and is_lasting) or handle.number in self._outages

    def _post(self) -> None:
        armed = {number: h.fault for number, h in self._open.items() if not h.fired}
        self._board.post(Notice(armed, {h.number: h.fault for h in self.in_force()}))
        self._tell_tasks()

    def _tell_tasks(self) -> None:
        for task in self.cluster.tasks:
            if task.alive and not task.paused:
                task.tell("faults changed")

    def _tasks_of(self, handle: FaultHandle) -> list[Task]:
        return [self.cluster[name] for name in handle.fault.tasks if name != CLIENT]

    def _follow_logs(self, handle: FaultHandle) -> None:
        while handle.number in self._logs and not self._is_closed:
            self._act(handle, self._scan_logs)
            time.sleep(_LOG_POLL_SECONDS)

    def _scan_logs(self, handle: FaultHandle) -> None:
        trigger, logs = handle.fault.at, self._logs.get(handle.number)
        assert trigger is not None
        for line in filter(trigger.matches, logs.new_lines() if logs else ()):
            if self._board.count(handle.number) == trigger.nth:
                handle.fired_in = line.task
                self._fire(handle)
                return

    def _record(self, tag: str, handle: FaultHandle, *more: object) -> None:
        fault = handle.fault
        if fault.kind != WATCH:
            task = fault.tasks[0] if len(fault.tasks) == 1 else CLIENT
            self.cluster.history.record(tag, task, handle.number, str(fault), *more)


def _cancel_timers(handle: FaultHandle) -> None:
    while handle.timers:
        handle.timers.pop().cancel()
