"""The target "local": a runtime of the session's own, on a thread of the caller's process."""

from __future__ import annotations

import asyncio
import concurrent.futures
import threading
from typing import Any

import numpy as np
import uvloop

from simcluster.client.channel import unanswered
from simcluster.errors import CancelledError
from simcluster.names import CLIENT
from simcluster.runtime.identity import cluster_def
from simcluster.runtime.task import TaskOptions, TaskRuntime
from simcluster.wire.config_pb2 import ConfigProto, ServerDef
from simcluster.wire.methods import Message, Tensors

_JOIN_SECONDS = 0.4


class InProcessChannel:
    def __init__(self, config: ConfigProto) -> None:
        # Nothing listens: the address only tells the one task that it is calling itself.
        cluster = cluster_def({"localhost": {0: "localhost:1"}})
        server_def = ServerDef(cluster=cluster, job_name="localhost")
        server_def.default_session_config.device_count.update(config.device_count)
        started: concurrent.futures.Future[TaskRuntime] = concurrent.futures.Future()
        self._thread = threading.Thread(
            target=lambda: uvloop.run(self._serve(server_def, started)), daemon=True
        )
        self._thread.start()
        self._runtime = started.result()

    def call(self, method: str, request: Any, tensors: Tensors, timeout: float | None) -> Message:
        # As across a socket, neither side sees the other change an array later.
        feeds = [tensor.copy() for tensor in tensors]
        future = asyncio.run_coroutine_threadsafe(self._answer(method, request, feeds), self._loop)
        try:
            response, results = future.result(timeout)
        except TimeoutError:
            raise unanswered("the local master", method, timeout) from None
        except concurrent.futures.CancelledError:
            raise CancelledError("Session has been closed.") from None
        finally:
            future.cancel()
        return response, [np.array(tensor) for tensor in results]

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closed.set)
        if threading.current_thread() is not self._thread:
            # A kernel cannot be interrupted. The thread then ends after it.
            self._thread.join(_JOIN_SECONDS)

    async def _answer(self, method: str, request: Any, tensors: Tensors) -> Message:
        # This runs in a copy of the caller's context, where numpy may be set to warn.
        with np.errstate(all="ignore"):
            return await self._runtime.serve(method, CLIENT, request, tensors)

    async def _serve(self, server_def: ServerDef, started: concurrent.futures.Future[Any]) -> None:
        self._loop, self._closed = asyncio.get_running_loop(), asyncio.Event()
        try:
            started.set_result(TaskRuntime(server_def, TaskOptions(same_host=False)))
        except Exception as error:
            started.set_exception(error)
            return
        await self._closed.wait()
