"""A task's process, as the testbed runs it: the runtime, and a pipe that obeys the owner.

The runtime and the pipe have a thread each. The main thread is kept for the user's code, which
may want to handle signals.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import faulthandler
import functools
import io
import json
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np
import uvloop

from simcluster.history.layout import Layout
from simcluster.runtime.identity import cluster_def
from simcluster.runtime.task import TaskOptions, TaskRuntime
from simcluster.services.task import start_task
from simcluster.testbed.coverage import TaskCoverage
from simcluster.testbed.launch import Launch, Surroundings
from simcluster.testbed.pipes import Pipe
from simcluster.wire.config_pb2 import ServerDef

_LOOP_ANSWER_SECONDS = 0.5
_STARTING_CALLS = ("run", "_call")


@dataclass
class RunningTask:
    """What `cluster.run` passes to a function: the task that it is running in."""

    name: str
    job: str
    index: int
    address: str
    pid: int
    tf_config: dict[str, Any]
    target: str
    """The cluster's target. This task's own master is at `address`."""
    seed: int
    state: dict[str, Any] = field(default_factory=dict)
    """For one call to leave things to the next. It dies with the process."""
    preempted: threading.Event = field(default_factory=threading.Event)
    """Set when a `preempt` fault gives notice."""


class _Agent:
    def __init__(self, launch: Launch, owner: Pipe) -> None:
        self._launch, self._owner = launch, owner
        self._coverage = TaskCoverage(launch.coverage)
        job, _, index = launch.name.partition(":")
        self._task = RunningTask(
            launch.name,
            job,
            int(index),
            launch.address,
            os.getpid(),
            launch.tf_config,
            launch.target,
            launch.seed,
        )
        self._surroundings = launch.surroundings
        self._calls: queue.SimpleQueue[Pipe] = queue.SimpleQueue()
        self._main_is_free = threading.Lock()
        self._open_runs: set[Pipe] = set()
        self._fault_has_acted = threading.Semaphore(0)

    def run(self) -> None:
        _start_thread("runtime", lambda: uvloop.run(self._serve()))
        while True:
            self._call(self._calls.get())

    async def _serve(self) -> None:
        launch = self._launch
        server_def = ServerDef(
            cluster=cluster_def(launch.addresses),
            job_name=self._task.job,
            task_index=self._task.index,
        )
        server_def.default_session_config.ParseFromString(launch.config)
        options = TaskOptions(
            launch.seed, launch.directory, launch.same_host, launch.file_roots, launch.private_disk
        )
        self._loop = asyncio.get_running_loop()
        self._runtime: TaskRuntime = start_task(server_def, options, self._fire)
        self._owner.send("ready")
        _start_thread("control", self._obey)
        await asyncio.Future()

    def _fire(self, number: int) -> None:
        self._owner.send("fire", number)
        self._fault_has_acted.acquire()

    def _obey(self) -> None:
        while message := self._owner.receive():
            match message:
                case ("acted",):
                    self._fault_has_acted.release()
                case ("faults changed",):
                    self._loop.call_soon_threadsafe(self._runtime.gate.board_changed)
                case ("notice", seconds):
                    self._give_notice(seconds)
                case ("run", pipe) if self._main_is_free.acquire(blocking=False):
                    self._calls.put(pipe)
                case ("run", pipe):
                    _start_thread("cluster.run", functools.partial(self._call, pipe))
                case ("ask", number, question):
                    # An answer may wait for the runtime, and the runtime for "acted" from here.
                    _start_thread("control", functools.partial(self._reply, number, question))
        os._exit(1)

    def _call(self, pipe: Pipe) -> None:
        from simcluster.testbed.calls import answer_call

        self._open_runs.add(pipe)
        answer = answer_call(pipe, self._task, self._adopt)
        self._coverage.save()
        self._open_runs.discard(pipe)
        # Before the answer, so that the caller's next function has the main thread as well.
        if threading.current_thread() is threading.main_thread():
            self._main_is_free.release()
        with contextlib.closing(pipe):
            pipe.send(*answer)

    def _adopt(self, surroundings: Surroundings) -> None:
        previous, self._surroundings = self._surroundings, surroundings
        surroundings.adopt(previous)

    def _give_notice(self, seconds: float) -> None:
        print(f"{self._task.name} will be preempted in {seconds:g} s", file=sys.stderr)
        self._task.preempted.set()
        main = threading.main_thread().ident
        if main and callable(signal.getsignal(signal.SIGTERM)):
            signal.pthread_kill(main, signal.SIGTERM)

    def _reply(self, number: int, question: str) -> None:
        self._owner.send("answer", number, self._answer(question))

    def _answer(self, question: str) -> Any:
        match question:
            case "is busy":
                return bool(self._runtime.gate.open_calls or self._open_runs)
            case "waits":
                return self._from_loop(self._runtime.waits)
            case "counts":
                return self._from_loop(self._runtime.live_counts, None)
            case "stacks":
                return _stacks()
            case "save coverage":
                self._coverage.save()
        return True

    def _from_loop(
        self, read: Callable[[], Any], patience: float | None = _LOOP_ANSWER_SECONDS
    ) -> Any:
        async def on_loop() -> Any:
            return read()

        try:
            return asyncio.run_coroutine_threadsafe(on_loop(), self._loop).result(patience)
        except concurrent.futures.TimeoutError:
            return ["a kernel is keeping the runtime busy; see its stack"]


def main(launch: Launch, owner: Pipe, inherited: Surroundings) -> None:
    log = os.open(Layout(launch.directory).log(launch.name), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for descriptor in (1, 2):
        os.dup2(log, descriptor)
    os.close(log)
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    faulthandler.enable(all_threads=False)
    launch.surroundings.adopt(inherited)
    os.environ["TF_CONFIG"] = json.dumps(launch.tf_config)
    del sys.argv[1:]
    # Unlike `random`, numpy would give every fork the same numbers.
    np.random.seed(int.from_bytes(os.urandom(4)))
    _Agent(launch, owner).run()


def _start_thread(name: str, work: Callable[[], object]) -> None:
    def work_or_die() -> None:
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    threading.Thread(target=work_or_die, name=name, daemon=True).start()


def _stacks() -> str:
    frames = sys._current_frames()
    return "".join(
        f"Thread {thread.name}:\n{_own_work(frames[thread.ident])}"
        for thread in threading.enumerate()
        if thread.ident in frames and thread.name not in ("control", "grpc")
    )


def _own_work(frame: FrameType) -> str:
    """A stack without the frames that only start a task, a thread or a loop."""
    stack = traceback.extract_stack(frame)
    starters = (__file__, asyncio.runners.__file__, threading.__file__)
    is_started = [entry.filename in starters and entry.name in _STARTING_CALLS for entry in stack]
    first = max((index + 1 for index, found in enumerate(is_started) if found), default=0)
    return "".join(traceback.format_list(stack[first:])) or "  idle\n"
