"""Serve a task's methods over gRPC. This only translates.

It drives grpcio's completion queue itself, the layer that `grpc.server` is built on. That server
passes each call between threads several times, which costs more than a small step does. Here one
thread takes requests off the queue, and the task's event loop answers them. A call that blocks
holds no thread, so any number can wait for one another.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from typing import Any

from grpc._cython import cygrpc

from simcluster import system
from simcluster.errors import (
    InvalidArgumentError,
    StatusError,
    UnavailableError,
    UnimplementedError,
)
from simcluster.kernels.registry import status_of
from simcluster.names import CLIENT, Address
from simcluster.runtime.transport.local import Endpoint
from simcluster.runtime.transport.remote import (
    ANSWERED,
    CALLER_HEADER,
    UNLIMITED_MESSAGES,
    compression_options,
)
from simcluster.wire.config_pb2 import RPCOptions
from simcluster.wire.methods import METHODS, deserialize, serialize

_BY_PATH = {method.path.encode(): method for method in METHODS.values()}
_MAX_DETAILS_BYTES = 2500
"""Escaped, they must fit in the 8 KiB of trailers that clients accept."""
_QUICK_CALL_SECONDS = 0.005
"""Listening for a cancellation costs a wake-up, which a call that ends this soon is spared."""
_NO_FLAGS = 0


class GrpcServer:
    """It serves for as long as the process lives."""

    def __init__(self, address: Address, endpoint: Endpoint, rpc: RPCOptions) -> None:
        self.endpoint = endpoint
        self.loop = asyncio.get_running_loop()
        options = (*UNLIMITED_MESSAGES, ("grpc.so_reuseport", int(system.shares_held_port())))
        self._queue = cygrpc.CompletionQueue()
        self._server = cygrpc.Server((*options, *compression_options(rpc)), False)
        self._server.register_completion_queue(self._queue)
        if not self._server.add_http2_port(str(address).encode()):
            raise UnavailableError(f"cannot listen on {address}; is it in use?")
        self._server.start()
        self._expect_call()
        threading.Thread(target=self._poll, name="grpc", daemon=True).start()

    def _poll(self) -> None:
        while True:
            event = self._queue.poll()
            on_event: Callable[[Any], None] = event.tag
            on_event(event)
            del event, on_event

    def _expect_call(self) -> None:
        self._server.request_call(self._queue, self._queue, self._on_call)

    def _on_call(self, event: Any) -> None:
        if event.success:
            _Call(self, event)
        self._expect_call()


class _Call:
    def __init__(self, server: GrpcServer, event: Any) -> None:
        self._server, self._event = server, event
        self._task: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        event.call.start_server_batch(
            (cygrpc.ReceiveMessageOperation(_NO_FLAGS),), self._on_request
        )

    def _on_request(self, event: Any) -> None:
        self._server.loop.call_soon_threadsafe(self._start, event.batch_operations[0].message())

    def _start(self, data: bytes | None) -> None:
        self._task = self._server.loop.create_task(self._answer(data))
        self._timer = self._server.loop.call_later(_QUICK_CALL_SECONDS, self._watch_caller)

    def _watch_caller(self) -> None:
        self._timer = None
        closing = (cygrpc.ReceiveCloseOnServerOperation(_NO_FLAGS),)
        self._event.call.start_server_batch(closing, self._on_close)

    def _on_close(self, event: Any) -> None:
        if event.batch_operations[0].cancelled():
            self._server.loop.call_soon_threadsafe(self._cancel)

    def _cancel(self) -> None:
        if self._task:
            self._task.cancel()

    async def _answer(self, data: bytes | None) -> None:
        try:
            self._finish(await self._reply_to(data), 0, b"")
        except Exception as error:
            self._refuse(status_of(error))
        finally:
            self._task = None

    def _refuse(self, error: StatusError) -> None:
        details = error.message.encode(errors="replace")[:_MAX_DETAILS_BYTES]
        self._finish(None, int(error.code), details.decode(errors="ignore").encode())

    async def _reply_to(self, data: bytes | None) -> bytes:
        path = self._event.call_details.method
        if path not in _BY_PATH:
            raise UnimplementedError(f"{path.decode(errors='replace')} is not implemented")
        if data is None:
            raise InvalidArgumentError("the call has no request")
        method = _BY_PATH[path]
        request, tensors = deserialize(method.request, data)
        caller = dict(self._event.invocation_metadata).get(CALLER_HEADER, CLIENT)
        try:
            reply = await self._server.endpoint.serve(method.name, caller, request, tensors)
            return serialize(*reply, getattr(request, "rendezvous_key", ""))
        except StatusError as error:
            if not getattr(request, "store_errors_in_response_body", False):
                raise
            text = error.message.encode(errors="replace")
            return serialize(method.response(status_code=error.code, status_error_message=text), ())

    def _finish(self, response: bytes | None, code: int, details: bytes) -> None:
        trailers = (ANSWERED,) if code else None
        operations = [
            cygrpc.SendInitialMetadataOperation(None, _NO_FLAGS),
            cygrpc.SendStatusFromServerOperation(trailers, code, details, _NO_FLAGS),
        ]
        if self._timer:
            self._timer.cancel()
            self._timer = None
            operations.append(cygrpc.ReceiveCloseOnServerOperation(_NO_FLAGS))
        if response is not None:
            operations.append(cygrpc.SendMessageOperation(response, _NO_FLAGS))
        self._event.call.start_server_batch(operations, self._on_sent)

    def _on_sent(self, event: Any) -> None:
        """Being the tag of the last batch keeps the call alive until that is sent."""
