"""Private pipes between a cluster's owner and the processes that it starts.

They are socket pairs, so they have no address. Only here do pickles and fault control travel.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import selectors
import socket
import struct
import threading
from collections.abc import Iterable
from typing import Any

_LENGTH = struct.Struct("Q")


class Pipe:
    """Any thread may send, and one may receive.

    multiprocess's connections hand a descriptor over through a new socket object, which under a
    default timeout makes the pipe non-blocking, and on macOS they read a reply in the sender.
    """

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._socket.set_inheritable(False)
        self._sending = threading.Lock()

    @staticmethod
    def pair() -> tuple[Pipe, Pipe]:
        near, far = socket.socketpair()
        return Pipe(near.detach()), Pipe(far.detach())

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, *message: Any, pipe: Pipe | None = None) -> bool:
        """Return False if the other side is gone. A `pipe` is handed over and closed here."""
        data = pickle.dumps(message)
        data = _LENGTH.pack(len(data)) + data
        try:
            with self._sending:
                sent = socket.send_fds(self._socket, [data], [pipe.fileno()]) if pipe else 0
                if sent < len(data):
                    self._socket.sendall(memoryview(data)[sent:])
        except OSError:
            return False
        finally:
            if pipe:
                pipe.close()
        return True

    def receive(self) -> tuple[Any, ...] | None:
        """None at the end. A pipe that was handed over is the message's last item."""
        try:
            start, descriptors, _, _ = socket.recv_fds(self._socket, 1, 1)
            (length,) = _LENGTH.unpack(start + self._read(_LENGTH.size - len(start)))
            return (*pickle.loads(self._read(length)), *map(Pipe, descriptors))
        except (EOFError, OSError):
            return None

    def finish_sending(self) -> None:
        """The other side sees the end, and a send that is blocked here returns."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def disown(self) -> None:
        """In a fork, where another thread may have held the lock: let go of this end."""
        self._sending = threading.Lock()
        if (descriptor := self._socket.detach()) >= 0:
            os.close(descriptor)

    def close(self) -> None:
        with self._sending:
            self._socket.close()

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        missing = memoryview(data)
        while missing:
            if not (count := self._socket.recv_into(missing)):
                raise EOFError
            missing = missing[count:]
        return data


def readable(pipes: Iterable[Any], timeout: float | None = None) -> list[Any]:
    with selectors.PollSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(timeout)]
