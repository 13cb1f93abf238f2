"""Calls over gRPC: to other hosts and to stock servers."""

from __future__ import annotations

import asyncio
import itertools
from typing import Any

import grpc

from simcluster.errors import Code, StatusError, from_code
from simcluster.names import Peer
from simcluster.runtime.transport.frames import unreachable
from simcluster.wire.config_pb2 import RPCOptions
from simcluster.wire.methods import Message, Method, Tensors, deserialize, serialize

CALLER_HEADER = "simcluster-caller"
ANSWERED = ("simcluster-answered", "1")
"""A trailer: the error is the task's answer, and says nothing about the way to the task."""

UNLIMITED_MESSAGES = (("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1))
CHANNEL_OPTIONS = (
    *UNLIMITED_MESSAGES,
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    # A new channel must not inherit another's wait before reconnecting.
    ("grpc.use_local_subchannel_pool", 1),
)
_FAILED = grpc.ChannelConnectivity.TRANSIENT_FAILURE
_ALGORITHMS = {"deflate": grpc.Compression.Deflate, "gzip": grpc.Compression.Gzip}


def compression_options(options: RPCOptions) -> tuple[tuple[str, int], ...]:
    """For a channel or a server: how it compresses what it sends."""
    if not options.compression_algorithm:
        return ()
    algorithm = int(_ALGORITHMS[options.compression_algorithm])
    level = (("grpc.default_compression_level", options.compression_level),)
    return (
        ("grpc.default_compression_algorithm", algorithm),
        *level * bool(options.compression_level),
    )


def encode_request(request: Any, tensors: Tensors) -> bytes:
    if hasattr(request, "store_errors_in_response_body"):
        # Long messages do not fit in gRPC's trailers.
        request.store_errors_in_response_body = True
    return serialize(request, tensors)


def decode_reply(method: Method, data: bytes) -> Message:
    response, tensors = deserialize(method.response, data)
    if getattr(response, "status_code", 0):
        raise from_code(response.status_code, response.status_error_message)
    return response, tensors


def failed_on_the_way(error: Any, code: Code) -> bool:
    return error.code().value[0] == code and ANSWERED not in tuple(error.trailing_metadata() or ())


def status_of_call(error: Any, peer: Peer) -> StatusError:
    details = error.details() or ""
    if failed_on_the_way(error, Code.UNAVAILABLE):
        return unreachable(peer, details)
    return from_code(error.code().value[0], details)


class Channels:
    """The channels to one peer, which calls take in turn."""

    def __init__(self, caller: str, peer: Peer, options: RPCOptions) -> None:
        self._metadata = ((CALLER_HEADER, caller),)
        self._peer = peer
        self._options = (*CHANNEL_OPTIONS, *compression_options(options))
        self._turns = itertools.cycle(range(max(options.num_channels_per_target, 1)))
        self._channels: dict[int, Any] = {}

    async def call(self, method: Method, request: Any, tensors: Tensors) -> Message:
        turn = next(self._turns)
        # One that failed to connect would fail at once for a while, even after the peer is back.
        if turn not in self._channels or self._channels[turn].get_state() is _FAILED:
            address = str(self._peer.address)
            self._channels[turn] = grpc.aio.insecure_channel(address, self._options)
        channel = self._channels[turn]
        call = channel.unary_unary(method.path)(
            encode_request(request, tensors), metadata=self._metadata
        )
        try:
            return decode_reply(method, await call)
        except grpc.RpcError as error:
            raise status_of_call(error, self._peer) from None
        except asyncio.CancelledError:
            call.cancel()
            raise
