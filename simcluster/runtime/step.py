"""One step in one task: its program, and the rendezvous through which its tensors come and go."""

from __future__ import annotations

import asyncio
import functools
import os
import random
from collections.abc import Awaitable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from simcluster.errors import CancelledError, InvalidArgumentError, StatusError
from simcluster.kernels.registry import status_of
from simcluster.kernels.variable import Variable
from simcluster.names import Peer
from simcluster.runtime.gate import Gate
from simcluster.runtime.observer import Observer
from simcluster.runtime.program.code import Program
from simcluster.runtime.program.execution import Execution
from simcluster.runtime.threads import Threads
from simcluster.runtime.transport.local import Outgoing
from simcluster.runtime.transport.peers import Peers
from simcluster.wire.keys import Key
from simcluster.wire.worker_pb2 import RecvTensorRequest

RUNNING: ContextVar[Step] = ContextVar("step")
"""The step that the calling kernel belongs to."""

_REMEMBERED_FAILURES = 10_000

_ids = random.Random()
os.register_at_fork(after_in_child=_ids.seed)


def new_id() -> int:
    """A step's or a request's id. It is never 0, and owes nothing to the user's seeds."""
    return _ids.getrandbits(55) + 1


@dataclass(frozen=True, slots=True)
class Edge:
    """What is known, before any step, of one `_Send` or `_Recv`."""

    key: Key
    peer: Peer | None
    """The far end. None for a feed or a fetch."""
    pushed: bool
    consumer: str
    """A node that needs the received tensor."""


class Steps:
    """The steps that a task has heard of. A tensor may arrive, or be asked for, before its step."""

    def __init__(self, gate: Gate, peers: Peers) -> None:
        self.gate, self.peers = gate, peers
        self.live: dict[int, Step] = {}
        self.threads = Threads()
        self._failures: dict[int, StatusError] = {}

    def get(self, step_id: int) -> Step:
        """Raises the error of a step that has failed."""
        if step_id not in self.live:
            if failure := self._failures.get(step_id):
                raise failure.afresh()
            self.live[step_id] = Step(self, step_id)
        return self.live[step_id]

    def has_failed(self, step_id: int) -> bool:
        return step_id in self._failures

    def abort(self, step_id: int, error: StatusError) -> None:
        """Free all that the step holds, and refuse what still comes for it."""
        self._failures.setdefault(step_id, error.afresh())
        if len(self._failures) > _REMEMBERED_FAILURES:
            del self._failures[next(iter(self._failures))]
        if step := self.live.pop(step_id, None):
            step.stop(error)

    def record(self, tag: str, subject: str, action: str) -> None:
        self.gate.record(tag, RUNNING.get().id, subject, action)


class Step:
    def __init__(self, steps: Steps, step_id: int) -> None:
        self.id = step_id
        self.session = ""
        self.pool: Executor | None = None
        self.kernel_threads = 0
        self.observer: Observer | None = None
        self._steps = steps
        self._execution: Execution | None = None
        self._inbox: dict[str, Any] = {}
        self._outbox: dict[str, asyncio.Future[Any]] = {}
        self._fetched: dict[str, Any] = {}
        self._transfers: set[asyncio.Future[Any]] = set()
        self._pushed_to: set[Outgoing] = set()
        self._error: StatusError | None = None
        self._has_ended = self._has_answered = False
        self._progress: asyncio.Future[None] | None = None

    @property
    def has_started(self) -> bool:
        return self._execution is not None

    def start(self, program: Program, observer: Observer | None) -> None:
        if observer:
            self.observer, self.enter, self.leave = observer, observer.enter, observer.leave
        self._execution = Execution(program, self, self._inbox)
        self._execution.run()

    def deliver(self, key: str, tensor: Any) -> None:
        if self._execution:
            self._execution.deliver(key, tensor)
        else:
            self._inbox[key] = tensor

    async def results(self, keys: Sequence[str], *, is_last: bool) -> list[Any]:
        """The last call also waits until the program has ended and its tensors have left."""
        try:
            while not (self._error or self._has(keys, is_last)):
                self._progress = asyncio.get_running_loop().create_future()
                await self._progress
        except asyncio.CancelledError:
            self._steps.abort(self.id, CancelledError("the step was cancelled"))
            raise
        if self._error:
            raise self._error.afresh()
        if is_last:
            self._has_answered = True
            self._retire_if_done()
        return [self._fetched.pop(key) for key in keys]

    async def take(self, key: str) -> Any:
        """Serve a peer's RecvTensor."""
        try:
            tensor = await self._slot(key)
            # A stock master orders the read of a reference variable by delaying this call.
            return tensor.read() if type(tensor) is Variable else tensor
        finally:
            self._outbox.pop(key, None)
            self._retire_if_done()

    def stop(self, error: StatusError) -> None:
        self._error = self._error or error.afresh()
        if self._execution:
            self._execution.stop()
        for transfer in self._transfers:
            transfer.cancel()
        for slot in self._outbox.values():
            if not slot.done():
                slot.set_exception(error.afresh())
        self._inbox.clear()
        self._outbox.clear()
        self._fetched.clear()
        self._wake()

    def count_tensors(self) -> int:
        sent = sum(slot.done() for slot in self._outbox.values())
        return len(self._inbox) + len(self._fetched) + sent

    def awaited_tensors(self) -> Iterator[str]:
        for unit in self._execution.receiving.values() if self._execution else ():
            edge: Edge = unit.subject
            source = f"from {edge.peer.name}" if edge.peer else "to be fed"
            tensor = f"tensor {edge.key.tensor!r}" if edge.peer else "a tensor"
            yield f"op {edge.consumer!r} waits for {tensor} {source}"

    def blocked_ops(self) -> Iterator[str]:
        for node, resource in self._execution.blocked_nodes() if self._execution else ():
            state = f": {resource.describe()}" if hasattr(resource, "describe") else ""
            yield f"op {node.name!r} ({node.op}) is blocked{state}"

    # What the program calls

    def send(self, edge: Edge, key: str, tensor: Any) -> None:
        """A dead tensor is None, and a reference variable is a Variable."""
        steps = self._steps
        if type(tensor) is Variable and (edge.pushed or edge.peer in (None, steps.peers.me)):
            tensor = tensor.read()
        if edge.peer is None:
            if tensor is None:
                raise InvalidArgumentError("a fetched tensor is in a branch that was not taken")
            self._fetched[key] = tensor
        elif edge.peer == steps.peers.me:
            self.deliver(key, tensor)
        elif edge.pushed:
            push = functools.partial(self._push, edge.peer, key)
            if journey := steps.gate.push(edge.peer.name, self.id, edge.key, tensor, push):
                self._follow(journey)
        elif not (slot := self._slot(key)).done():
            slot.set_result(tensor)

    def request(self, edge: Edge, key: str) -> None:
        if not edge.pushed and edge.peer not in (None, self._steps.peers.me):
            assert edge.peer is not None
            self._follow(self._pull(edge.peer, key))

    def resumed(self) -> None:
        RUNNING.set(self)
        self._steps.threads.use_within_kernels(self.kernel_threads)

    def suspended(self) -> None:
        self._steps.peers.flush()
        # Until a tensor is out of this process the step is not over: our death must fail it.
        while self._pushed_to:
            if (connection := self._pushed_to.pop()).frames.unsent:
                self._follow(connection.drain())
        if self._fetched:
            self._wake()

    def ended(self, error: StatusError | None) -> None:
        if error:
            self._steps.abort(self.id, error)
        self._has_ended = True
        self._wake()

    def _has(self, keys: Iterable[str], is_last: bool) -> bool:
        if is_last and not (self._has_ended and not self._transfers):
            return False
        if missing := [key for key in keys if key not in self._fetched]:
            if not self._has_ended:
                return False
            self._steps.abort(self.id, InvalidArgumentError(f"the graph does not send {missing}"))
        return True

    def _wake(self) -> None:
        if self._progress and not self._progress.done():
            self._progress.set_result(None)

    def _retire_if_done(self) -> None:
        is_unclaimed = not (self._execution or self._inbox)
        if (self._has_answered or is_unclaimed) and not self._outbox:
            self._steps.live.pop(self.id, None)
            # The two refer to each other, and would keep their tensors until a collection.
            self._execution = None

    def _slot(self, key: str) -> asyncio.Future[Any]:
        if key not in self._outbox:
            self._outbox[key] = asyncio.get_running_loop().create_future()
        return self._outbox[key]

    def _push(self, peer: Peer, key: str, tensor: Any) -> None:
        self._pushed_to.add(self._steps.peers.push(peer, self.id, self.session, key, tensor))

    async def _pull(self, peer: Peer, key: str) -> None:
        request = RecvTensorRequest(step_id=self.id, rendezvous_key=key, request_id=new_id())
        response, tensors = await self._steps.peers.call(peer, "RecvTensor", request)
        self.deliver(key, None if response.is_dead else tensors[0])

    def _follow(self, transfer: Awaitable[None]) -> None:
        future = asyncio.ensure_future(transfer)
        self._transfers.add(future)
        future.add_done_callback(self._transferred)

    def _transferred(self, future: asyncio.Future[None]) -> None:
        self._transfers.discard(future)
        if future.cancelled():
            return
        if isinstance(error := future.exception(), Exception):
            self._steps.abort(self.id, status_of(error))
        self.suspended()
        self._wake()
