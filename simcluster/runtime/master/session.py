"""A client's session on its master."""

from __future__ import annotations

import asyncio
import itertools
import secrets
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

from simcluster.errors import CancelledError, DeadlineExceededError, InvalidArgumentError
from simcluster.faults.board import Board
from simcluster.faults.triggers import Moment
from simcluster.graph.fuse import fuse
from simcluster.names import task_of
from simcluster.runtime.identity import Identity
from simcluster.runtime.master.members import STARTUP_SECONDS, Members
from simcluster.runtime.master.partial import PartialRun
from simcluster.runtime.master.plan import Plan
from simcluster.runtime.master.planner import Planner, Signature
from simcluster.runtime.master.reports import Report
from simcluster.runtime.settings import check_callable_options, check_config, check_run_options
from simcluster.runtime.step import new_id
from simcluster.runtime.transport.peers import Peers
from simcluster.wire.config_pb2 import CallableOptions, ConfigProto, RunMetadata, RunOptions
from simcluster.wire.graph_pb2 import GraphDef
from simcluster.wire.methods import Tensors

Explain = Callable[["MasterSession", int, float], Awaitable[str]]
"""Says, within the given seconds, why a step of a session has not ended."""

EARLY_ANSWER_SECONDS = 0.05
"""TensorFlow's client gives up at the step's timeout itself, and would miss a later explanation."""
_EXPLAIN_SECONDS = 0.2

_Result = TypeVar("_Result")


class MasterSession:
    """The tasks are first contacted when a step needs them, so that its timeout covers that too."""

    def __init__(
        self, identity: Identity, peers: Peers, board: Board, config: ConfigProto, explain: Explain
    ) -> None:
        check_config(config)
        self.handle = secrets.token_hex(8)
        self.members = Members(identity, peers, config)
        self.version = 0
        self.callables: dict[int, CallableOptions] = {}
        self.partial_runs: dict[str, PartialRun] = {}
        self._peers, self._config, self._explain = peers, config, explain
        self._board = board
        self._planner = Planner(config)
        self._plans: dict[Signature, Plan] = {}
        self._opening = asyncio.Lock()
        self._is_open = self._was_contacted = self._is_closed = False
        has_metadata = config.experimental.HasField("session_metadata")
        self.metadata = config.experimental.session_metadata if has_metadata else None
        self._always_reports = has_metadata or config.graph_options.build_cost_model > 0
        self._numbers = itertools.count()
        self._active: set[asyncio.Task[Any]] = set()

    def extend(self, graph_def: GraphDef) -> None:
        self._planner.extend(graph_def)

    async def run(
        self, signature: Signature, feeds: Tensors, options: RunOptions, metadata: RunMetadata
    ) -> list[Any]:
        step_id = new_id()
        return await self.within_deadline(
            self._run(step_id, signature, feeds, options, metadata), step_id, options.timeout_in_ms
        )

    async def make_callable(self, options: CallableOptions) -> int:
        check_callable_options(options, self._config)
        await self.within_deadline(self._plan(signature_of(options)))
        handle = next(self._numbers)
        self.callables[handle] = options
        return handle

    async def set_up_partial_run(self, signature: Signature) -> str:
        plan = await self.within_deadline(self._plan(signature))
        handle = f"{self.handle}-{next(self._numbers)}"
        self.partial_runs[handle] = PartialRun(plan)
        return handle

    async def continue_partial_run(
        self, handle: str, signature: Signature, feeds: Tensors, options: RunOptions
    ) -> list[Any]:
        if handle not in self.partial_runs:
            raise InvalidArgumentError("Must run PartialRunSetup before performing partial runs")
        run = self.partial_runs[handle]
        try:
            return await self.within_deadline(
                run.advance(signature, feeds), run.step_id, options.timeout_in_ms
            )
        finally:
            if run.is_over:
                self.partial_runs.pop(handle, None)

    async def open(self) -> None:
        async with self._opening:
            if not self._is_open:
                self._was_contacted = True
                patience = max(STARTUP_SECONDS, self._config.operation_timeout_in_ms / 1000 + 1)
                await self.members.open(self.handle, patience)
                self._is_open = True

    async def close(self) -> None:
        self._is_closed = True
        for task in self._active:
            task.cancel()
        if self._was_contacted:
            await self.members.close(self.handle)

    async def within_deadline(
        self, work: Coroutine[Any, Any, _Result], step_id: int = 0, timeout_in_ms: int = 0
    ) -> _Result:
        """Do work that ends when the session closes or its timeout passes."""
        task = asyncio.current_task()
        assert task is not None
        self._active.add(task)
        try:
            if timeout_in_ms > 0:
                seconds = timeout_in_ms / 1000
                limit = seconds - min(EARLY_ANSWER_SECONDS, seconds / 10)
                return await self._explained(work, step_id, limit, seconds)
            if (seconds := self._config.operation_timeout_in_ms / 1000) > 0:
                return await self._explained(work, step_id, seconds, seconds)
            return await work
        except asyncio.CancelledError:
            if self._is_closed and not task.uncancel():
                raise CancelledError("Session has been closed.") from None
            raise
        finally:
            self._active.discard(task)
            # A task holds its error, whose traceback holds this frame and the step's tensors.
            del task

    async def _explained(
        self, work: Coroutine[Any, Any, _Result], step_id: int, limit: float, timeout: float
    ) -> _Result:
        loop = asyncio.get_running_loop()
        deadline, allowance = loop.time() + limit, min(_EXPLAIN_SECONDS, limit / 2)
        task = loop.create_task(work)
        try:
            await asyncio.wait([task], timeout=limit - allowance)
            if not task.done():
                reason = await self._explain(self, step_id, allowance)
                await asyncio.wait([task], timeout=max(deadline - loop.time(), 0))
            if not task.done():
                raise DeadlineExceededError(f"Timed out after {timeout:g} s.\n{reason}")
            return task.result()
        finally:
            task.cancel()
            del task

    async def _run(
        self,
        step_id: int,
        signature: Signature,
        feeds: Sequence[Any],
        options: RunOptions,
        metadata: RunMetadata,
    ) -> list[Any]:
        plan = await self._plan(signature)
        if self._board.current() and self._hides_awaited_op(plan):
            plan = await self._plan(signature._replace(as_written=True))
        plan.runs += 1
        fed, fetches = dict(enumerate(feeds)), range(len(signature.fetches))
        if self._always_reports or options.ByteSize():
            check_run_options(options, self._config)
            report = Report(plan, self._config, options)
            results = await plan.run(step_id, fed, fetches, report.executor_options, metadata)
            report.complete(metadata)
        else:
            results = await plan.run(step_id, fed, fetches)
        return [results[index] for index in fetches]

    def _hides_awaited_op(self, plan: Plan) -> bool:
        """Whether a trigger waits for a node that optimisation has taken out of the plan."""
        triggers = [fault.at for fault in self._board.armed().values() if fault.at]
        return any(
            trigger.matches(Moment("op", task_of(node.device), node.op, [node.name]))
            for trigger in triggers
            if trigger.kind == "op"
            for node in plan.optimised_away
        )

    async def _plan(self, signature: Signature) -> Plan:
        plan = self._plans.get(signature)
        if plan is None or not plan.is_registered:
            await self.open()
            if signature not in self._plans:
                self._plans[signature] = self._new_plan(signature)
            plan = self._plans[signature]
            await plan.register(self.handle, self.members, self._config)
        return plan

    def _new_plan(self, signature: Signature) -> Plan:
        roster = self.members.roster
        graph = self._planner.plan(
            signature,
            {device.name: device.incarnation for device in self.members.devices},
            lambda task: self._peers.is_on_same_host(roster[task]),
            self.members.ours,
        )
        jit_level = self._config.graph_options.optimizer_options.global_jit_level
        if jit_level > 0 and not signature.as_written:
            for task in graph.parts.keys() & self.members.ours:
                graph.parts[task] = fuse(graph.parts[task])
        return Plan(signature, graph, self._peers)


def signature_of(options: CallableOptions) -> Signature:
    connections = tuple((pair.from_tensor, pair.to_tensor) for pair in options.tensor_connection)
    return Signature(tuple(options.feed), tuple(options.fetch), tuple(options.target), connections)
