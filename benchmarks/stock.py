"""A chief, two workers and a ps that are stock TensorFlow servers."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import time
from typing import Any

from scripts.offline import is_offline
from simcluster.system import hold_port

NOT_OFFLINE = (
    "stock servers listen on every interface, so they start only where loopback is the only one: "
    "run this through scripts/offline.py, or pass --ours-only"
)
_HOST = "127.0.0.1"
_JOBS = {"chief": 1, "worker": 2, "ps": 1}
_START_SECONDS = 180


def require_offline() -> None:
    if not is_offline():
        raise RuntimeError(NOT_OFFLINE)


def _run_server_program(*arguments: str, **streams: Any) -> subprocess.Popen[str]:
    require_offline()
    command = [sys.executable, "-m", "benchmarks.stock_server", str(os.getpid()), *arguments]
    return subprocess.Popen(command, text=True, **streams)


class NewInterpreters:
    """Starts each server as users do, in a Python of its own."""

    def __init__(self) -> None:
        self._servers: dict[str, subprocess.Popen[str]] = {}

    def start(self, address: str, config: dict[str, Any]) -> None:
        self._servers[address] = _run_server_program(json.dumps(config), stdout=sys.stderr)

    def stop(self, addresses: list[str]) -> None:
        for address in addresses:
            self._servers[address].kill()
        for address in addresses:
            self._servers.pop(address).wait()

    def has_failed(self) -> bool:
        return any(server.poll() is not None for server in self._servers.values())


class Forks:
    """Forks each server from one process that has imported TensorFlow."""

    def __init__(self) -> None:
        self._parent = _run_server_program(stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def start(self, address: str, config: dict[str, Any]) -> None:
        self._send("start", address, config)

    def stop(self, addresses: list[str]) -> None:
        self._send("stop", addresses)
        self._parent.stdout.readline()

    def has_failed(self) -> bool:
        return self._parent.poll() is not None

    def close(self) -> None:
        self._parent.kill()
        self._parent.communicate()

    def _send(self, *message: Any) -> None:
        print(json.dumps(message), file=self._parent.stdin, flush=True)


class StockCluster:
    """The servers start in the background, so that the client's imports can overlap with theirs."""

    def __init__(self, launcher: NewInterpreters | Forks | None = None) -> None:
        self._launcher = launcher or NewInterpreters()
        self._ports: list[socket.socket] = []
        self.spec = {job: [self._new_address() for _ in range(n)] for job, n in _JOBS.items()}
        self.target = f"grpc://{self.spec['chief'][0]}"
        for job, count in _JOBS.items():
            for index in range(count):
                self._start(job, index)

    def close(self) -> None:
        self._launcher.stop([address for job in self.spec.values() for address in job])
        for port in self._ports:
            port.close()

    def wait_until_listening(self) -> None:
        """A client that called earlier would add gRPC's reconnection delay to stock's times."""
        deadline = time.monotonic() + _START_SECONDS
        for port in self._ports:
            while not _is_listening(port.getsockname()):
                if self._launcher.has_failed() or time.monotonic() > deadline:
                    raise RuntimeError("a stock server did not start")
                time.sleep(0.005)

    def restart(self, job: str, index: int) -> None:
        self._launcher.stop([self.spec[job][index]])
        self._start(job, index)

    def _new_address(self) -> str:
        self._ports.append(hold_port(_HOST))
        return f"{_HOST}:{self._ports[-1].getsockname()[1]}"

    def _start(self, job: str, index: int) -> None:
        config = {"cluster": self.spec, "task": {"type": job, "index": index}}
        self._launcher.start(self.spec[job][index], config)


def _is_listening(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
