"""Run one task in this process, from a TF_CONFIG."""

from __future__ import annotations

import asyncio
import json
import signal
from collections.abc import Sequence

import uvloop

from simcluster import system
from simcluster.errors import StatusError, UsageError
from simcluster.runtime.identity import Identity, cluster_def
from simcluster.runtime.task import TaskOptions
from simcluster.services.task import start_task
from simcluster.wire.config_pb2 import ServerDef

EXAMPLE = (
    '{"cluster": {"worker": ["127.0.0.1:2222"], "ps": ["127.0.0.1:2223"]}, '
    '"task": {"type": "ps", "index": 0}}'
)


def serve(tf_config: str, file_roots: Sequence[str]) -> None:
    """Serve until SIGINT or SIGTERM."""
    system.keep_freed_memory()
    system.allow_many_descriptors()
    uvloop.run(_serve(_server_def(tf_config), TaskOptions(file_roots=file_roots)))


async def _serve(server_def: ServerDef, options: TaskOptions) -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    me = start_task(server_def, options).identity.me
    print(f"{me.name} is serving at grpc://{me.address}", flush=True)
    await stopped.wait()
    system.remove_local_socket(str(me.address.numeric))


def _server_def(tf_config: str) -> ServerDef:
    try:
        if not tf_config.strip():
            raise ValueError("it is not set")
        document = json.loads(tf_config)
        if not isinstance(document, dict):
            raise ValueError("it is not a JSON object")
        spec = {job: _addresses(job, tasks) for job, tasks in document["cluster"].items()}
        task = document["task"]
        server_def = ServerDef(
            cluster=cluster_def(spec), job_name=task["type"], task_index=int(task.get("index", 0))
        )
        Identity(server_def)
    except (ValueError, KeyError, TypeError, AttributeError, StatusError) as error:
        reason = (
            f"it has no {error}"
            if isinstance(error, KeyError)
            else getattr(error, "message", error)
        )
        raise UsageError(f"bad TF_CONFIG: {reason}. A valid one is {EXAMPLE}") from None
    return server_def


def _addresses(job: str, tasks: object) -> dict[int, str]:
    if not isinstance(tasks, list | dict):
        raise ValueError(f"job {job} needs a list of addresses, not {tasks!r}")
    pairs = tasks.items() if isinstance(tasks, dict) else enumerate(tasks)
    return {int(index): address for index, address in pairs}
