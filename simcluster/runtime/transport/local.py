"""The same-host path, on a task's event loop."""

from __future__ import annotations

import asyncio
import functools
import itertools
import socket
import sys
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from simcluster import system
from simcluster.errors import StatusError
from simcluster.kernels.registry import status_of
from simcluster.names import CLIENT, Address, Peer
from simcluster.runtime.transport import frames
from simcluster.runtime.transport.arena import Arena
from simcluster.wire.methods import METHODS, Message, Method, Tensors, parse

_ACCEPT_AGAIN_SECONDS = 0.1


class Endpoint(Protocol):
    """The task that connections deliver to."""

    def serve(
        self, method: str, caller: str, request: Any, tensors: Tensors
    ) -> Coroutine[Any, Any, Message]: ...

    def accept_tensor(self, step_id: int, session: str, key: str, tensor: Any) -> None: ...

    def abort_step(self, step_id: int, error: StatusError) -> None: ...


class _Connection:
    def __init__(self, connection: socket.socket, arena: Arena) -> None:
        self.frames = frames.FrameSocket(connection, arena)
        self._loop = asyncio.get_running_loop()
        self._is_backed_up = False
        self._loop.add_reader(connection.fileno(), self._read)

    def flush(self) -> None:
        if self.frames.closed:
            return
        try:
            self.frames.flush()
        except BlockingIOError:
            if not self._is_backed_up:
                self._is_backed_up = True
                self._loop.add_writer(self.frames.socket.fileno(), self.flush)
            return
        except ConnectionError:
            # What the peer wrote before it died is still to be read; the reader then closes.
            self.frames.unsent.clear()
        if self._is_backed_up:
            self._is_backed_up = False
            self._loop.remove_writer(self.frames.socket.fileno())
            self._drained()

    def close(self) -> None:
        self._loop.remove_reader(self.frames.socket.fileno())
        self._loop.remove_writer(self.frames.socket.fileno())
        self.frames.close()

    def _read(self) -> None:
        try:
            received = self.frames.receive()
        except BlockingIOError:
            return
        except ConnectionError:
            self.close()
            return
        for frame in received:
            self._handle(*frame)

    def _handle(self, kind: int, a: Any, b: Any, c: Any, tensors: list[Any]) -> None:
        raise NotImplementedError

    def _drained(self) -> None:
        pass


class _Call(asyncio.Future[Message]):
    method: Method
    on_cancel: Callable[[], None]

    def cancel(self, msg: Any = None) -> bool:
        if cancelled := super().cancel(msg):
            self.on_cancel()
        return cancelled


class Outgoing(_Connection):
    """A connection that this task made. It belongs to one incarnation of its peer."""

    def __init__(self, connection: socket.socket, arena: Arena, caller: str, peer: Peer) -> None:
        super().__init__(connection, arena)
        self._peer = peer
        self._numbers = itertools.count()
        self._calls: dict[int, _Call] = {}
        self._drain_waiters: list[asyncio.Future[None]] = []
        self.frames.queue(frames.HELLO, caller)

    def call(self, method: Method, request: Any, tensors: Tensors) -> asyncio.Future[Message]:
        number = next(self._numbers)
        self.frames.queue(frames.CALL, number, method.name, request.SerializeToString(), tensors)
        self.flush()
        call = self._calls[number] = _Call(loop=self._loop)
        call.method, call.on_cancel = method, functools.partial(self._cancel, number)
        return call

    async def drain(self) -> None:
        """Wait until all that is queued has left this process."""
        if self.frames.unsent:
            self._drain_waiters.append(self._loop.create_future())
            await self._drain_waiters[-1]

    def close(self) -> None:
        super().close()
        self._drained()
        while self._calls:
            self._calls.popitem()[1].set_exception(
                frames.unreachable(self._peer, "the connection closed")
            )

    def _drained(self) -> None:
        while self._drain_waiters:
            if not (waiter := self._drain_waiters.pop()).done():
                waiter.set_result(None)

    def _cancel(self, number: int) -> None:
        del self._calls[number]
        self.frames.queue(frames.CANCEL, number)
        self.flush()

    def _handle(self, kind: int, a: Any, b: Any, c: Any, tensors: list[Any]) -> None:
        if (call := self._calls.pop(a, None)) is None:
            return
        if kind == frames.REPLY:
            call.set_result((call.method.response.FromString(b), tensors))
        else:
            call.set_exception(frames.failure(kind, b, c))


class _Incoming(_Connection):
    def __init__(self, connection: socket.socket, arena: Arena, endpoint: Endpoint) -> None:
        super().__init__(connection, arena)
        self._endpoint = endpoint
        self._caller = CLIENT
        self._serving: dict[int, asyncio.Task[None]] = {}

    def close(self) -> None:
        super().close()
        for task in self._serving.values():
            task.cancel()

    def _handle(self, kind: int, a: Any, b: Any, c: Any, tensors: list[Any]) -> None:
        if kind == frames.TENSOR:
            self._endpoint.accept_tensor(a, b, c, tensors[0] if tensors else None)
        elif kind == frames.CALL:
            self._serving[a] = self._loop.create_task(self._answer(a, b, c, tensors))
        elif kind == frames.CANCEL and a in self._serving:
            self._serving.pop(a).cancel()
        elif kind == frames.HELLO:
            self._caller = a
        elif kind == frames.UNREADABLE:
            if b == frames.TENSOR:
                self._endpoint.abort_step(a, frames.failure(kind, b, c))
            else:
                self._refuse(a, frames.failure(kind, b, c))
            self.flush()

    async def _answer(self, number: int, method: str, data: bytes, tensors: Tensors) -> None:
        try:
            request = parse(METHODS[method].request, data)
            response, tensors = await self._endpoint.serve(method, self._caller, request, tensors)
            self.frames.queue(frames.REPLY, number, response.SerializeToString(), None, tensors)
        except Exception as error:
            self._refuse(number, status_of(error))
        finally:
            self._serving.pop(number, None)
        self.flush()

    def _refuse(self, number: int, error: StatusError) -> None:
        self.frames.queue(frames.ERROR, number, int(error.code), error.message)


def listen(address: Address, arena: Arena, endpoint: Endpoint) -> None:
    """Serve the same-host path for as long as the process lives."""
    system.remove_local_socket(str(address.numeric))
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(system.local_socket_name(str(address.numeric)))
    listener.listen(socket.SOMAXCONN)
    listener.setblocking(False)
    loop = asyncio.get_running_loop()

    def accept() -> None:
        try:
            connection, _ = listener.accept()
        except OSError as error:
            # The caller keeps its place in the queue, which would wake the loop without end.
            print(f"{address} cannot accept a connection: {error.strerror}", file=sys.stderr)
            loop.remove_reader(listener.fileno())
            loop.call_later(_ACCEPT_AGAIN_SECONDS, loop.add_reader, listener.fileno(), accept)
            return
        if system.peer_is_same_user(connection):
            connection.setblocking(False)
            _Incoming(connection, arena, endpoint)
        else:
            connection.close()

    loop.add_reader(listener.fileno(), accept)
