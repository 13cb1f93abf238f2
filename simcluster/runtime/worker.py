"""The worker service: a task's sessions, their partitions, and the steps that run them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from simcluster import system
from simcluster.errors import (
    AbortedError,
    CancelledError,
    InvalidArgumentError,
    ResourceExhaustedError,
)
from simcluster.runtime.context import SessionState
from simcluster.runtime.disk import Disk
from simcluster.runtime.identity import Identity, Roster
from simcluster.runtime.observer import Observer
from simcluster.runtime.registered import RegisteredGraph
from simcluster.runtime.requests import RecentRequests
from simcluster.runtime.resources import Resources
from simcluster.runtime.step import Steps
from simcluster.wire import keys
from simcluster.wire import worker_pb2 as pb
from simcluster.wire.graph_pb2 import GraphDef
from simcluster.wire.methods import Message, Tensors


@dataclass
class _Session:
    roster: Roster
    state: SessionState
    master: tuple[str, int] = ("", 0)
    graphs: dict[str, RegisteredGraph] = field(default_factory=dict)


class Worker:
    """Methods are named after the calls that they serve."""

    def __init__(
        self,
        identity: Identity,
        steps: Steps,
        disk: Disk,
        seed: int,
        keep_graph: Callable[[GraphDef], None],
    ) -> None:
        self._keep_graph = keep_graph
        self._identity, self._steps, self._disk, self._seed = identity, steps, disk, seed
        self._gate = steps.gate
        self._shared = Resources(identity.job)
        self._numbers = itertools.count()
        self._requests = RecentRequests(identity.config.rpc_options.cache_rpc_response)
        self._sessions: dict[str, _Session] = {}
        # For masters that register graphs without creating a session.
        self._default = self._new_session(identity.roster, self._shared)

    def live_counts(self) -> dict[str, int]:
        sessions = [self._default, *self._sessions.values()]
        return {
            "sessions": len(self._sessions),
            "graphs": sum(len(session.graphs) for session in sessions),
            "handles": sum(map(len, {s.state.resources for s in sessions})),
            "steps": len(self._steps.live),
            "tensors": sum(step.count_tensors() for step in self._steps.live.values()),
        }

    def accept_tensor(self, step_id: int, session: str, key: str, tensor: Any) -> None:
        if session in self._sessions and not self._steps.has_failed(step_id):
            step = self._steps.get(step_id)
            step.session = session
            step.deliver(key, tensor)

    async def GetStatus(self, request: pb.GetStatusRequest, _: Tensors) -> Message:
        return pb.GetStatusResponse(device_attributes=self._identity.devices), ()

    async def CreateWorkerSession(
        self, request: pb.CreateWorkerSessionRequest, _: Tensors
    ) -> Message:
        master = (request.master_task, request.master_incarnation)
        for handle, other in list(self._sessions.items()):
            if master[0] and other.master[0] == master[0] and other.master != master:
                self._delete_session(handle)
        if request.session_handle not in self._sessions:
            roster = self._identity.roster_for(request.server_def.cluster)
            isolated = request.isolate_session_state
            resources = Resources(self._identity.job) if isolated else self._shared
            session = self._sessions[request.session_handle] = self._new_session(roster, resources)
            session.master = master
        return pb.CreateWorkerSessionResponse(), ()

    async def DeleteWorkerSession(
        self, request: pb.DeleteWorkerSessionRequest, _: Tensors
    ) -> Message:
        if request.session_handle in self._sessions:
            self._delete_session(request.session_handle)
        return pb.DeleteWorkerSessionResponse(), ()

    async def RegisterGraph(self, request: pb.RegisterGraphRequest, _: Tensors) -> Message:
        session = self._session(request)
        config = request.config_proto if request.HasField("config_proto") else self._identity.config
        graph = RegisteredGraph(
            request.graph_def, config, session.roster, session.state, self._steps, self._disk
        )
        handle = f"{self._identity.incarnation:016x}-{next(self._numbers)}"
        session.graphs[handle] = graph
        self._keep_graph(request.graph_def)
        return pb.RegisterGraphResponse(graph_handle=handle), ()

    async def DeregisterGraph(self, request: pb.DeregisterGraphRequest, _: Tensors) -> Message:
        self._graph(request)
        del self._session(request).graphs[request.graph_handle]
        return pb.DeregisterGraphResponse(), ()

    async def RunGraph(self, request: pb.RunGraphRequest, tensors: Tensors) -> Message:
        return await self._requests.once(request, self._run_graph, tensors)

    async def RecvTensor(self, request: pb.RecvTensorRequest, tensors: Tensors) -> Message:
        return await self._requests.once(request, self._recv_tensor, tensors)

    async def CleanupGraph(self, request: pb.CleanupGraphRequest, _: Tensors) -> Message:
        self._steps.abort(request.step_id, AbortedError("the step is over"))
        return pb.CleanupGraphResponse(), ()

    async def CleanupAll(self, request: pb.CleanupAllRequest, _: Tensors) -> Message:
        self._shared.clear(request.container)
        for session in (self._default, *self._sessions.values()):
            for graph in session.graphs.values():
                graph.forget_resources()
        return pb.CleanupAllResponse(), ()

    async def _run_graph(self, request: pb.RunGraphRequest, tensors: Tensors) -> Message:
        graph = self._graph(request)
        fed: Sequence[str] = [entry.name for entry in request.send]
        if not request.is_partial and not graph.feeds.issubset(fed):
            raise InvalidArgumentError(f"the graph needs {sorted(graph.feeds.difference(fed))} fed")
        step = self._steps.get(request.step_id)
        step.session = request.session_handle
        for key, tensor in zip(fed, tensors, strict=True):
            step.deliver(key, tensor)
        options = request.exec_opts
        if not step.has_started:
            keep = options.record_timeline or options.record_costs
            report = options.report_tensor_allocations_upon_oom
            observed = keep or report or self._gate.watches_ops()
            observer = (
                Observer(self._gate, keep=keep, report_allocations=report) if observed else None
            )
            step.pool, step.kernel_threads = graph.pool(options.thread_pool), graph.kernel_threads
            step.start(graph.program(observed=observed), observer)
        is_last = request.is_last_partial_run or not request.is_partial
        try:
            results = await step.results(request.recv_key, is_last=is_last)
        except ResourceExhaustedError as error:
            usage = step.observer.allocation_report() if step.observer else ""
            raise ResourceExhaustedError(error.message + usage) from None
        response = pb.RunGraphResponse()
        for key in request.recv_key:
            response.recv.add(name=key)
        if step.observer and options.record_timeline:
            step.observer.fill_step_stats(response.step_stats)
        if step.observer and options.record_costs:
            step.observer.fill_costs(response.cost_graph)
        return response, results

    async def _recv_tensor(self, request: pb.RecvTensorRequest, _: Tensors) -> Message:
        key = request.rendezvous_key
        if not self._identity.owns(keys.Key.parse(key).incarnation):
            raise AbortedError(
                f"RecvTensor expects a different device incarnation in {key!r}: "
                f"{self._identity.name} was probably restarted"
            )
        tensor = await self._steps.get(request.step_id).take(key)
        return pb.RecvTensorResponse(is_dead=tensor is None), () if tensor is None else (tensor,)

    def _new_session(self, roster: Roster, resources: Resources) -> _Session:
        seed = f"{self._seed}/{self._identity.name}/{next(self._numbers)}"
        return _Session(roster, SessionState(resources, seed, {}))

    def _delete_session(self, handle: str) -> None:
        self._sessions.pop(handle).graphs.clear()
        for step in [step for step in self._steps.live.values() if step.session == handle]:
            self._steps.abort(step.id, CancelledError("the session was closed"))
        self._steps.peers.arena.trim()
        system.release_freed_memory()
        self._steps.threads.use_within_kernels(0)

    def _session(self, request: Any) -> _Session:
        if not request.create_worker_session_called:
            return self._default
        if request.session_handle not in self._sessions:
            raise AbortedError(
                f"Session handle {request.session_handle} is not found on {self._identity.name}. "
                "Possibly, this task has restarted."
            )
        return self._sessions[request.session_handle]

    def _graph(self, request: Any) -> RegisteredGraph:
        graphs = self._session(request).graphs
        if request.graph_handle not in graphs:
            raise AbortedError(
                f"Graph handle {request.graph_handle} is not found on {self._identity.name}"
            )
        return graphs[request.graph_handle]
