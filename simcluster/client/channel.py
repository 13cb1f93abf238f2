"""Blocking calls to a task, from any thread."""

from __future__ import annotations

import contextlib
import os
import socket
import weakref
from typing import Any, Protocol

from simcluster.errors import CancelledError, Code, DeadlineExceededError, UnavailableError
from simcluster.names import Address, Peer
from simcluster.runtime.transport import frames
from simcluster.runtime.transport.arena import Arena
from simcluster.wire.config_pb2 import ConfigProto, RPCOptions
from simcluster.wire.methods import METHODS, Message, Method, Tensors


class Channel(Protocol):
    def call(self, method: str, request: Any, tensors: Tensors, timeout: float | None) -> Message:
        """The tensors that come back are the caller's own."""

    def close(self) -> None: ...


def open_channel(target: str, config: ConfigProto) -> Channel:
    if target in ("", "local"):
        from simcluster.client.in_process import InProcessChannel

        return InProcessChannel(config)
    return TaskChannel(Address.parse(target), config.rpc_options)


def unanswered(master: str, method: str, timeout: float | None) -> DeadlineExceededError:
    return DeadlineExceededError(f"{master} did not answer {method} within {timeout:g} s")


class TaskChannel:
    """Takes the same-host path if the task offers it, and gRPC otherwise."""

    def __init__(self, address: Address, rpc: RPCOptions) -> None:
        self._peer, self._rpc = Peer("the master", address), rpc
        self._idle: list[frames.FrameSocket] = []
        self._busy: set[frames.FrameSocket] = set()
        self._grpc: Any = None
        self._grpc_in_use: weakref.WeakSet[Any] = weakref.WeakSet()
        self._is_closed = False
        _channels.add(self)

    def call(self, method: str, request: Any, tensors: Tensors, timeout: float | None) -> Message:
        try:
            while connection := self._connection():
                # The task may have died since the last call. Then nothing of this one arrives.
                with contextlib.suppress(BrokenPipeError):
                    return self._call_on(connection, METHODS[method], request, tensors, timeout)
            return self._call_over_grpc(METHODS[method], request, tensors, timeout)
        except TimeoutError:
            raise unanswered(f"the master at {self._peer.address}", method, timeout) from None
        except (UnavailableError, CancelledError):
            self._check_open()
            raise

    def close(self) -> None:
        """Calls in other threads end with CANCELLED."""
        self._is_closed = True
        for connection in list(self._busy):
            with contextlib.suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()
        for channel in list(self._grpc_in_use):
            channel.close()

    def leave_to_parent(self) -> None:
        """After a fork. On a shared connection each process would read the other's replies."""
        inherited, self._idle, self._busy = [*self._idle, *self._busy], [], set()
        for connection in inherited:
            connection.close()

    def _check_open(self) -> None:
        if self._is_closed:
            raise CancelledError("Session has been closed.") from None

    def _connection(self) -> frames.FrameSocket | None:
        self._check_open()
        with contextlib.suppress(IndexError):
            return self._idle.pop()
        connection = frames.dial(self._peer.address)
        if connection is None:
            return None
        # The task may keep a feed after the connection closes, so no other may reuse its memory.
        return frames.FrameSocket(connection, Arena(tensors_are_immutable=False))

    def _call_on(
        self,
        connection: frames.FrameSocket,
        method: Method,
        request: Any,
        tensors: Tensors,
        timeout: float | None,
    ) -> Message:
        self._busy.add(connection)
        try:
            self._check_open()
            if connection.socket.gettimeout() != timeout:
                connection.socket.settimeout(timeout)
            connection.queue(frames.CALL, 0, method.name, request.SerializeToString(), tensors)
            connection.flush()
            while not (received := connection.receive()):
                pass
            kind, _, first, second, lent = received[0]
            results = [tensor.copy() for tensor in lent]
            # Closing ends the loans, so the task may have written over what was being copied.
            self._check_open()
        except BaseException as error:
            connection.close()
            if isinstance(error, ConnectionResetError):
                raise frames.unreachable(self._peer, "the connection closed") from None
            raise
        finally:
            self._busy.discard(connection)
        self._idle.append(connection)
        if self._is_closed:
            self.close()
        if kind != frames.REPLY:
            raise frames.failure(kind, first, second)
        return method.response.FromString(first), results

    def _call_over_grpc(
        self, method: Method, request: Any, tensors: Tensors, timeout: float | None
    ) -> Message:
        import grpc

        from simcluster.runtime.transport import remote

        options = (*remote.CHANNEL_OPTIONS, *remote.compression_options(self._rpc))
        channel = self._grpc = self._grpc or grpc.insecure_channel(str(self._peer.address), options)
        self._grpc_in_use.add(channel)
        self._check_open()
        try:
            data = channel.unary_unary(method.path)(
                remote.encode_request(request, tensors), timeout
            )
        except grpc.RpcError as error:
            if remote.failed_on_the_way(error, Code.UNAVAILABLE):
                # It would fail at once for a while, even after the task is back.
                self._grpc = None
            if timeout and remote.failed_on_the_way(error, Code.DEADLINE_EXCEEDED):
                raise TimeoutError from None
            raise remote.status_of_call(error, self._peer) from None
        response, results = remote.decode_reply(method, data)
        return response, [tensor.copy() for tensor in results]


_channels: weakref.WeakSet[TaskChannel] = weakref.WeakSet()


def _after_fork() -> None:
    for channel in _channels:
        channel.leave_to_parent()


os.register_at_fork(after_in_child=_after_fork)
