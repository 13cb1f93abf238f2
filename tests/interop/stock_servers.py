"""Clusters of stock `tf.distribute.Server`s, alone or beside `simcluster serve` processes.

Run as a program, this module is the process that hosts the stock servers.
"""

import contextlib
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from simcluster import system

ROOT = Path(__file__).parents[2]
JOBS = {"chief": 1, "worker": 2, "ps": 2}

# The signal survives exec, and preexec_fn is not safe in a process with threads.
_TIED = (
    "import os, sys; from simcluster.system import die_with_parent; "
    "die_with_parent(int(sys.argv[1])); os.execv(sys.executable, [sys.executable, *sys.argv[2:]])"
)


@dataclass
class Servers:
    """Has the `spec` and the `target` of a `simcluster.Cluster`."""

    spec: dict[str, list[str]]

    @property
    def target(self):
        return f"grpc://{next(iter(self.spec.values()))[0]}"


class StockHost:
    """One process for all stock servers, since TensorFlow is slow to import."""

    def __init__(self, process):
        self._process = process

    @staticmethod
    @contextlib.contextmanager
    def running():
        with _python(["-m", __spec__.name], TF_CPP_MIN_LOG_LEVEL="2") as process:
            yield StockHost(process)

    @contextlib.contextmanager
    def cluster(self, jobs=JOBS, ours=()):
        """`jobs` has the size of each job. The tasks in `ours`, such as "ps:0", are not stock.

        A stock server cannot be stopped, so those stay until the host ends.
        """
        with contextlib.ExitStack() as stack:

            def address():
                holder = stack.enter_context(system.hold_port("127.0.0.1"))
                return f"127.0.0.1:{holder.getsockname()[1]}"

            spec = {job: [address() for _ in range(size)] for job, size in jobs.items()}
            starting = []
            for job, size in jobs.items():
                for index in range(size):
                    config = json.dumps({"cluster": spec, "task": {"type": job, "index": index}})
                    if f"{job}:{index}" in ours:
                        serve = _python(["-m", "simcluster", "serve"], TF_CONFIG=config)
                        starting.append(stack.enter_context(serve))
                    else:
                        print(config, file=self._process.stdin, flush=True)
                        starting.append(self._process)
            for process in starting:
                assert "is serving" in process.stdout.readline(), "a server did not start"
            yield Servers(spec)


@contextlib.contextmanager
def _python(arguments, **environment):
    with subprocess.Popen(
        [sys.executable, "-c", _TIED, str(os.getpid()), *arguments],
        cwd=ROOT,
        env=os.environ | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _host():
    from scripts.offline import is_offline

    if not is_offline():
        sys.exit("stock servers listen on every interface; start them under scripts/offline.py")
    # No one reads what TensorFlow prints, so it must not share the pipe.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    import tensorflow as tf

    servers = []
    for line in sys.stdin:
        config = json.loads(line)
        job, index = config["task"]["type"], config["task"]["index"]
        servers.append(tf.distribute.Server(config["cluster"], job, index, "grpc"))
        print(f"{job}:{index} is serving", file=replies, flush=True)
    os._exit(0)


if __name__ == "__main__":
    _host()
