"""What kernels see of their task."""

from __future__ import annotations

import asyncio
import functools
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from simcluster.kernels.context import Collective
from simcluster.kernels.variable import Variable
from simcluster.names import Peer
from simcluster.runtime import checkpoints
from simcluster.runtime.disk import Disk
from simcluster.runtime.resources import Resources
from simcluster.runtime.step import RUNNING, Steps
from simcluster.runtime.threads import COSTLY_OPS
from simcluster.wire.collective_pb2 import CollectiveRequest

_State = TypeVar("_State")


@dataclass
class SessionState:
    """What all the graphs of a session share in one task."""

    resources: Resources
    seed: str
    nodes: dict[str, Any]


@dataclass
class GraphContext:
    """The KernelContext of one registered graph."""

    session: SessionState
    steps: Steps
    disk: Disk
    device_of: Callable[[str], str]
    collective_leader: Callable[[], Peer]
    has_pools: bool
    xp = np

    def schedule(self, op: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
        if not (self.has_pools and op.startswith(COSTLY_OPS)):
            return kernel

        async def on_pool(*inputs: Any) -> Any:
            pool = RUNNING.get().pool
            return (
                await asyncio.wrap_future(pool.submit(kernel, *inputs)) if pool else kernel(*inputs)
            )

        return on_pool

    def variable(self, container: str, name: str) -> Variable:
        on_update = functools.partial(self.steps.record, "update")
        return self.resource(container, name, lambda: Variable(name, on_update))

    def resource(self, container: str, name: str, create: Callable[[], _State]) -> _State:
        return self.session.resources.get(container, name, create)

    def node_state(self, node: str, create: Callable[[], _State]) -> _State:
        if node not in self.session.nodes:
            self.session.nodes[node] = create()
        return self.session.nodes[node]

    def random_seed(self, node: str) -> int:
        digest = hashlib.blake2b(f"{self.session.seed}/{node}".encode(), digest_size=8).digest()
        return int.from_bytes(digest)

    async def meet(
        self, node: str, collective: Collective, tensors: Sequence[Any]
    ) -> tuple[Any, int]:
        step = RUNNING.get()
        request = CollectiveRequest(
            **collective._asdict(),
            device=self.device_of(node),
            session_handle=step.session,
            step_id=step.id,
        )
        call = self.steps.peers.call(self.collective_leader(), "Collective", request, tensors)
        response, (result,) = await call
        return result, response.rank

    def read_file(self, path: str) -> bytes:
        return self.disk.read(path)

    def save(self, prefix: str, tensors: Sequence[tuple[str, str, Any]]) -> None:
        checkpoints.save(self.disk, prefix, tensors)
        self.steps.record("checkpoint", prefix, "save")

    def restore(self, prefix: str, tensors: Sequence[tuple[str, str]]) -> list[Any]:
        values = checkpoints.restore(self.disk, prefix, tensors)
        self.steps.record("checkpoint", prefix, "restore")
        return values

    def merge_checkpoints(
        self, prefixes: Sequence[str], destination: str, *, delete_dirs: bool, allow_missing: bool
    ) -> None:
        checkpoints.merge(
            self.disk, prefixes, destination, delete_dirs=delete_dirs, allow_missing=allow_missing
        )
        self.steps.record("checkpoint", destination, "merge")
