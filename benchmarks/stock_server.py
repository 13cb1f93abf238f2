"""The program of a stock TensorFlow server, or of a process that forks such servers."""

import json
import os
import signal
import sys
from typing import Any

from benchmarks.stock import require_offline
from simcluster.system import die_with_parent


def serve(config: dict[str, Any]) -> None:
    import tensorflow as tf

    cluster, task = tf.train.ClusterSpec(config["cluster"]), config["task"]
    tf.distribute.Server(cluster, job_name=task["type"], task_index=task["index"]).join()


def fork_on_request() -> None:
    import tensorflow  # noqa: F401

    children, parent = {}, os.getpid()
    for line in sys.stdin:
        match json.loads(line):
            case ["start", address, config]:
                children[address] = os.fork()
                if not children[address]:
                    try:
                        die_with_parent(parent)
                        serve(config)
                    finally:
                        os._exit(1)
            case ["stop", addresses]:
                for address in addresses:
                    os.kill(children[address], signal.SIGKILL)
                for address in addresses:
                    os.waitpid(children.pop(address), 0)
                print("stopped", flush=True)


if __name__ == "__main__":
    require_offline()
    die_with_parent(int(sys.argv[1]))
    if sys.argv[2:]:
        serve(json.loads(sys.argv[2]))
    else:
        fork_on_request()
