"""Frames on a Unix socket between two processes of one user on one host.

A frame is a length and a marshalled tuple: its kind, three fields and its tensors. Small tensors
are in the frame. Large ones are lent through shared memory, whose descriptor goes along once.
"""

from __future__ import annotations

import array
import collections
import errno
import functools
import marshal
import mmap
import os
import socket
import struct
from typing import Any

import numpy as np

from simcluster import system
from simcluster.errors import Code, StatusError, UnavailableError, UnimplementedError, from_code
from simcluster.names import Address, Peer, long_name
from simcluster.runtime.transport.arena import Arena, Borrower, borrow, exhausted
from simcluster.wire.dtypes import DType
from simcluster.wire.methods import Tensors

HELLO, CALL, REPLY, ERROR, CANCEL, TENSOR, _CHUNK, _UNMAPPED, UNREADABLE = range(9)
"""The fields are (task), (call, method, request), (call, response), (call, code, message), (call),
(step, session, key), (number) and (number). The last is never sent. It is received in place of a
frame whose tensors could not be mapped, with (that frame's first field, its kind, the reason)."""

SHARED_FROM_BYTES = 32 << 10

Frame = tuple[int, Any, Any, Any, list[Any]]

_LENGTH = struct.Struct("<Q")
_READ_SIZE = 64 << 10
_ANCILLARY_SIZE = socket.CMSG_SPACE(4)
_DESCRIPTOR_LOST = int(socket.MSG_CTRUNC)
_dtype_of = functools.cache(lambda number: DType(number).numpy)
_number_of = functools.cache(lambda dtype: DType.of(dtype).value)
_STRING = DType.string.value


def dial(address: Address) -> socket.socket | None:
    """Connect to the task at that address if it is one of ours, on this host, and running."""
    try:
        connection = socket.socket(socket.AF_UNIX)
    except OSError as error:
        raise exhausted(f"connect to {address}", error) from None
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


def failure(kind: int, second: int, message: str) -> StatusError:
    """The error of an ERROR or an UNREADABLE frame."""
    return from_code(second if kind == ERROR else Code.RESOURCE_EXHAUSTED, message)


class FrameSocket:
    """Works on a blocking socket and on one that is not."""

    def __init__(self, connection: socket.socket, arena: Arena) -> None:
        self.socket = connection
        self.closed = False
        self.unsent = bytearray()
        self.borrower = Borrower()
        self._arena = arena
        self._unsent_descriptors: list[int] = []
        self._announced: set[int] = set()
        self._unread = bytearray()
        self._descriptors: collections.deque[int | None] = collections.deque()
        self._chunks: dict[int, mmap.mmap] = {}
        self._why_unmapped = ""

    def queue(self, kind: int, a: Any, b: Any = None, c: Any = None, tensors: Tensors = ()) -> None:
        data = marshal.dumps((kind, a, b, c, [self._pack(tensor) for tensor in tensors]))
        self.unsent += _LENGTH.pack(len(data))
        self.unsent += data

    def flush(self) -> None:
        """Raises BlockingIOError if something is left."""
        while self.unsent:
            if self._unsent_descriptors:
                # One byte carries each, so that all arrive before the frames that mention them.
                sent = socket.send_fds(self.socket, [self.unsent[:1]], self._unsent_descriptors[:1])
                del self._unsent_descriptors[0]
            else:
                sent = self.socket.send(self.unsent)
            del self.unsent[:sent]

    def receive(self) -> list[Frame]:
        """Read once, and return the frames that are complete. Raises ConnectionError at the end."""
        data, ancillary, flags, _ = self.socket.recvmsg(_READ_SIZE, _ANCILLARY_SIZE)
        if not data:
            raise ConnectionResetError
        for _, _, payload in ancillary:
            self._descriptors.extend(array.array("i", payload))
        if flags & _DESCRIPTOR_LOST:
            self._descriptors.append(None)
        unread = self._unread
        unread += data
        frames = []
        while len(unread) >= 8 and len(unread) >= (end := 8 + _LENGTH.unpack_from(unread)[0]):
            kind, a, b, c, packed = marshal.loads(unread[8:end])
            del unread[:end]
            if kind == _CHUNK:
                self._map(a)
            elif kind == _UNMAPPED:
                self._announced.discard(a)
            else:
                try:
                    frames.append((kind, a, b, c, [self._unpack(*tensor) for tensor in packed]))
                except KeyError:
                    frames.append((UNREADABLE, a, kind, self._why_unmapped, []))
        return frames

    def close(self) -> None:
        self.closed = self.borrower.is_gone = True
        self.socket.close()
        self.unsent.clear()
        self._chunks.clear()
        while self._descriptors:
            if (descriptor := self._descriptors.pop()) is not None:
                os.close(descriptor)

    def _map(self, chunk: int) -> None:
        """If that fails the connection stays, since its end would end the loans that we hold."""
        try:
            if (descriptor := self._descriptors.popleft()) is None:
                raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
            with open(descriptor, "r+b") as file:
                self._chunks[chunk] = mmap.mmap(file.fileno(), 0)
        except OSError as error:
            self._why_unmapped = exhausted("map shared memory", error).message
            self.queue(_UNMAPPED, chunk)

    def _pack(self, tensor: Any) -> tuple[Any, ...]:
        if not hasattr(tensor, "dtype"):
            raise UnimplementedError(f"a {type(tensor).__name__} cannot leave its task")
        number = _number_of(tensor.dtype)
        if number == _STRING:
            return number, tensor.shape, tensor.ravel().tolist()
        if tensor.nbytes < SHARED_FROM_BYTES:
            return number, tensor.shape, tensor.tobytes()
        block, flag = self._arena.lend(tensor, self.borrower)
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
