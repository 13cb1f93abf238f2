"""Frames on a Unix socket between two processes of one user on one host.

A frame is a length and a marshalled tuple: its kind, three fields and its tensors. Small tensors
are in the frame. Large ones are lent through shared memory, whose descriptor goes along once.
"""

from __future__ import annotations

import array
import collections
import functools
import marshal
import mmap
import os
import socket
import struct
from typing import Any

import numpy as np

from simcluster import system
from simcluster.errors import UnavailableError, UnimplementedError
from simcluster.names import Address, Peer, long_name
from simcluster.runtime.transport.arena import Arena, borrow
from simcluster.wire.dtypes import DType
from simcluster.wire.methods import Tensors

HELLO, CALL, REPLY, ERROR, CANCEL, TENSOR, _CHUNK = range(7)
"""The fields are (task), (call, method, request), (call, response), (call, code, message), (call),
(step, session, key) and (number)."""

SHARED_FROM_BYTES = 32 << 10

Frame = tuple[int, Any, Any, Any, list[Any]]

_LENGTH = struct.Struct("<Q")
_READ_SIZE = 64 << 10
_DESCRIPTORS_PER_WRITE = 16
_ANCILLARY_SIZE = socket.CMSG_SPACE(4 * _DESCRIPTORS_PER_WRITE)
_dtype_of = functools.cache(lambda number: DType(number).numpy)
_number_of = functools.cache(lambda dtype: DType.of(dtype).value)
_STRING = DType.string.value


def dial(address: Address) -> socket.socket | None:
    """Connect to the task at that address if it is one of ours, on this host, and running."""
    connection = socket.socket(socket.AF_UNIX)
    connection.setblocking(False)
    try:
        connection.connect(system.local_socket_name(str(address.numeric)))
        if system.peer_is_same_user(connection):
            return connection
    except (ConnectionError, FileNotFoundError, BlockingIOError):
        pass
    connection.close()
    return None


def unreachable(peer: Peer, reason: str) -> UnavailableError:
    message = f"{peer.name} at {peer.address} cannot be reached: {reason}"
    if ":" in peer.name:
        # TensorFlow's client tells which task failed by this line.
        message += f"\nGRPC error information from remote target {long_name(peer.name)}"
    return UnavailableError(message)


class FrameSocket:
    """Works on a blocking socket and on one that is not."""

    def __init__(self, connection: socket.socket, arena: Arena) -> None:
        self.socket = connection
        self.closed = False
        self.unsent = bytearray()
        self._arena = arena
        self._unsent_descriptors: list[int] = []
        self._announced: set[int] = set()
        self._unread = bytearray()
        self._descriptors: collections.deque[int] = collections.deque()
        self._chunks: dict[int, mmap.mmap] = {}

    def queue(self, kind: int, a: Any, b: Any = None, c: Any = None, tensors: Tensors = ()) -> None:
        data = marshal.dumps((kind, a, b, c, [self._pack(tensor) for tensor in tensors]))
        self.unsent += _LENGTH.pack(len(data))
        self.unsent += data

    def flush(self) -> None:
        """Raises BlockingIOError if something is left."""
        while self.unsent:
            if self._unsent_descriptors:
                batch = self._unsent_descriptors[:_DESCRIPTORS_PER_WRITE]
                # One byte carries them, so that all arrive before the frames that mention them.
                sent = socket.send_fds(self.socket, [self.unsent[:1]], batch)
                del self._unsent_descriptors[: len(batch)]
            else:
                sent = self.socket.send(self.unsent)
            del self.unsent[:sent]

    def receive(self) -> list[Frame]:
        """Read once, and return the frames that are complete. Raises ConnectionError at the end."""
        data, ancillary, _, _ = self.socket.recvmsg(_READ_SIZE, _ANCILLARY_SIZE)
        if not data:
            raise ConnectionResetError
        for _, _, payload in ancillary:
            self._descriptors.extend(array.array("i", payload))
        unread = self._unread
        unread += data
        frames = []
        while len(unread) >= 8 and len(unread) >= (end := 8 + _LENGTH.unpack_from(unread)[0]):
            kind, a, b, c, packed = marshal.loads(unread[8:end])
            del unread[:end]
            if kind == _CHUNK:
                with open(self._descriptors.popleft(), "r+b") as file:
                    self._chunks[a] = mmap.mmap(file.fileno(), 0)
            else:
                frames.append((kind, a, b, c, [self._unpack(*tensor) for tensor in packed]))
        return frames

    def close(self) -> None:
        self.closed = True
        self.socket.close()
        self.unsent.clear()
        self._chunks.clear()
        while self._descriptors:
            os.close(self._descriptors.pop())

    def _pack(self, tensor: Any) -> tuple[Any, ...]:
        if not hasattr(tensor, "dtype"):
            raise UnimplementedError(f"a {type(tensor).__name__} cannot leave its task")
        number = _number_of(tensor.dtype)
        if number == _STRING:
            return number, tensor.shape, tensor.ravel().tolist()
        if tensor.nbytes < SHARED_FROM_BYTES:
            return number, tensor.shape, tensor.tobytes()
        block, flag = self._arena.lend(tensor, self)
        if block.chunk.number not in self._announced:
            self._announced.add(block.chunk.number)
            self._unsent_descriptors.append(block.chunk.descriptor)
            self.queue(_CHUNK, block.chunk.number)
        return number, tensor.shape, (block.chunk.number, block.offset, flag)

    def _unpack(self, number: int, shape: tuple[int, ...], content: Any) -> Any:
        if type(content) is bytes:
            return np.ndarray(shape, _dtype_of(number), content)
        if number == _STRING:
            return np.array(content, object).reshape(shape)
        chunk, offset, flag = content
        return borrow(self._chunks[chunk], offset, flag, _dtype_of(number), shape)
