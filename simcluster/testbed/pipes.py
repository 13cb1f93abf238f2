"""Private pipes between a cluster's owner and the processes that it starts.

They are socket pairs, so they have no address. Only here do pickles and fault control travel.
"""

from __future__ import annotations

import os
import pickle
import socket
import threading
from typing import Any

from multiprocess import connection, reduction


class Pipe:
    """Any thread may send, and one may receive."""

    def __init__(self, descriptor: int) -> None:
        self._connection = connection.Connection(descriptor)
        self._sending = threading.Lock()

    @staticmethod
    def pair() -> tuple[Pipe, Pipe]:
        near, far = socket.socketpair()
        # A default timeout in this process would make them non-blocking.
        near.setblocking(True)
        far.setblocking(True)
        return Pipe(near.detach()), Pipe(far.detach())

    def fileno(self) -> int:
        return int(self._connection.fileno())

    def send(self, *message: Any, pipe: Pipe | None = None) -> bool:
        """Return False if the other side is gone. A `pipe` is handed over and closed here."""
        try:
            with self._sending:
                self._connection.send_bytes(pickle.dumps((message, pipe is not None)))
                if pipe is not None:
                    reduction.send_handle(self._connection, pipe.fileno(), None)
        except OSError:
            return False
        finally:
            if pipe is not None:
                pipe.close()
        return True

    def receive(self) -> tuple[Any, ...] | None:
        """None at the end. A pipe that was handed over is the message's last item."""
        try:
            message, has_pipe = pickle.loads(self._connection.recv_bytes())
            if has_pipe:
                descriptor = reduction.recv_handle(self._connection)
                os.set_inheritable(descriptor, False)
                return (*message, Pipe(descriptor))
        except (EOFError, OSError):
            return None
        return message

    def close(self) -> None:
        with self._sending:
            self._connection.close()


def readable(pipes: list[Any], timeout: float | None = None) -> list[Any]:
    return list(connection.wait(pipes, timeout))
