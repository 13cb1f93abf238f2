"""The faults that a test can ask for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from simcluster.errors import Code, UsageError
from simcluster.faults.arguments import checked
from simcluster.faults.model import LINK_KINDS, SETTINGS, WATCH, Fault
from simcluster.faults.triggers import Selector, Trigger, after, write
from simcluster.testbed.handle import FaultHandle

if TYPE_CHECKING:
    from simcluster.testbed.cluster import Cluster

At = Trigger | None


class Faults:
    """Each fault acts at once, or `at` a trigger, and lasts until it is healed.

    A fault that never fires fails the test, unless it has `must_fire=False`.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def heal(self) -> None:
        """End all faults, and disarm those that have not fired."""
        injector = self._cluster.injector
        injector.heal(*(h for h in injector.handles if h.fault.kind != WATCH), by_hand=True)

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            valid = ", ".join([*SETTINGS, "isolate", "halves", "bridge", "heal"])
            raise AttributeError(f"there is no fault {name!r}; the valid ones are {valid}")

    # On a task's process

    @checked
    def kill(
        self,
        task: Selector,
        restart_after: float | None = None,
        *,
        at: At = None,
        must_fire: bool = True,
    ) -> FaultHandle:
        """SIGKILL. Healing, or `restart_after`, starts an empty task at the same address."""
        return self._arm("kill", task, (), at, must_fire, restart_after=restart_after)

    @checked
    def restart(self, task: Selector, *, at: At = None, must_fire: bool = True) -> FaultHandle:
        """Start a new process at the same address, after killing the old one if it is running."""
        return self._arm("restart", task, (), at, must_fire)

    @checked
    def preempt(
        self,
        task: Selector,
        notice: float = 0.0,
        restart_after: float | None = None,
        *,
        at: At = None,
        must_fire: bool = True,
    ) -> FaultHandle:
        """Warn the task, and kill it `notice` seconds later."""
        return self._arm(
            "preempt", task, (), at, must_fire, notice=notice, restart_after=restart_after
        )

    @checked
    def pause(self, task: Selector, *, at: At = None, must_fire: bool = True) -> FaultHandle:
        """Freeze the process. It keeps its state and its connections."""
        return self._arm("pause", task, (), at, must_fire)

    @checked
    def resume(self, task: Selector, *, at: At = None, must_fire: bool = True) -> FaultHandle:
        return self._arm("resume", task, (), at, must_fire)

    @checked
    def start_late(
        self, task: Selector, seconds: float | None = None, *, at: At = None, must_fire: bool = True
    ) -> FaultHandle:
        """Take the task away now, and bring it up after `seconds` or at the trigger."""
        if (seconds is None) == (at is None):
            raise UsageError("start_late takes either seconds= or at=")
        return self._arm(
            "start_late", task, (), at if seconds is None else after(seconds), must_fire
        )

    # On a task's work

    @checked
    def fail(
        self, task: Selector, code: Any = "UNAVAILABLE", *, at: At = None, must_fire: bool = True
    ) -> FaultHandle:
        """Answer calls with an error. `code` is a name, a number, an enum or an error's class."""
        return self._arm("fail", task, (), at, must_fire, code=_code_name(code))

    @checked
    def slow(
        self,
        task: Selector,
        seconds: float,
        jitter: float = 0.0,
        *,
        at: At = None,
        must_fire: bool = True,
    ) -> FaultHandle:
        """A straggler: it starts its part of each step that much late."""
        return self._arm("slow", task, (), at, must_fire, seconds=seconds, jitter=jitter)

    @checked
    def out_of_memory(
        self, task: Selector, limit_bytes: int = 0, *, at: At = None, must_fire: bool = True
    ) -> FaultHandle:
        """A step fails with RESOURCE_EXHAUSTED at the op that takes it over the limit."""
        return self._arm("out_of_memory", task, (), at, must_fire, limit_bytes=limit_bytes)

    # On a task's disk

    @checked
    def disk_full(self, task: Selector, *, at: At = None, must_fire: bool = True) -> FaultHandle:
        """The runtime's writes fail with ENOSPC."""
        return self._arm("disk_full", task, (), at, must_fire)

    @checked
    def disk_error(self, task: Selector, *, at: At = None, must_fire: bool = True) -> FaultHandle:
        """The runtime's writes fail with EIO."""
        return self._arm("disk_error", task, (), at, must_fire)

    @checked
    def torn_write(
        self,
        task: Selector,
        *,
        restart_after: float | None = None,
        at: At = None,
        must_fire: bool = True,
    ) -> FaultHandle:
        """The task is killed half way through the next file that it writes."""
        at = write("*") if at is None else at
        return self._arm("torn_write", task, (), at, must_fire, restart_after=restart_after)

    # On a link

    @checked
    def partition(
        self,
        a: Selector,
        b: Selector,
        *,
        one_way: bool = False,
        refuse: bool = False,
        at: At = None,
        must_fire: bool = True,
    ) -> FaultHandle:
        """Lose every message without a word, or with `refuse` fail it as UNAVAILABLE."""
        return self._arm("partition", a, b, at, must_fire, one_way=one_way, refuse=refuse)

    @checked
    def drop(
        self,
        a: Selector,
        b: Selector,
        *,
        one_way: bool = False,
        probability: float = 1.0,
        at: At = None,
        must_fire: bool = True,
    ) -> FaultHandle:
        """Lose messages. With an `rpc` or `tensor` trigger, only that one."""
        return self._arm("drop", a, b, at, must_fire, one_way=one_way, probability=probability)

    @checked
    def hold(
        self,
        a: Selector,
        b: Selector,
        *,
        one_way: bool = False,
        at: At = None,
        must_fire: bool = True,
    ) -> FaultHandle:
        """Queue messages, and deliver them when healed."""
        return self._arm("hold", a, b, at, must_fire, one_way=one_way)

    @checked
    def duplicate(
        self,
        a: Selector,
        b: Selector,
        *,
        one_way: bool = False,
        probability: float = 1.0,
        at: At = None,
        must_fire: bool = True,
    ) -> FaultHandle:
        """Deliver calls twice. With an `rpc` or `tensor` trigger, only that one."""
        return self._arm("duplicate", a, b, at, must_fire, one_way=one_way, probability=probability)

    @checked
    def corrupt(
        self,
        a: Selector,
        b: Selector,
        *,
        one_way: bool = False,
        probability: float = 1.0,
        at: At = None,
        must_fire: bool = True,
    ) -> FaultHandle:
        """Flip a bit in messages' tensors. With an `rpc` or `tensor` trigger, only in that one."""
        return self._arm("corrupt", a, b, at, must_fire, one_way=one_way, probability=probability)

    @checked
    def delay(
        self,
        a: Selector,
        b: Selector,
        seconds: float,
        jitter: float = 0.0,
        *,
        one_way: bool = False,
        at: At = None,
        must_fire: bool = True,
    ) -> FaultHandle:
        """Each call and each reply takes `seconds` longer, give or take `jitter`."""
        return self._arm(
            "delay", a, b, at, must_fire, one_way=one_way, seconds=seconds, jitter=jitter
        )

    @checked
    def throttle(
        self,
        a: Selector,
        b: Selector,
        bytes_per_second: float,
        *,
        one_way: bool = False,
        at: At = None,
        must_fire: bool = True,
    ) -> FaultHandle:
        return self._arm(
            "throttle", a, b, at, must_fire, one_way=one_way, bytes_per_second=bytes_per_second
        )

    # Partitions by shape. They take the keywords of `partition`, and leave the client connected.

    @checked
    def isolate(self, task: Selector, **settings: Any) -> FaultHandle:
        """Cut the task off from all the others."""
        return self.partition(task, self._all_but(task), **settings)

    @checked
    def halves(self, **settings: Any) -> FaultHandle:
        """Cut the first half of the tasks, in their order, off from the second."""
        return self._split(self._cluster.topology.tasks, settings)

    @checked
    def bridge(self, task: Selector, **settings: Any) -> FaultHandle:
        """Cut the other tasks into halves, both of which still reach this one."""
        return self._split(self._all_but(task), settings)

    def resolve(self, trigger: Trigger) -> Trigger:
        """The trigger with its `source` spelt out as task names."""
        if not isinstance(trigger, Trigger) or not trigger.sources:
            return trigger
        return trigger.with_sources(self._cluster.topology.select(trigger.sources, client=True))

    def resolve_fault(self, fault: Fault) -> Fault:
        """The same for a fault that was read from a file."""
        settings: dict[str, Any] = {"at": fault.at, "must_fire": fault.must_fire}
        return self._fault(fault.kind, fault.tasks, fault.peers, **settings | fault.settings())

    def _all_but(self, task: Selector) -> list[str]:
        chosen = self._cluster.topology.select(task, client=True)
        return [name for name in self._cluster.topology.tasks if name not in chosen]

    def _split(self, tasks: list[str], settings: dict[str, Any]) -> FaultHandle:
        if len(tasks) < 2:
            raise UsageError(f"there are too few tasks to cut into halves: {tasks}")
        return self.partition(tasks[: len(tasks) // 2], tasks[len(tasks) // 2 :], **settings)

    def _arm(
        self, kind: str, a: Selector, b: Selector, at: At, must_fire: bool, **settings: Any
    ) -> FaultHandle:
        return self._cluster.arm(self._fault(kind, a, b, at, must_fire, **settings))

    def _fault(
        self, kind: str, a: Selector, b: Selector, at: At, must_fire: bool, **settings: Any
    ) -> Fault:
        select, is_link = self._cluster.topology.select, kind in LINK_KINDS
        tasks = tuple(select(a, client=is_link))
        peers = tuple(select(b, client=True)) if is_link else ()
        return Fault(kind, tasks, peers, at and self.resolve(at), must_fire=must_fire, **settings)


def _code_name(code: Any) -> Any:
    """What names no code is returned as it is, for `Fault` to refuse."""
    is_number = isinstance(code, int) and not isinstance(code, bool)
    spelling = str(getattr(code, "name", getattr(code, "__name__", code)))
    letters = spelling.strip().upper().replace("_", "").removesuffix("ERROR")
    for known in Code:
        if code == known if is_number else letters == known.name.replace("_", ""):
            return known.name
    return code
