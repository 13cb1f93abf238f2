"""A task's way to every task, itself included."""

from __future__ import annotations

import asyncio
from typing import Any

from simcluster.errors import StatusError
from simcluster.names import Address, Peer
from simcluster.runtime.transport import frames
from simcluster.runtime.transport.arena import Arena
from simcluster.runtime.transport.local import Endpoint, Outgoing
from simcluster.runtime.transport.remote import Channels
from simcluster.wire.config_pb2 import RPCOptions
from simcluster.wire.methods import METHODS, Message, Tensors


class Peers:
    def __init__(self, me: Peer, endpoint: Endpoint, options: RPCOptions, same_host: bool) -> None:
        self.me = me
        self.arena = Arena(tensors_are_immutable=True)
        self._endpoint, self._options, self._same_host = endpoint, options, same_host
        self._connections: dict[Address, Outgoing] = {}
        self._channels: dict[Address, Channels] = {}
        self._unflushed: set[Outgoing] = set()

    def call(
        self, peer: Peer, method: str, request: Any, tensors: Tensors = ()
    ) -> asyncio.Future[Message]:
        """Every failure comes through the future, so that one call cannot stop a batch."""
        if peer == self.me:
            return asyncio.ensure_future(self._endpoint.serve(method, peer.name, request, tensors))
        try:
            if connection := self._connect(peer):
                return connection.call(METHODS[method], request, tensors)
        except StatusError as error:
            return asyncio.ensure_future(_raise(error))
        if peer.address not in self._channels:
            self._channels[peer.address] = Channels(self.me.name, peer, self._options)
        channels = self._channels[peer.address]
        return asyncio.ensure_future(channels.call(METHODS[method], request, tensors))

    def is_on_same_host(self, peer: Peer) -> bool:
        return self._same_host and (peer == self.me or self._connect(peer) is not None)

    def push(self, peer: Peer, step_id: int, session: str, key: str, tensor: Any) -> Outgoing:
        """Tensors wait for `flush`, so that a burst of them costs one write."""
        connection = self._connect(peer)
        if connection is None:
            raise frames.unreachable(peer, "the connection was refused")
        tensors = () if tensor is None else (tensor,)
        connection.frames.queue(frames.TENSOR, step_id, session, key, tensors)
        self._unflushed.add(connection)
        return connection

    def flush(self) -> None:
        while self._unflushed:
            self._unflushed.pop().flush()

    def _connect(self, peer: Peer) -> Outgoing | None:
        connection = self._connections.get(peer.address)
        if connection is not None and not connection.frames.closed:
            return connection
        if not self._same_host or (socket := frames.dial(peer.address)) is None:
            return None
        connection = self._connections[peer.address] = Outgoing(
            socket, self.arena, self.me.name, peer
        )
        return connection


async def _raise(error: StatusError) -> Message:
    raise error
