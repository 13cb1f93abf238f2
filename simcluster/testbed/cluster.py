"""A running cluster."""

from __future__ import annotations

import contextlib
import math
import os
import random
import shutil
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from simcluster.errors import (
    ClusterError,
    ClusterTimeoutError,
    FaultNotFiredError,
    TaskDiedError,
    UsageError,
)
from simcluster.faults.arguments import checked, require_number
from simcluster.faults.model import Fault
from simcluster.faults.triggers import Selector
from simcluster.history.layout import Layout
from simcluster.testbed import coverage, diagnosis
from simcluster.testbed.faults import Faults
from simcluster.testbed.handle import FaultHandle
from simcluster.testbed.history import History
from simcluster.testbed.injector import Injector
from simcluster.testbed.launch import Launch, Surroundings
from simcluster.testbed.launcher import launcher
from simcluster.testbed.settings import Settings
from simcluster.testbed.task import Task, ask_all, start_all, stop_all
from simcluster.testbed.topology import DATA_JOBS, DEFAULT, Topology
from simcluster.testbed.watchdog import Watchdog

if TYPE_CHECKING:
    from simcluster.client.session import Session
    from simcluster.testbed.debugger import Terminal
    from simcluster.testbed.inside import RunningTask

_Result = TypeVar("_Result")

_ROLL_CALL_SECONDS = 5.0
"""On a loaded machine even dying takes a while. Only a frozen task makes anyone wait this long."""


class Cluster:
    """New processes on loopback ports, which are up when the constructor returns.

    The keywords are the fields of `Settings`. Leaving a `with` block closes the cluster, and
    raises what `check` would.
    """

    def __init__(
        self,
        topology: Topology | str | os.PathLike[str] | Mapping[str, Any] = DEFAULT,
        **settings: Any,
    ) -> None:
        self.topology = Topology.parse(topology)
        self.settings = Settings.of(settings)
        seed = self.settings.seed
        self.seed = random.SystemRandom().randrange(2**31) if seed is None else seed
        self._config = _serialized_config(self.settings.config)
        self.layout = Layout(Path(tempfile.mkdtemp(dir=launcher().directory)))
        self._owner_pid = os.getpid()
        # Logs and history can be read after closing, for as long as this object lives.
        weakref.finalize(self, _remove, self.layout.directory, self._owner_pid)
        self.tasks: list[Task] = []
        self.history = History(self)
        self.injector = Injector(self)
        self.faults = Faults(self)
        self.arm: Callable[[Fault], FaultHandle] = self.injector.arm
        self.terminal: Terminal = contextlib.nullcontext
        self.stacks: dict[str, str] = {}
        """Of each task, taken when the cluster was found stalled."""
        self.first_death = 0.0
        self.closed_at = math.inf
        """When its tasks were stopped for good, on the history's clock."""
        self._problems: list[ClusterError] = []
        self._reported: set[FaultHandle] = set()
        self._sessions: weakref.WeakSet[Session] = weakref.WeakSet()
        self._stand_in: Any = None
        self._closing = threading.Lock()
        self.watchdog = Watchdog(lambda: [self], self._print_problems, idle_is_stalled=False)
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if os.getpid() != self._owner_pid:
            return
        try:
            problems = self.problems(faults_from=None if error else 0)
        finally:
            self.close()
        if problems and error is None:
            raise problems[0]
        for problem in problems:
            assert error is not None
            error.add_note(str(problem))

    def __repr__(self) -> str:
        return f"<Cluster {self.topology}, seed {self.seed}>"

    def __getitem__(self, name: str) -> Task:
        if name not in self._by_name:
            names = self.topology.select(name)
            if len(names) > 1:
                raise UsageError(f"{name!r} names several tasks, not one: {', '.join(names)}")
            name = names[0]
        return self._by_name[name]

    def __iter__(self) -> Iterator[Task]:
        return iter(self.tasks)

    def __contains__(self, name: str | Task) -> bool:
        try:
            return bool(self.topology.select([name]))
        except UsageError:
            return False

    @property
    def is_closed(self) -> bool:
        return self.closed_at < math.inf

    @property
    def spec(self) -> dict[str, Any]:
        """As `tf.train.ClusterSpec` takes it: a list of addresses, or a dict for a sparse job."""
        return _spec(self._addresses(data=False))

    @property
    def target(self) -> str:
        """Of the chief, or else of the first worker."""
        return f"grpc://{self.tasks[0].address}"

    @property
    def data_target(self) -> str | None:
        """Of the dispatcher, if there is one."""
        dispatchers = [task for task in self.tasks if task.job == "dispatcher"]
        return f"grpc://{dispatchers[0].address}" if dispatchers else None

    def session(self, config: Any = None, *, graph: Any = None) -> Session:
        from simcluster.client.session import Session

        session = Session(self.target, graph, config)
        self._sessions.add(session)
        return session

    @checked
    def run(
        self,
        fn: Callable[[RunningTask], _Result],
        on: Selector = "worker:*",
        timeout: float | None = None,
    ) -> list[_Result]:
        """Call `fn(task)` inside each of those tasks at once. Results are in task order."""
        __tracebackhide__ = True
        from simcluster.testbed.calls import call_in_tasks

        if self.is_closed:
            raise ClusterError("cannot run code: the cluster is closed")
        if timeout is not None:
            require_number("timeout", timeout)
        tasks = [self[name] for name in self.topology.select(on)]
        for task in tasks:
            self.history.record("run", task.name, getattr(fn, "__name__", repr(fn)))
        return call_in_tasks(fn, tasks, timeout, self.terminal)

    def diagnose(self) -> str:
        """Who waits for what right now, and which faults are in force."""
        return diagnosis.explain_waits(self.tasks, [h.fault for h in self.injector.in_force()])

    def check(self) -> None:
        """Raise if a task has died unplanned, the cluster has stalled or a fault has not fired."""
        for problem in self.problems():
            raise problem

    def close(self) -> None:
        """End every process. In a fork of the owner it does nothing."""
        if os.getpid() != self._owner_pid:
            return
        self.watchdog.cancel()
        self._stop()
        for session in list(self._sessions):
            session.abandon()
        self._dismiss_stock_clients()
        for task in self.tasks:
            task.release_address()
        self.history.close()

    # The rest is for the testbed and the plugin.

    def problems(self, *, faults_from: int | None = 0) -> list[ClusterError]:
        """What has gone wrong since the last call.

        The faults numbered `faults_from` and up have had their chance to fire; None says none has.
        """
        # A task that died a moment ago fails to answer, and its exit is awaited.
        ask_all(self.tasks, "is there", _ROLL_CALL_SECONDS)
        unfired = [
            handle
            for handle in self.injector.unfired()
            if faults_from is not None
            and handle.number >= faults_from
            and handle not in self._reported
        ]
        self._reported.update(unfired)
        self.first_death = 0.0
        problems = _drain(self._problems) + _drain(self.injector.errors)
        advice = "Pass must_fire=False if that is fine."
        return problems + [
            FaultNotFiredError(f"{self.injector.why_unfired(handle)}. {advice}")
            for handle in unfired
        ]

    def progress(self) -> int:
        return self.history.size() + sum(task.log_size() for task in self.tasks)

    def abandon(self, reason: str) -> None:
        """Stop the tasks, so that calls that are blocked on them return."""
        if reason:
            self._problems.append(ClusterTimeoutError(f"{reason}\n{self.diagnose()}"))
            self.stacks = diagnosis.collect_stacks(self.tasks)
        self._stop()
        self._start_stand_in(reason or "A task died, so the cluster was stopped.")

    def launch_for(self, task: Task) -> Launch:
        return Launch(
            name=task.name,
            addresses=self._addresses(data=task.job in DATA_JOBS),
            tf_config=task.tf_config,
            target=self.target,
            config=self._config,
            seed=self.seed,
            directory=self.layout.directory,
            same_host=self.settings.same_host,
            private_disk=self.settings.private_disks,
            file_roots=tuple(os.path.abspath(root) for root in self.settings.file_roots),
            surroundings=Surroundings.current(),
            coverage=coverage.owner_settings(),
        )

    def record(self, *fields: Any) -> None:
        self.history.record(*fields)

    def on_fire(self, number: int, task: Task) -> None:
        self.injector.triggered(number, task)

    def on_death(self, task: Task) -> None:
        lines = task.log_tail() or "(it wrote nothing)"
        message = f"{task.name} died unplanned: it {task.describe()}. Its last lines:\n{lines}"
        self._problems.append(TaskDiedError(message))
        self.first_death = self.first_death or time.monotonic()

    def _start(self) -> None:
        for job, hosts in self.topology.jobs.items():
            for index, host in hosts.items():
                self.tasks.append(Task(job, index, host, self))
        self._by_name = {task.name: task for task in self.tasks}
        specs = {data: _spec(self._addresses(data=data)) for data in (False, True)}
        for task in self.tasks:
            identity = {"type": task.job, "index": task.index}
            task.tf_config = {"cluster": specs[task.job in DATA_JOBS], "task": identity}
        start_all(self.tasks)

    def _stop(self) -> None:
        with self._closing:
            if not self.is_closed:
                self.closed_at = self.history.now
                self.injector.close()
                stop_all(self.tasks)

    def _start_stand_in(self, reason: str) -> None:
        from simcluster.testbed.stand_in import stand_in_for

        self._stand_in = self._stand_in or stand_in_for([t.address for t in self.tasks], reason)

    def _dismiss_stock_clients(self) -> None:
        is_first_close = not self.history.is_closed
        if is_first_close and "tensorflow" in sys.modules and self.history.totals().open_sessions:
            from simcluster.testbed.stand_in import close_stock_sessions

            self._start_stand_in("The cluster is closed.")
            close_stock_sessions(task.address for task in self.tasks)
        if stand_in := self._stand_in:
            self._stand_in = None
            stand_in.stop(None).wait()

    def _addresses(self, *, data: bool) -> dict[str, dict[int, str]]:
        addresses: dict[str, dict[int, str]] = {}
        for task in self.tasks:
            if (task.job in DATA_JOBS) == data:
                addresses.setdefault(task.job, {})[task.index] = task.address
        return addresses

    def _print_problems(self) -> None:
        print(*self._problems, sep="\n", file=sys.stderr)


def _drain(problems: list[ClusterError]) -> list[ClusterError]:
    """Other threads may be adding to the list."""
    return [problems.pop(0) for _ in range(len(problems))]


def _spec(addresses: dict[str, dict[int, str]]) -> dict[str, Any]:
    return {
        job: list(tasks.values()) if max(tasks) == len(tasks) - 1 else tasks
        for job, tasks in addresses.items()
    }


def _serialized_config(config: Any) -> bytes:
    if config is None:
        return b""
    from simcluster.wire.config_pb2 import ConfigProto
    from simcluster.wire.messages import as_message

    return bytes(as_message(ConfigProto, config).SerializeToString())


def _remove(directory: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(directory, ignore_errors=True)
