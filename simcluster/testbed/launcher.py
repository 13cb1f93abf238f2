"""Start and signal tasks through a fork server. One serves all the clusters of a process."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from simcluster import system
from simcluster.errors import ClusterError
from simcluster.testbed.pipes import Pipe

if TYPE_CHECKING:
    from simcluster.testbed.launch import Launch

DEADLINE_SECONDS = 60.0
"""For a process to start, stop or exit. It is far more than a loaded machine needs."""

_BOOTSTRAP = """# simcluster fork server
import gc, json, sys
gc.disable()
sys.path[:] = json.loads(sys.argv[1])
from simcluster.testbed.forkserver import main
main(int(sys.argv[2]), sys.argv[3])
"""
# Tasks share the host's cores, so each does its arithmetic on one.
_ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Process:
    def __init__(self, server: Pipe, token: int, on_exit: Callable[[Process], None]) -> None:
        self.pid = 0
        self.status: int | None = None
        self.problem = ""
        self.launched, self.exited = threading.Event(), threading.Event()
        self._server, self._token, self._on_exit = server, token, on_exit
        self._signalled: queue.SimpleQueue[None] = queue.SimpleQueue()

    def kill(self) -> None:
        self._server.send("signal", self._token, signal.SIGKILL)

    def signal(self, number: int) -> None:
        """Return once it is delivered; for SIGSTOP, once the process has stopped."""
        if not self.exited.is_set() and self._server.send("signal", self._token, number):
            with contextlib.suppress(queue.Empty):
                self._signalled.get(timeout=DEADLINE_SECONDS)

    def hear(self, news: str, detail: int | str | None) -> None:
        if news == "launched":
            assert isinstance(detail, int)
            self.pid = detail
        elif news != "signalled":
            self.status = detail if isinstance(detail, int) else -signal.SIGKILL
            self.problem = detail if isinstance(detail, str) else ""
            self._on_exit(self)
            self.exited.set()
        if news != "launched":
            self._signalled.put(None)
        self.launched.set()


class Launcher:
    def __init__(self) -> None:
        system.allow_many_descriptors()
        self.directory = Path(tempfile.mkdtemp(prefix="simcluster-"))
        self.is_running = True
        self._pipe, far = Pipe.pair()
        path = json.dumps([os.path.abspath(entry) for entry in sys.path])
        arguments = [path, str(far.fileno()), str(self.directory)]
        with contextlib.closing(far), open(self.directory / "forkserver.log", "wb") as log:
            self._server = subprocess.Popen(
                # Unbuffered, in C too: tasks are killed with no chance to flush.
                [sys.executable, "-P", "-u", "-c", _BOOTSTRAP, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[far.fileno()],
                env=os.environ | _ONE_THREAD,
                # It must outlive a signal to the owner's group, to clean up.
                start_new_session=True,
            )
        self._tokens = itertools.count()
        self._processes: dict[int, Process] = {}
        self._preloaded: set[str] = set()
        self._listener = threading.Thread(target=self._listen, name="simcluster", daemon=True)
        self._listener.start()

    @property
    def pid(self) -> int:
        return self._server.pid

    def launch(self, launch: Launch, control: Pipe, on_exit: Callable[[Process], None]) -> Process:
        token = next(self._tokens)
        process = self._processes[token] = Process(self._pipe, token, on_exit)
        if not self._pipe.send("launch", token, launch, pipe=control) or not self.is_running:
            self._listener.join(DEADLINE_SECONDS)
            raise ClusterError(self._obituary())
        return process

    def preload(self, *modules: str) -> None:
        """Have the tasks that start from now on begin with these modules imported."""
        if missing := set(modules) - self._preloaded:
            self._preloaded |= missing
            self._pipe.send("preload", sorted(missing))

    def close(self) -> None:
        self._pipe.finish_sending()
        self._listener.join(DEADLINE_SECONDS)
        shutil.rmtree(self.directory, ignore_errors=True)

    def disown(self) -> None:
        """In a fork of the owner: let go, so that the server notices when the owner is gone."""
        self.is_running = False
        self._pipe.disown()
        # It is not this process's child. Finding that out spares a warning that it still runs.
        self._server.poll()

    def _listen(self) -> None:
        while message := self._pipe.receive():
            self._pass_on(*message)
        self.is_running = False
        self._pipe.close()
        has_cleaned_up = self._server.wait() == 0
        while self._processes:
            process = self._processes.popitem()[1]
            if process.pid and not has_cleaned_up:
                system.kill_group(process.pid)
            process.hear("lost", self._obituary())

    def _pass_on(self, news: str, token: int, detail: int | str | None) -> None:
        is_last = news in ("exited", "refused")
        if process := self._processes.pop(token) if is_last else self._processes.get(token):
            process.hear(news, detail)

    def _obituary(self) -> str:
        log = self.directory / "forkserver.log"
        output = log.read_text(errors="replace") if log.exists() else ""
        return f"the fork server exited with status {self._server.returncode}\n{output}".strip()


_launchers: list[Launcher] = []
_starting = threading.Lock()


def launcher() -> Launcher:
    with _starting:
        if not _launchers or not _launchers[-1].is_running:
            _launchers.append(Launcher())
        return _launchers[-1]


@atexit.register
def _close_all() -> None:
    while _launchers:
        _launchers.pop().close()


def _disown_all() -> None:
    while _launchers:
        _launchers.pop().disown()


os.register_at_fork(after_in_child=_disown_all)
