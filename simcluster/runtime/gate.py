"""The gate that every message passes, on any transport: it is recorded, and faults act on it.

The task that is called gates both legs of a call, so a caller need not be ours.
"""

from __future__ import annotations

import asyncio
import contextlib
import errno
import os
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from typing import Any

from simcluster.errors import CancelledError, Code, DataLossError, StatusError
from simcluster.faults.board import Board
from simcluster.faults.corruption import Corruption
from simcluster.faults.fate import Fate
from simcluster.faults.model import Fault
from simcluster.faults.referee import Fire, Referee
from simcluster.faults.transit import Transit
from simcluster.faults.triggers import STEP_METHODS, Moment
from simcluster.graph.form import Node
from simcluster.history.journal import FAILED_CALLS, FINISHED_STEPS, STEPS, Journal
from simcluster.kernels.registry import status_of
from simcluster.wire.keys import Key
from simcluster.wire.methods import Message, Tensors, tensor_names

Handler = Callable[[Any, Tensors], Awaitable[Message]]

_CARRY_STEP_ID = frozenset({"RunGraph", "RecvTensor", "CleanupGraph", "Collective"})


class Gate:
    def __init__(self, task: str, seed: int, board: Board, journal: Journal, fire: Fire) -> None:
        self.task = task
        self.record = journal.add
        self.faults = board.current
        self.before_firing: Callable[[], None] = lambda: None
        self.abort_step: Callable[[int, StatusError], None] = lambda step_id, error: None
        """For a step whose RunGraph will never arrive. Tensors may have been pushed to it."""
        self.open_calls = 0
        self._tally, self._board, self._tell_owner = journal.header, board, fire
        self._referee = Referee(board, seed, self._fire)
        self._transit = Transit(board)
        self.stuck, self.board_changed = self._transit.stuck, self._transit.board_changed

    async def serve(
        self, method: str, caller: str, handler: Handler, request: Any, tensors: Tensors
    ) -> Message:
        step_id = request.step_id if method in _CARRY_STEP_ID else 0
        if is_step := method in STEP_METHODS:
            self._tally[STEPS] += 1
        self.open_calls += 1
        try:
            owed = None
            if self.faults() is None:
                outcome = await self._handle(method, caller, step_id, handler, request, tensors)
            else:
                call = Moment("rpc", self.task, method, (), caller, step_id=step_id)
                outcome, owed = await self._call_through_faults(call, handler, request, tensors)
            if owed or self.faults() is not None:
                reply = Moment("rpc", self.task, method, (), caller, "after", step_id)
                outcome = await self._reply_through_faults(reply, request, outcome, owed)
            if isinstance(outcome, StatusError):
                raise outcome
        except BaseException:
            self._tally[FAILED_CALLS] += 1
            # The traceback holds this frame, which must not hold the error and so the tensors.
            outcome = None, ()
            raise
        finally:
            self.open_calls -= 1
        if is_step:
            self._tally[FINISHED_STEPS] += 1
        return outcome

    def push(
        self, receiver: str, step_id: int, key: Key, tensor: Any, send: Callable[[Any], None]
    ) -> Coroutine[Any, Any, None] | None:
        """Gate a tensor that goes out unasked, as the RecvTensor call and reply that it stands for.

        If a fault touches it, the rest of its journey is returned, to be awaited.
        """

        def deliver(value: Any) -> None:
            size = -1 if value is None else value.nbytes
            self.record("push", receiver, step_id, key.tensor, key.variable, size)
            send(value)

        if self.faults() is None:
            deliver(tensor)
            return None
        carried = [] if tensor is None else [tensor]
        call = Moment("rpc", self.task, "RecvTensor", (), receiver, step_id=step_id)
        reply = call._replace(names=_names_in(key) if carried else (), when="after")
        # Triggers are counted here and now, before the program goes on to its next op.
        call_fate = self._fate(call)
        reply_fate = None if call_fate.stops else self._fate(reply)
        if reply_fate and not (call_fate.causes or reply_fate.causes):
            deliver(tensor)
            return None

        async def journey() -> None:
            _, owed = await self._travel(call, call_fate, None, ())
            arrived = await self._travel_back(reply, reply_fate, None, carried, owed)
            deliver(arrived[0] if arrived else None)

        return journey()

    def watches_ops(self) -> bool:
        return self.faults() is not None and (
            any(fault.at and fault.at.kind == "op" for fault in self._board.armed().values())
            or any(self.active("out_of_memory"))
        )

    def before_op(self, node: Node) -> None:
        self._referee.count(Moment("op", self.task, node.op, [node.name]))

    def before_write(self, path: str, operation: str) -> Callable[[], None] | None:
        self._referee.count(Moment("write", self.task, path))
        self.record("write", path, operation)
        # Files can be removed from a full disk.
        errors = {"disk_error": errno.EIO, "disk_full": operation != "remove" and errno.ENOSPC}
        for kind, code in errors.items():
            for _, fault in self.active(kind) if code else ():
                raise OSError(code, f"{os.strerror(code)}, injected by {fault}")
        for number, _ in self.active("torn_write"):
            return lambda: self._fire(number)
        return None

    def active(self, kind: str) -> Iterator[tuple[int, Fault]]:
        for number, fault in self._board.active().items():
            if fault.kind == kind and self.task in fault.tasks:
                yield number, fault

    async def _handle(
        self,
        method: str,
        caller: str,
        step_id: int,
        handler: Handler,
        request: Any,
        tensors: Tensors,
    ) -> Message | StatusError:
        """An error is a reply like any other, and has the same way to go."""
        self.record("call", method, caller, step_id)
        try:
            reply = await handler(request, tensors)
        except asyncio.CancelledError:
            self.record("reply", method, caller, step_id, Code.CANCELLED.name, "")
            raise
        except Exception as error:
            status = _as_reply(error)
            self.record("reply", method, caller, step_id, status.code.name, status.message)
            return status
        if method == "RecvTensor":
            key = Key.parse(request.rendezvous_key)
            size = reply[1][0].nbytes if reply[1] else -1
            self.record("tensor", caller, step_id, key.tensor, key.variable, size)
        self.record("reply", method, caller, step_id, "OK", "")
        return reply

    async def _call_through_faults(
        self, call: Moment, handler: Handler, request: Any, tensors: Tensors
    ) -> tuple[Message | StatusError, Corruption | None]:
        call = call._replace(names=_carried_names(call.subject, request, request))
        fate = self._fate(call)
        try:
            tensors, owed = await self._travel(call, fate, request, tensors)
        except (StatusError, asyncio.CancelledError) as error:
            if call.subject == "RunGraph":
                cancelled = CancelledError("the step was cancelled")
                self.abort_step(
                    call.step_id, error if isinstance(error, StatusError) else cancelled
                )
            raise
        delivery = (call.subject, call.caller, call.step_id, handler, request, tensors)
        outcome = await self._handle(*delivery)
        if fate.duplicate:
            await self._handle(*delivery)
        return outcome, owed

    async def _reply_through_faults(
        self, reply: Moment, request: Any, outcome: Message | StatusError, owed: Corruption | None
    ) -> Message | StatusError:
        if isinstance(outcome, StatusError):
            await self._travel(reply, self._fate(reply), None, ())
            return outcome
        response, tensors = outcome
        if tensors:
            reply = reply._replace(names=_carried_names(reply.subject, request, response))
        return response, await self._travel_back(reply, None, response, tensors, owed)

    async def _travel(
        self, leg: Moment, fate: Fate, message: Any, tensors: Tensors
    ) -> tuple[Tensors, Corruption | None]:
        """The tensors as they arrive, and a corruption that was aimed here and found none."""
        # A message that came by gRPC still has its tensors inside it.
        size = fate.throttles and max(
            sum(tensor.nbytes for tensor in tensors), message.ByteSize() if message else 0
        )
        await self._transit.carry(leg, fate, size or 0)
        if fate.corruption is None:
            return tensors, None
        if damaged := fate.corruption.apply(tensors, leg.names):
            return damaged, None
        return tensors, fate.corruption if fate.corruption.aim else None

    async def _travel_back(
        self,
        reply: Moment,
        fate: Fate | None,
        message: Any,
        tensors: Tensors,
        owed: Corruption | None,
    ) -> Tensors:
        fate = fate or self._fate(reply)
        fate.corruption = owed or fate.corruption
        tensors, owed = await self._travel(reply, fate, message, tensors)
        if owed:
            raise DataLossError(
                f"a {reply.subject} between {reply.caller} and {self.task} was corrupted"
            )
        return tensors

    def _fate(self, leg: Moment) -> Fate:
        fate = self._referee.fate_of(leg)
        for number in fate.causes:
            self.record("hit", number, leg.subject, *leg.direction, leg.step_id, leg.label)
        return fate

    def _fire(self, number: int) -> None:
        self.before_firing()
        self._tell_owner(number)


def _as_reply(error: Exception) -> StatusError:
    """A copy, since the error's traceback holds the call's frames, and so its tensors."""
    status = status_of(error)
    if status is not error:
        traceback.print_exception(error)
    return status.afresh()


def _carried_names(method: str, request: Any, message: Any) -> Sequence[str]:
    """The names of the tensors in `message`, which is the request or the response to it."""
    if method == "RecvTensor":
        return () if message is request else _names_in(Key.parse(request.rendezvous_key))
    names = tensor_names(message)
    if method == "RunGraph":
        # A malformed key is the handler's to refuse.
        with contextlib.suppress(StatusError):
            return [Key.parse(key).tensor for key in names]
    return names


def _names_in(key: Key) -> Sequence[str]:
    return [name for name in (key.tensor, key.variable) if name]
