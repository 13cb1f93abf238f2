"""The gate that every message passes, on any transport: it is recorded, and faults act on it.

The task that is called gates both legs of a call, so a caller need not be ours.
"""

from __future__ import annotations

import asyncio
import contextlib
import errno
import os
import random
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from typing import Any

import numpy as np

from simcluster.errors import Code, DataLossError, StatusError
from simcluster.faults.board import Board, Notice
from simcluster.faults.fate import Fate, decide
from simcluster.faults.model import Fault
from simcluster.faults.triggers import STEP_METHODS, Moment
from simcluster.graph.form import Node
from simcluster.history.journal import Journal
from simcluster.kernels.registry import status_of
from simcluster.wire.keys import Key
from simcluster.wire.methods import Message, Tensors, tensor_names

Handler = Callable[[Any, Tensors], Awaitable[Message]]
Fire = Callable[[int], None]
"""Tells the cluster's owner that a fault's moment has come, and blocks until it has acted."""

_DISK_ERRORS = {"disk_full": errno.ENOSPC, "disk_error": errno.EIO}
_CARRY_STEP_ID = frozenset({"RunGraph", "RecvTensor", "CleanupGraph"})


class Gate:
    def __init__(self, task: str, seed: int, board: Board, journal: Journal, fire: Fire) -> None:
        self.task = task
        self.record = journal.add
        self.faults = board.current
        self.before_firing: Callable[[], None] = lambda: None
        self.stuck: dict[object, tuple[int, str]] = {}
        """The step and a description of each message that a fault is keeping."""
        self.open_calls = 0
        self._seed, self._board, self._fire = seed, board, fire
        self._changed = asyncio.Event()
        self._free_at: dict[tuple[int, str, str], float] = {}

    def board_changed(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def serve(
        self, method: str, caller: str, handler: Handler, request: Any, tensors: Tensors
    ) -> Message:
        step_id = request.step_id if method in _CARRY_STEP_ID else 0
        self.open_calls += 1
        try:
            if self.faults() is None:
                reply = await self._handle(method, caller, step_id, handler, request, tensors)
                if self.faults() is None:
                    return reply
                return await self._send_reply(method, caller, step_id, request, reply)
            return await self._serve_with_faults(method, caller, step_id, handler, request, tensors)
        finally:
            self.open_calls -= 1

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
        asked = Moment("rpc", self.task, "RecvTensor", (), receiver)
        answered = asked._replace(names=_names_of(key, tensor), when="after")
        legs = [(asked, self._fate(asked, step_id))]
        if not (legs[0][1].error or legs[0][1].lost):
            legs.append((answered, self._fate(answered, step_id)))
        if not any(fate.causes for _, fate in legs):
            deliver(tensor)
            return None

        async def journey() -> None:
            carried = [] if tensor is None else [tensor]
            for moment, fate in legs:
                await self._travel(moment, fate, step_id, carried if moment is answered else [])
            source = legs[1][1].corruption or legs[0][1].corruption
            deliver(_corrupted(carried, source)[0] if source and carried else tensor)

        return journey()

    def watches_ops(self) -> bool:
        notice = self.faults()
        return notice is not None and (
            any(fault.at and fault.at.kind == "op" for fault in notice.armed.values())
            or any(self.active("out_of_memory"))
        )

    def before_op(self, node: Node) -> None:
        self._count(Moment("op", self.task, node.op, [node.name]))

    def before_write(self, path: str, operation: str) -> Callable[[], None] | None:
        self._count(Moment("write", self.task, path))
        self.record("write", path, operation)
        for kind, code in _DISK_ERRORS.items():
            for _, fault in self.active(kind):
                raise OSError(code, f"{os.strerror(code)}, injected by {fault}")
        for number, _ in self.active("torn_write"):
            if operation == "write":
                return lambda: self._fire(number)
        return None

    def active(self, kind: str) -> Iterator[tuple[int, Fault]]:
        for number, fault in (self.faults() or Notice()).active.items():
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
    ) -> Message:
        self.record("call", method, caller, step_id)
        try:
            reply = await handler(request, tensors)
        except asyncio.CancelledError:
            self.record("reply", method, caller, step_id, Code.CANCELLED.name, "")
            raise
        except Exception as error:
            status = status_of(error)
            self.record("reply", method, caller, step_id, status.code.name, status.message)
            if status is not error:
                traceback.print_exc()
            raise status from None
        if method == "RecvTensor":
            key = Key.parse(request.rendezvous_key)
            size = reply[1][0].nbytes if reply[1] else -1
            self.record("tensor", caller, step_id, key.tensor, key.variable, size)
        self.record("reply", method, caller, step_id, "OK", "")
        return reply

    async def _serve_with_faults(
        self,
        method: str,
        caller: str,
        step_id: int,
        handler: Handler,
        request: Any,
        tensors: Tensors,
    ) -> Message:
        names = tensor_names(request) if method in STEP_METHODS else ()
        moment = Moment("rpc", self.task, method, names, caller)
        fate = self._fate(moment, step_id)
        await self._travel(moment, fate, step_id, tensors, request)
        corruption = fate.corruption
        if corruption and tensors:
            tensors, corruption = _corrupted(tensors, corruption), None
        reply: Message | StatusError
        try:
            reply = await self._handle(method, caller, step_id, handler, request, tensors)
        except StatusError as error:
            reply = error
        if fate.duplicate:
            with contextlib.suppress(StatusError):
                await self._handle(method, caller, step_id, handler, request, tensors)
        owed = corruption if fate.must_corrupt else None
        return await self._send_reply(method, caller, step_id, request, reply, owed)

    async def _send_reply(
        self,
        method: str,
        caller: str,
        step_id: int,
        request: Any,
        reply: Message | StatusError,
        corruption: random.Random | None = None,
    ) -> Message:
        response, tensors = (None, ()) if isinstance(reply, StatusError) else reply
        names: Sequence[str] = tensor_names(response) if method in STEP_METHODS else ()
        if method == "RecvTensor" and tensors:
            names = _names_of(Key.parse(request.rendezvous_key), tensors[0])
        moment = Moment("rpc", self.task, method, names, caller, "after")
        fate = self._fate(moment, step_id)
        await self._travel(moment, fate, step_id, tensors, response)
        if isinstance(reply, StatusError):
            raise reply
        if (source := corruption or fate.corruption) and tensors:
            return response, _corrupted(tensors, source)
        if corruption or fate.must_corrupt:
            raise DataLossError(f"a {method} between {caller} and {self.task} was corrupted")
        return reply

    def _count(self, moment: Moment) -> list[tuple[int, Fault]]:
        """Fire the triggers that this moment completes. Return the faults aimed at it alone."""
        aimed = []
        counted: set[int] = set()
        # Firing one fault can arm another, for which this moment counts too.
        while fresh := (armed := (self.faults() or Notice()).armed).keys() - counted:
            counted |= fresh
            for number in sorted(fresh):
                fault = armed[number]
                if (
                    fault.at
                    and fault.counts(moment)
                    and self._board.count(str(number)) == fault.at.nth
                ):
                    self.before_firing()
                    self._fire(number)
                    aimed += [(number, fault)] * fault.hits_one_message
        return aimed

    def _fate(self, moment: Moment, step_id: int) -> Fate:
        def stream(number: int) -> random.Random:
            link = "{}.{}.{}".format(number, *moment.direction)
            return random.Random(f"{self._seed}.{link}.{self._board.count(link)}")

        aimed = self._count(moment)
        fate = decide(moment, (self.faults() or Notice()).active.items(), aimed, stream)
        for number in fate.causes:
            self.record("hit", number, moment.subject, *moment.direction, step_id, _label(moment))
        return fate

    async def _travel(
        self, moment: Moment, fate: Fate, step_id: int, tensors: Tensors, message: Any = None
    ) -> None:
        """Return when the message arrives, which is never if it is lost."""
        if fate.error:
            raise fate.error
        if fate.lost:
            with self._kept(moment, fate, step_id, "was lost"):
                await asyncio.Future()
        if not (fate.holds or fate.delays or fate.throttles):
            return
        loop = asyncio.get_running_loop()
        with self._kept(moment, fate, step_id, "is held" if fate.holds else "is delayed"):
            for number in fate.holds:
                await self._while_active(number, None)
            size = sum(tensor.nbytes for tensor in tensors) + (message.ByteSize() if message else 0)
            for number, rate in fate.throttles.items():
                link = (number, *moment.direction)
                self._free_at[link] = max(self._free_at.get(link, 0), loop.time()) + size / rate
                await self._while_active(number, self._free_at[link])
            for number, seconds in fate.delays.items():
                await self._while_active(number, loop.time() + seconds)
        # The link may have been cut in the meantime.
        cuts = [
            (n, f) for n, f in (self.faults() or Notice()).active.items() if f.kind == "partition"
        ]
        await self._travel(moment, decide(moment, cuts, (), random.Random), step_id, tensors)

    async def _while_active(self, number: int, until: float | None) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(until):
                while number in (self.faults() or Notice()).active:
                    await self._changed.wait()

    @contextlib.contextmanager
    def _kept(self, moment: Moment, fate: Fate, step_id: int, state: str) -> Iterator[None]:
        token = object()
        leg = "call" if moment.when == "before" else "reply"
        what = f"tensor {label!r}" if (label := _label(moment)) else f"the {moment.subject} {leg}"
        (sender, receiver), causes = moment.direction, " and ".join(map(str, fate.causes.values()))
        self.stuck[token] = step_id, f"{what} from {sender} to {receiver} {state} by {causes}"
        try:
            yield
        finally:
            del self.stuck[token]


def _names_of(key: Key, tensor: Any) -> Sequence[str]:
    return [] if tensor is None else [name for name in (key.tensor, key.variable) if name]


def _label(moment: Moment) -> str:
    return moment.names[0] if moment.subject == "RecvTensor" and moment.names else ""


def _corrupted(tensors: Tensors, source: random.Random) -> Tensors:
    """Flip one high bit of one element of one tensor, in a copy."""
    damaged = list(tensors)
    if filled := [index for index, tensor in enumerate(tensors) if tensor.size]:
        index = source.choice(filled)
        damaged[index] = np.array(tensors[index], order="C")
        flat = damaged[index].reshape(-1)
        element = source.randrange(flat.size)
        if flat.dtype == object:
            text = flat[element] or b"\0"
            flat[element] = bytes([text[0] ^ 0x40]) + text[1:]
        else:
            last_byte = (element + 1) * flat.itemsize - 1
            flat.view(np.uint8)[last_byte] ^= 1 if flat.dtype == bool else 0x40
    return damaged
