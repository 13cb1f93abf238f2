"""`breakpoint()` in a task: pdb runs there, and talks to the owner's terminal through a pipe."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from simcluster.testbed.pipes import Pipe

Terminal = Callable[[], contextlib.AbstractContextManager[object]]
"""While it is entered, standard input and output are the user's."""

in_use = threading.Event()
"""Set while a person is at the prompt, which is no hang."""

_calls = threading.local()
_one_prompt = threading.Lock()


def relay(pipe: Pipe, terminal: Terminal) -> None:
    """In the owner: serve one prompt of a task's debugger, and those that follow at once."""
    with _one_prompt, terminal():
        in_use.set()
        try:
            pipe.send("attached")
            while (message := pipe.receive()) and message != ("detach",):
                if message == ("read",):
                    pipe.send(_read_line())
                else:
                    print(message[1], end="", flush=True)
        finally:
            in_use.clear()


def _read_line() -> str:
    try:
        return sys.stdin.readline()
    except OSError:
        # There is no terminal, as under xdist. The end of input makes pdb quit.
        return ""


@contextlib.contextmanager
def breakpoints_go_to(pipe: Pipe, task: str) -> Iterator[None]:
    """In a task, around a call."""
    sys.breakpointhook = _break
    console = _calls.console = _Console(pipe, task)
    try:
        yield
    finally:
        if console.debugger:
            sys.settrace(None)
        console.release()
        del _calls.console


def _break(*args: Any, **kwargs: Any) -> None:
    if os.environ.get("PYTHONBREAKPOINT") == "0":
        return
    if not hasattr(_calls, "console"):
        raise RuntimeError("breakpoint() works only in the thread that cluster.run calls")
    _calls.console.open_debugger().set_trace(sys._getframe(1))


class _Console(io.TextIOBase):
    def __init__(self, pipe: Pipe, task: str) -> None:
        self._pipe, self._task = pipe, task
        self._is_attached = False
        self.debugger: Any = None

    def open_debugger(self) -> Any:
        import pdb

        console = self

        class Debugger(pdb.Pdb):
            def set_continue(self) -> None:
                super().set_continue()
                # Another task may be waiting for the terminal, and this one for that task.
                console.release()

        if not self.debugger:
            self.debugger = Debugger(stdin=self, stdout=self, nosigint=True)  # type: ignore[arg-type]
            self.debugger.prompt = f"(Pdb {self._task}) "
            self.debugger.use_rawinput = False
        return self.debugger

    def write(self, text: str) -> int:
        self._attach()
        self._pipe.send("write", text)
        return len(text)

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        self._attach()
        self._pipe.send("read")
        return (self._pipe.receive() or ("",))[0]

    def release(self) -> None:
        if self._is_attached:
            self._is_attached = False
            self._pipe.send("detach")

    def _attach(self) -> None:
        if not self._is_attached:
            self._is_attached = True
            self._pipe.send("debug")
            self._pipe.receive()
