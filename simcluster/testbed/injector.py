"""Carry faults out: post them for the tasks' gates, and act on processes when they fire."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from simcluster.errors import ClusterError, ClusterTimeoutError, UsageError
from simcluster.faults.board import Board, Notice
from simcluster.faults.model import WATCH, Fault
from simcluster.names import CLIENT
from simcluster.testbed.logs import LogFollower
from simcluster.testbed.task import Task, start_all, stop_all

if TYPE_CHECKING:
    from simcluster.testbed.cluster import Cluster

WAIT_SECONDS = 30.0
_LOG_POLL_SECONDS = 0.002


class FaultHandle:
    """One fault. Leaving its `with` block heals it."""

    def __init__(self, injector: Injector, number: int, fault: Fault) -> None:
        self.number, self.fault = number, fault
        self.fired = False
        self.fired_in = CLIENT
        """The task in which its trigger was met."""
        self.on_fire: Callable[[], None] = lambda: None
        self._injector = injector
        self._acted, self._healed = threading.Event(), threading.Event()
        self._held: list[Task] = []
        """The tasks that it keeps dead or paused."""
        self._timer: threading.Timer | None = None
        self._logs: LogFollower | None = None

    def __enter__(self) -> FaultHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.heal()

    def __repr__(self) -> str:
        state = "healed" if self.healed else "in force" if self.fired else "armed"
        return f"<{self.fault}: {state}>"

    @property
    def healed(self) -> bool:
        return self._healed.is_set()

    def wait(self, timeout: float | None = WAIT_SECONDS) -> FaultHandle:
        """Wait until it has fired and acted."""
        if not self._acted.wait(timeout):
            raise ClusterTimeoutError(f"{self._injector.why_unfired(self)}, after {timeout:g} s")
        return self

    def wait_healed(self, timeout: float | None = WAIT_SECONDS) -> FaultHandle:
        """Wait until it is over: for a kill with `restart_after`, until the task is back."""
        if not self._healed.wait(timeout):
            raise ClusterTimeoutError(f"{self!r} is not over after {timeout:g} s")
        return self

    def heal(self) -> None:
        """End it at once: messages flow, paused tasks go on and killed ones are started."""
        self._injector.heal(self, by_hand=True)


class Injector:
    def __init__(self, cluster: Cluster) -> None:
        self.handles: list[FaultHandle] = []
        self.errors: list[ClusterError] = []
        """What went wrong on the threads that act for triggers."""
        self._cluster = cluster
        self._board = Board(cluster.layout.directory)
        self._open: dict[int, FaultHandle] = {}
        self.lock = threading.RLock()
        self._is_closed = False

    def arm(self, fault: Fault, on_fire: Callable[[], None] = lambda: None) -> FaultHandle:
        with self.lock:
            if self._is_closed:
                raise UsageError(f"cannot arm {fault}: the cluster is closed")
            handle = FaultHandle(self, len(self.handles), fault)
            handle.on_fire = on_fire
            self.handles.append(handle)
            self._open[handle.number] = handle
            self._record("arm", handle)
            if fault.at is None:
                self._fire(handle)
            elif fault.at.kind == "after":
                self._later(handle, fault.at.seconds, self._fire)
            elif fault.at.kind == "log":
                handle._logs = LogFollower(self._cluster.tasks, from_start=False)
                threading.Thread(target=self._follow_logs, args=[handle], daemon=True).start()
            else:
                self._post()
            return handle

    def triggered(self, number: int, task: Task) -> None:
        """A task's gate has met a trigger, and waits for us."""
        handle = self.handles[number]
        if handle.fired and handle.fault.kind == "torn_write":
            self._act(handle, lambda handle: self._kill(handle, [task]))
        elif not handle.fired:
            handle.fired_in = task.name
            self._act(handle, self._fire)

    def heal(self, handle: FaultHandle, *, by_hand: bool = False) -> None:
        with self.lock:
            if self._is_closed or self._open.pop(handle.number, None) is None:
                return
            if handle._timer:
                handle._timer.cancel()
            held, handle._held = handle._held, []
            free = [
                task
                for task in held
                if not any(task in other._held for other in self._open.values())
            ]
            self._record("heal", handle, by_hand)
            try:
                start_all([task for task in free if not task.alive])
                for task in free:
                    task.set_paused(False)
            finally:
                self._post()
                handle._healed.set()

    def in_force(self) -> list[FaultHandle]:
        return [handle for handle in list(self._open.values()) if handle.fired]

    def unfired(self) -> list[FaultHandle]:
        with self.lock:
            for handle in list(self._open.values()):
                self._scan_logs(handle)
            return [
                handle for handle in self.handles if handle.fault.must_fire and not handle.fired
            ]

    def why_unfired(self, handle: FaultHandle) -> str:
        trigger = handle.fault.at
        text = f"{handle.fault} never fired"
        if trigger is None or trigger.kind == "after":
            return text
        seen = self._board.counted(str(handle.number))
        return f"{text}: its trigger matched {seen} of the {trigger.nth} times that it needs"

    def close(self) -> None:
        with self.lock:
            self._is_closed = True
            for handle in self._open.values():
                if handle._timer:
                    handle._timer.cancel()
            self._board.close()

    def _act(self, handle: FaultHandle, action: Callable[[FaultHandle], None]) -> None:
        with self.lock:
            if handle.number in self._open and not self._is_closed:
                try:
                    action(handle)
                except ClusterError as error:
                    self.errors.append(error)

    def _later(
        self, handle: FaultHandle, seconds: float, action: Callable[[FaultHandle], None]
    ) -> None:
        handle._timer = threading.Timer(seconds, self._act, [handle, action])
        handle._timer.daemon = True
        handle._timer.start()

    def _fire(self, handle: FaultHandle) -> None:
        fault = handle.fault
        handle.fired = True
        self._record("fault", handle)
        tasks = [self._cluster[name] for name in fault.tasks if name != CLIENT]
        try:
            self._post()
            handle.on_fire()
            match fault.kind:
                case "kill":
                    self._kill(handle, tasks)
                case "preempt":
                    for task in tasks:
                        task.tell("notice", fault.notice)
                    self._later(handle, fault.notice, lambda handle: self._kill(handle, tasks))
                case "pause":
                    handle._held = [task for task in tasks if task.alive]
                    for task in tasks:
                        task.set_paused(True)
                case "restart":
                    stop_all(tasks)
                    start_all(tasks)
                    self._release(tasks)
                case "resume":
                    self._release([task for task in tasks if task.alive])
            if fault.hits_one_message or fault.kind in ("restart", "resume", WATCH):
                self.heal(handle)
        finally:
            handle._acted.set()

    def _kill(self, handle: FaultHandle, tasks: list[Task]) -> None:
        was_paused = [task for task in tasks if task.paused]
        stop_all(tasks)
        handle._held += tasks
        self._release(was_paused, keep=handle)
        if handle.fault.restart_after == 0:
            self.heal(handle)
        elif handle.fault.restart_after is not None:
            self._later(handle, handle.fault.restart_after, self.heal)

    def _release(self, tasks: list[Task], keep: FaultHandle | None = None) -> None:
        """Take tasks from the faults that hold them, and end the faults that then hold none."""
        for task in tasks:
            task.set_paused(False)
        for other in list(self._open.values()):
            if other is not keep and any(task in other._held for task in tasks):
                other._held = [task for task in other._held if task not in tasks]
                if not other._held:
                    self.heal(other)

    def _post(self) -> None:
        notice = Notice()
        for number, handle in self._open.items():
            if not handle.fired:
                notice.armed[number] = handle.fault
            elif not handle.fault.hits_one_message:
                notice.active[number] = handle.fault
        self._board.post(notice)
        for task in self._cluster.tasks:
            # One that is paused hears of it when it is resumed, since that posts again.
            if task.alive and not task.paused:
                task.tell("faults changed")

    def _follow_logs(self, handle: FaultHandle) -> None:
        while not (handle.fired or self._is_closed or handle._healed.wait(_LOG_POLL_SECONDS)):
            self._act(handle, self._scan_logs)

    def _scan_logs(self, handle: FaultHandle) -> None:
        trigger = handle.fault.at
        for line in handle._logs.new_lines() if handle._logs and not handle.fired else ():
            if (
                trigger
                and trigger.matches(line)
                and self._board.count(str(handle.number)) == trigger.nth
            ):
                handle.fired_in = line.task
                self._fire(handle)

    def _record(self, tag: str, handle: FaultHandle, *more: object) -> None:
        fault = handle.fault
        if fault.kind != WATCH:
            task = fault.tasks[0] if len(fault.tasks) == 1 else CLIENT
            self._cluster.history.record(tag, task, handle.number, str(fault), *more)
