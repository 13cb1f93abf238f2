"""Blocking calls to a task, from any thread."""

from __future__ import annotations

import contextlib
from typing import Any, Protocol

from simcluster.errors import DeadlineExceededError, from_code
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


class TaskChannel:
    """Takes the same-host path if the task offers it, and gRPC otherwise."""

    def __init__(self, address: Address, rpc: RPCOptions) -> None:
        self._rpc = rpc
        self._peer = Peer("the master", address)
        self._idle: list[frames.FrameSocket] = []
        self._grpc: Any = None

    def call(self, method: str, request: Any, tensors: Tensors, timeout: float | None) -> Message:
        while connection := self._connection():
            try:
                # The task may have died since the last call. Then nothing of this one arrives.
                with contextlib.suppress(BrokenPipeError):
                    _send(connection, method, request, tensors, timeout)
                    kind, _, first, second, results = self._receive(connection)
                    break
            except BaseException as error:
                connection.close()
                if isinstance(error, TimeoutError):
                    raise self._late(method, timeout) from None
                raise
            connection.close()
        else:
            return self._call_over_grpc(METHODS[method], request, tensors, timeout)
        results = [tensor.copy() for tensor in results]
        self._idle.append(connection)
        if kind == frames.ERROR:
            raise from_code(first, second)
        return METHODS[method].response.FromString(first), results

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        if self._grpc:
            self._grpc.close()

    def _connection(self) -> frames.FrameSocket | None:
        with contextlib.suppress(IndexError):
            return self._idle.pop()
        socket = frames.dial(self._peer.address)
        if socket is None:
            return None
        # The task may keep a feed after the connection closes, so no other may reuse its memory.
        return frames.FrameSocket(socket, Arena(tensors_are_immutable=False))

    def _receive(self, connection: frames.FrameSocket) -> frames.Frame:
        try:
            while not (received := connection.receive()):
                pass
        except ConnectionError:
            raise frames.unreachable(self._peer, "the connection closed") from None
        return received[0]

    def _late(self, method: str, timeout: float | None) -> DeadlineExceededError:
        return DeadlineExceededError(
            f"the master at {self._peer.address} did not answer {method} within {timeout:g} s"
        )

    def _call_over_grpc(
        self, method: Method, request: Any, tensors: Tensors, timeout: float | None
    ) -> Message:
        import grpc

        from simcluster.runtime.transport import remote

        options = (*remote.CHANNEL_OPTIONS, *remote.compression_options(self._rpc))
        channel = self._grpc = self._grpc or grpc.insecure_channel(str(self._peer.address), options)
        try:
            data = channel.unary_unary(method.path)(
                remote.encode_request(request, tensors), timeout
            )
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.UNAVAILABLE:
                # It would fail at once for a while, even after the task is back.
                self._grpc = None
            if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED and timeout:
                raise self._late(method.name, timeout) from None
            raise remote.status_of_call(error, self._peer) from None
        response, results = remote.decode_reply(method, data)
        return response, [tensor.copy() for tensor in results]


def _send(
    connection: frames.FrameSocket,
    method: str,
    request: Any,
    tensors: Tensors,
    timeout: float | None,
) -> None:
    if connection.socket.gettimeout() != timeout:
        connection.socket.settimeout(timeout)
    connection.queue(frames.CALL, 0, method, request.SerializeToString(), tensors)
    connection.flush()
