"""The process that tasks are forked from, and that ends them when their owner is gone.

It has imported all that a task needs, and has never started a thread or used gRPC. It is not
multiprocess's own fork server, which re-runs the user's main module in each child, leaves a socket
file, and cannot end a stopped child after its owner is killed.
"""

from __future__ import annotations

import gc
import importlib
import os
import shutil
import signal
import socket
from typing import Any

import multiprocess

from simcluster import system
from simcluster.testbed import inside
from simcluster.testbed.launch import Launch, Surroundings
from simcluster.testbed.pipes import Pipe, readable
from simcluster.testbed.rehearsal import rehearse

_SURVIVED = (signal.SIGTERM, signal.SIGHUP)
"""Whatever sends these to the server sends them to its owner too, and then there is cleaning up."""


class _ForkServer:
    def __init__(self, owner: Pipe) -> None:
        self._owner = owner
        self._surroundings = Surroundings.current()
        self._children: dict[int, Any] = {}
        self._addresses: dict[int, str] = {}
        self._signals, self._wakeup = socket.socketpair()
        self._wakeup.setblocking(False)
        signal.set_wakeup_fd(self._wakeup.fileno(), warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *_SURVIVED):
            signal.signal(number, lambda *_: None)
        system.adopt_orphans()

    def serve(self) -> None:
        while True:
            ready = readable([self._owner, self._signals])
            if self._signals in ready:
                self._signals.recv(4096)
                self._reap()
            if self._owner in ready:
                if (message := self._owner.receive()) is None:
                    return
                getattr(self, message[0])(*message[1:])

    def launch(self, token: int, launch: Launch, control: Pipe) -> None:
        child = multiprocess.get_context("fork").Process(
            target=self._become_task, args=(launch, control, os.getpid()), name=launch.name
        )
        try:
            child.start()
        except OSError as error:
            self._owner.send("refused", token, str(error))
        else:
            self._children[token], self._addresses[token] = child, launch.address
            self._owner.send("launched", token, child.pid)
        control.close()

    def signal(self, token: int, number: int) -> None:
        # Only a parent knows that the id still belongs to the process that it started.
        if (child := self._children.get(token)) and child.exitcode is None:
            _signal_family(child.pid, number)
            if number == signal.SIGSTOP:
                system.wait_until_stopped(child.pid)
        self._owner.send("signalled", token, None)

    def preload(self, modules: list[str]) -> None:
        for name in modules:
            importlib.import_module(name)
        gc.freeze()

    def end_all(self) -> None:
        for child in self._children.values():
            if child.exitcode is None:
                _signal_family(child.pid, signal.SIGKILL)
        for child in self._children.values():
            child.join()
        self._reap()

    def _reap(self) -> None:
        ended = [token for token, child in self._children.items() if child.exitcode is not None]
        for token in ended:
            system.kill_group(self._children[token].pid)
            system.remove_local_socket(self._addresses.pop(token))
        self._end_orphans()
        for token in ended:
            self._owner.send("exited", token, self._children[token].exitcode)
            self._children.pop(token).close()

    def _end_orphans(self) -> None:
        """A task adopts the orphans below it, so those that reach us have lost their task."""
        tasks = {child.pid for child in self._children.values()}
        while orphans := system.children() - tasks:
            for pid in orphans:
                try:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
                except PermissionError:
                    tasks.add(pid)

    def _become_task(self, launch: Launch, control: Pipe, parent: int) -> None:
        system.die_with_parent(parent)
        system.adopt_orphans()
        os.setpgid(0, 0)
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, *_SURVIVED):
            signal.signal(number, signal.SIG_DFL)
        for end in (self._owner, self._signals, self._wakeup):
            end.close()
        for sibling in self._children.values():
            os.close(sibling.sentinel)
        inside.main(launch, control, self._surroundings)


def _signal_family(pid: int, number: int) -> None:
    """The task, and the processes that it has started."""
    try:
        os.killpg(pid, number)
    except (ProcessLookupError, PermissionError):
        os.kill(pid, number)


def main(descriptor: int, directory: str) -> None:
    # The owner's directory of the moment may be removed while we live.
    os.chdir("/")
    system.keep_freed_memory()
    server = _ForkServer(Pipe(descriptor))
    try:
        rehearse()
        server.preload(["numpy.random"])
        gc.enable()
        server.serve()
    finally:
        server.end_all()
        shutil.rmtree(directory, ignore_errors=True)
    os._exit(0)
