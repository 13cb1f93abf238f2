"""Run a program once: start each unit when those that it needs have ended."""

from __future__ import annotations

import asyncio
import collections
import functools
import time
from collections.abc import Iterator
from typing import Any, Protocol

from simcluster.errors import StatusError
from simcluster.graph.form import Node
from simcluster.kernels.registry import status_of
from simcluster.runtime.program.code import Kind, Program, Unit

# A loop lets its task serve other messages, its own cancellation among them, this often.
_LOOP_SLICE_SECONDS = 0.002
_BLOCK, _RECEIVE, _ADVANCE = Kind.BLOCK, Kind.RECEIVE, Kind.ADVANCE


class Host(Protocol):
    """The step that a program runs in. Generated code knows it as `s`."""

    def request(self, edge: Any, key: str) -> None:
        """The program needs a tensor that has not been delivered."""

    def resumed(self) -> None:
        """The program is about to run kernels."""

    def suspended(self) -> None:
        """The program has done all that it can for now."""

    def ended(self, error: StatusError | None) -> None: ...


class Execution:
    """Everything happens in the caller's stack, on the task's event loop."""

    __slots__ = (
        *("_awaited", "_host", "_inbox", "_missing", "_program"),
        *("_ready", "_running", "_stopped", "_values", "receiving"),
    )

    def __init__(self, program: Program, host: Host, inbox: dict[str, Any]) -> None:
        self.receiving: dict[str, Unit] = {}
        self._program, self._host, self._inbox = program, host, inbox
        self._values: list[Any] = [None] * program.slots
        self._missing = program.needs.copy()
        self._ready = collections.deque([program.start])
        self._awaited: dict[asyncio.Future[Any], tuple[Unit, Any]] = {}
        self._running = self._stopped = False

    def deliver(self, key: str, tensor: Any) -> None:
        """A dead tensor is None."""
        self._inbox[key] = tensor
        if key in self.receiving:
            self._ready.append(self.receiving.pop(key))
            self.run()

    def stop(self) -> None:
        self._stopped = True
        self._ready.clear()
        self.receiving.clear()
        self._values = []
        for future in self._awaited:
            future.cancel()

    def blocked_nodes(self) -> Iterator[tuple[Node, Any]]:
        """The nodes whose kernels are suspended, each with its first input."""
        return ((unit.subject, resource) for unit, resource in self._awaited.values())

    def run(self) -> None:
        if self._running or self._stopped:
            return
        self._running = True
        self._host.resumed()
        try:
            finished = self._run_ready()
        except Exception as error:
            self._fail(error, self._program.failed_node(error.__traceback__))
            return
        finally:
            self._running = False
        self._host.suspended()
        if finished:
            self.stop()
            self._host.ended(None)

    def _run_ready(self) -> bool:
        host, values, inbox, ready = self._host, self._values, self._inbox, self._ready
        missing, needs, finish = self._missing, self._program.needs, self._program.finish
        pause_at = 0.0
        while ready:
            unit = ready.popleft()
            result = unit.run(host, values)
            if result is None:
                if unit is finish:
                    return True
            elif unit.kind is _RECEIVE:
                if result not in inbox:
                    self.receiving[result] = unit
                    host.request(unit.subject, result)
                    continue
                values[unit.slot] = result = inbox.pop(result)
                values[unit.slot + 1] = result is not None
            elif unit.kind is _ADVANCE:
                assert unit.repeat is not None
                ready.append(unit.repeat)
                now = time.monotonic()
                pause_at = pause_at or now + _LOOP_SLICE_SECONDS
                if now < pause_at:
                    continue
                asyncio.get_running_loop().call_soon(self.run)
                break
            else:
                self._await(unit, *result)
                continue
            for successor in unit.successors:
                index = successor.index
                if missing[index] > 1:
                    missing[index] -= 1
                else:
                    missing[index] = needs[index]
                    ready.append(successor)
        return False

    def _await(self, unit: Unit, coroutine: Any, resource: Any) -> None:
        future = asyncio.ensure_future(coroutine)
        self._awaited[future] = unit, resource
        future.add_done_callback(functools.partial(self._resume, unit))

    def _resume(self, unit: Unit, future: asyncio.Future[Any]) -> None:
        del self._awaited[future]
        error = None if future.cancelled() else future.exception()
        if self._stopped:
            return
        if isinstance(error, Exception):
            self._fail(error, unit.subject)
            return
        self._values[unit.slot] = future.result()
        self._ready.append(_ended(unit))
        self.run()

    def _fail(self, error: Exception, node: Node | None) -> None:
        self.stop()
        status = status_of(error)
        self._host.ended(node.blame(status) if node else status)


def _ended(unit: Unit) -> Unit:
    """A stand-in that does nothing, and then releases the successors of `unit`."""
    stand_in = Unit(unit.index, _BLOCK, unit.frame, successors=unit.successors)
    stand_in.run = lambda host, values: None
    return stand_in
