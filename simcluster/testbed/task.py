"""A task, as its owner sees it: one name, address and log, and a process for each start."""

from __future__ import annotations

import itertools
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol

from simcluster import system
from simcluster.errors import ClusterError, ClusterTimeoutError
from simcluster.history.layout import Layout
from simcluster.names import Address
from simcluster.testbed.launch import Launch
from simcluster.testbed.launcher import DEADLINE_SECONDS, Process, launcher
from simcluster.testbed.pipes import Pipe

_TAIL_BYTES = 16 << 10
_CRASH, _END_OF_CRASH = "Fatal Python error: ", "Extension modules: "
_EXIT_NEWS_SECONDS = 2.0


class Owner(Protocol):
    layout: Layout

    def launch_for(self, task: Task) -> Launch: ...
    def record(self, *fields: Any) -> None: ...
    def on_fire(self, number: int, task: Task) -> None: ...
    def on_death(self, task: Task) -> None: ...


class _Life:
    """One process of a task, and the pipe that controls it."""

    def __init__(
        self, launch: Launch, on_fire: Callable[[int], None], on_exit: Callable[[_Life], None]
    ) -> None:
        self.is_ready = self.is_doomed = self.is_paused = False
        self.is_on_notice = False
        self.is_measured = launch.coverage is not None
        self.settled = threading.Event()
        self.pipe, far = Pipe.pair()
        self._questions: dict[int, Future[Any]] = {}
        self._numbers = itertools.count()
        self._on_fire = on_fire
        try:
            self.process: Process = launcher().launch(
                launch, far, lambda process: self._exit(process, on_exit)
            )
        except BaseException:
            self.pipe.close()
            raise
        self.listener = threading.Thread(
            target=self._listen, name=f"simcluster {launch.name}", daemon=True
        )
        self.listener.start()

    def ask(self, question: str) -> Future[Any]:
        """The answer is None if the process ends first."""
        number = next(self._numbers)
        answer = self._questions[number] = Future()
        if not self.pipe.send("ask", number, question):
            self._answer(number, None)
        return answer

    def _exit(self, process: Process, on_exit: Callable[[_Life], None]) -> None:
        self.process = process
        on_exit(self)
        self.settled.set()

    def _answer(self, number: int, value: Any) -> None:
        if answer := self._questions.pop(number, None):
            answer.set_result(value)

    def _listen(self) -> None:
        while message := self.pipe.receive():
            match message:
                case ("ready",):
                    self.is_ready = True
                    self.settled.set()
                case ("answer", number, value):
                    self._answer(number, value)
                case ("fire", number):
                    threading.Thread(target=self._fire, args=[number], daemon=True).start()
        self.pipe.close()
        for number in list(self._questions):
            self._answer(number, None)

    def _fire(self, number: int) -> None:
        try:
            self._on_fire(number)
        finally:
            self.pipe.send("acted")


class Task:
    def __init__(self, job: str, index: int, host: str, owner: Owner) -> None:
        self.job, self.index, self.name = job, index, f"{job}:{index}"
        self._owner = owner
        self._port = system.hold_port(host)
        self.address = str(Address(host, self._port.getsockname()[1]))
        self.tf_config: dict[str, Any] = {}
        self._life: _Life

    def __repr__(self) -> str:
        return f"<Task {self.name} at {self.address}>"

    @property
    def pid(self) -> int:
        """Of the latest process, even if it has ended."""
        return self._life.process.pid

    @property
    def alive(self) -> bool:
        """A paused task is alive."""
        life = self._life
        return life.is_ready and not life.is_doomed and not life.process.exited.is_set()

    @property
    def paused(self) -> bool:
        return self.alive and self._life.is_paused

    @property
    def log(self) -> str:
        """All that its processes have written to standard output and standard error."""
        return self.read_log(0).decode(errors="replace")

    def wait(self, timeout: float | None = None) -> int:
        """The exit status of the current process, once it has one: -9 after SIGKILL."""
        process = self._life.process
        if not process.exited.wait(timeout):
            raise ClusterTimeoutError(f"{self.name} is still running after {timeout} s")
        assert process.status is not None
        return process.status

    def live_counts(self) -> dict[str, int]:
        """How many sessions, client_sessions, graphs, steps, tensors and handles it holds now."""
        counts = ask_all([self], "counts", DEADLINE_SECONDS).get(self.name)
        if counts is None:
            raise ClusterError(f"{self.name} cannot answer: it {self.describe()}")
        return counts

    # The rest is for the testbed. Tests use faults, which are recorded and replayed.

    def read_log(self, start: int) -> bytes:
        """A negative start counts from the end."""
        try:
            with self._owner.layout.log(self.name).open("rb") as file:
                file.seek(start if start >= 0 else max(file.seek(0, os.SEEK_END) + start, 0))
                return file.read()
        except FileNotFoundError:
            return b""

    def log_size(self) -> int:
        path = self._owner.layout.log(self.name)
        return path.stat().st_size if path.exists() else 0

    def log_tail(self, lines: int = 20) -> str:
        """The stack that a crash prints does not push out the lines that led to it."""
        tail = self.read_log(-_TAIL_BYTES).decode(errors="replace").splitlines()
        crash = [number for number, line in enumerate(tail) if _CRASH in line][-1:]
        start = len(tail) - lines
        if crash and tail[-1].startswith(_END_OF_CRASH):
            start, tail = crash[0] - lines, tail[: min(crash[0] + lines, len(tail) - 1)]
        return "\n".join(tail[max(start, 0) :]).rstrip()

    def describe(self) -> str:
        process = self._life.process
        if process.status is None:
            return "is paused" if self.paused else "is running" if self.alive else "is not running"
        return _describe_exit(process)

    def last_exit(self) -> str:
        """For a caller who saw a process of this task end, which a new one may have replaced."""
        process = self._life.process
        process.exited.wait(_EXIT_NEWS_SECONDS)
        return "was restarted" if process.status is None else _describe_exit(process)

    def begin_start(self) -> None:
        launch = self._owner.launch_for(self)
        self._began = time.monotonic_ns()
        self._life = _Life(launch, lambda number: self._owner.on_fire(number, self), self._on_exit)

    def finish_start(self) -> None:
        life = self._life
        life.settled.wait(DEADLINE_SECONDS)
        if not life.is_ready:
            state = self.describe()
            self.begin_stop()
            raise ClusterError(f"{self.name} did not start: it {state}\n{self.log_tail()}")
        life.process.launched.wait(DEADLINE_SECONDS)
        self._owner.record("start", self.name, self.pid, self._began)

    def begin_stop(self) -> None:
        if not hasattr(self, "_life"):
            return
        if self._life.is_measured:
            ask_all([self], "save coverage", 5)
        self._life.is_doomed = True
        self._life.process.kill()

    def finish_stop(self) -> None:
        if hasattr(self, "_life"):
            self.wait(DEADLINE_SECONDS)
            self._life.listener.join(_EXIT_NEWS_SECONDS)

    def set_paused(self, paused: bool) -> None:
        if self.alive and paused != self._life.is_paused:
            self._life.is_paused = paused
            self._life.process.signal(signal.SIGSTOP if paused else signal.SIGCONT)

    def tell(self, *message: Any, pipe: Pipe | None = None) -> None:
        self._life.is_on_notice |= message[0] == "notice"
        self._life.pipe.send(*message, pipe=pipe)

    def release_address(self) -> None:
        self._port.close()
        system.remove_local_socket(self.address)

    def _on_exit(self, life: _Life) -> None:
        status = life.process.status
        assert status is not None
        # Leaving is a fair answer to a preemption notice. Crashing or raising (status 1) is not.
        has_left = status in (0, -signal.SIGTERM) or status > 1
        is_planned = life.is_doomed or (life.is_on_notice and has_left)
        if life.is_ready:
            self._owner.record("exit", self.name, life.process.pid, status, is_planned)
            if not is_planned:
                self._owner.on_death(self)


def _describe_exit(process: Process) -> str:
    assert process.status is not None
    cause = f" ({signal.Signals(-process.status).name})" if -32 < process.status < 0 else ""
    return f"exited with status {process.status}{cause}" + f": {process.problem}" * bool(
        process.problem
    )


def ask_all(tasks: list[Task], question: str, seconds: float) -> dict[str, Any]:
    """The answers that come in time. Tasks that are dead or paused are not asked."""
    deadline = time.monotonic() + seconds
    asked = {task: task._life.ask(question) for task in tasks if task.alive and not task.paused}
    answers = {}
    for task, answer in asked.items():
        try:
            answers[task.name] = answer.result(max(deadline - time.monotonic(), 0))
        except TimeoutError:
            continue
        if answers[task.name] is None:
            # Its pipe has closed. Let the news of its exit catch up.
            task._life.process.exited.wait(DEADLINE_SECONDS)
            del answers[task.name]
    return answers


def start_all(tasks: list[Task]) -> None:
    for task in tasks:
        task.begin_start()
    for task in tasks:
        task.finish_start()


def stop_all(tasks: list[Task]) -> None:
    for task in tasks:
        task.begin_stop()
    for task in tasks:
        task.finish_stop()
