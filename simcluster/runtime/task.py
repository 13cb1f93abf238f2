"""One task's runtime, put together. It lives on one event loop."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simcluster.faults.board import Board
from simcluster.history.journal import Journal
from simcluster.history.layout import Layout
from simcluster.runtime.collectives import Collectives
from simcluster.runtime.disk import Disk
from simcluster.runtime.gate import Gate, Handler
from simcluster.runtime.identity import Identity
from simcluster.runtime.master.service import Master
from simcluster.runtime.settings import check_config
from simcluster.runtime.step import Steps
from simcluster.runtime.transport.peers import Peers
from simcluster.runtime.worker import Worker
from simcluster.wire.config_pb2 import ServerDef
from simcluster.wire.graph_pb2 import GraphDef
from simcluster.wire.inspect_pb2 import InspectRequest, InspectResponse
from simcluster.wire.methods import METHODS, Message, Tensors


@dataclass(frozen=True)
class TaskOptions:
    seed: int = 0
    directory: Path | None = None
    """Where the cluster keeps its faults and its history. Without it there are none."""
    same_host: bool = True
    file_roots: Sequence[str] = ()
    """Where graphs may use files, besides the working and the temporary directories."""
    private_disk: bool = False


class TaskRuntime:
    def __init__(
        self,
        server_def: ServerDef,
        options: TaskOptions,
        fire: Callable[[int], None] = lambda _: None,
    ) -> None:
        """Call this on the loop's thread."""
        # Kernels give TensorFlow's answers: infinities and NaN, not warnings.
        np.seterr(all="ignore")
        check_config(server_def.default_session_config)
        identity = self.identity = Identity(server_def)
        layout = self._layout = Layout(options.directory) if options.directory else None
        journal = Journal(layout.journal(identity.name) if layout else None)
        board = Board(options.directory)
        self.gate = Gate(identity.name, options.seed, board, journal, fire)
        # Peers look for a task at its address. If it listens elsewhere, they come by a proxy.
        self.same_host = options.same_host and server_def.port in (0, identity.me.address.port)
        self.peers = Peers(identity.me, self, identity.config.rpc_options, self.same_host)
        self.gate.before_firing = self.peers.flush
        self._steps = Steps(self.gate, self.peers)
        self.gate.abort_step = self.abort_step = self._steps.abort
        roots = [os.getcwd(), tempfile.gettempdir(), "/tmp", "/var/tmp", *options.file_roots]
        private = layout.disk(identity.name) if layout and options.private_disk else None
        disk = Disk(identity.name, roots, private, self.gate.before_write)
        self._worker = Worker(identity, self._steps, disk, options.seed, self._keep_graph)
        self._master = Master(identity, self.peers, board, journal)
        self._collectives = Collectives()
        self.accept_tensor = self._worker.accept_tensor
        self._handlers: dict[str, Handler] = {
            method: getattr(service, method)
            for service in (self._master, self._worker, self._collectives)
            for method in METHODS
            if hasattr(service, method)
        }

    def serve(
        self, method: str, caller: str, request: Any, tensors: Tensors
    ) -> Coroutine[Any, Any, Message]:
        if method == "Inspect":
            return self._inspect(request)
        return self.gate.serve(method, caller, self._handlers[method], request, tensors)

    def live_counts(self) -> dict[str, int]:
        return self._worker.live_counts() | {"client_sessions": len(self._master.sessions)}

    def waits(self, step_id: int = 0) -> list[str]:
        """What is stuck here, in one step or in all."""
        waits = [
            f"a session waits for {task} to answer"
            for session in self._master.sessions.values()
            for task in sorted(session.members.silent)
        ]
        for step in self._steps.live.values():
            if step_id in (0, step.id):
                waits += (*step.awaited_tensors(), *step.blocked_ops())
            else:
                # Steps wait for one another through queues and accumulators.
                waits += (f"in another step, {text}" for text in step.blocked_ops())
        waits += self._collectives.waits()
        stuck = self.gate.stuck.values()
        waits += [text for step, text in stuck if not step_id or step in (0, step_id)]
        return list(dict.fromkeys(waits))

    async def _inspect(self, request: InspectRequest) -> Message:
        return InspectResponse(waits=self.waits(request.step_id)), ()

    def _keep_graph(self, graph_def: GraphDef) -> None:
        if self._layout:
            self._layout.keep_partition(self.identity.name, graph_def)
