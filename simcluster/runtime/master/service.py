"""The calls of MasterService."""

from __future__ import annotations

import asyncio

from simcluster.errors import AbortedError, InvalidArgumentError
from simcluster.faults.board import Board
from simcluster.history.journal import OPEN_SESSIONS, Journal
from simcluster.runtime.identity import Identity
from simcluster.runtime.master.members import STARTUP_SECONDS, Members, in_background
from simcluster.runtime.master.planner import Signature
from simcluster.runtime.master.session import MasterSession, signature_of
from simcluster.runtime.requests import RecentRequests
from simcluster.runtime.transport.peers import Peers
from simcluster.wire import master_pb2 as pb
from simcluster.wire.config_pb2 import ConfigProto
from simcluster.wire.inspect_pb2 import InspectRequest
from simcluster.wire.methods import Message, Tensors


class Master:
    """Methods are named after the calls that they serve."""

    def __init__(self, identity: Identity, peers: Peers, board: Board, journal: Journal) -> None:
        self._totals = journal.header
        self.sessions: dict[str, MasterSession] = {}
        self._identity, self._peers, self._board = identity, peers, board
        self._requests = RecentRequests()

    async def CreateSession(self, request: pb.CreateSessionRequest, _: Tensors) -> Message:
        config = ConfigProto()
        config.CopyFrom(self._identity.config)
        config.MergeFrom(request.config)
        session = MasterSession(self._identity, self._peers, self._board, config, self._explain)
        if session.metadata and any(session.metadata == s.metadata for s in self.sessions.values()):
            raise InvalidArgumentError(
                "A session with the same name and version has already been created: "
                f"{session.metadata.name}, {session.metadata.version}"
            )
        session.extend(request.graph_def)
        self.sessions[session.handle] = session
        self._totals[OPEN_SESSIONS] = len(self.sessions)
        return pb.CreateSessionResponse(session_handle=session.handle), ()

    async def ExtendSession(self, request: pb.ExtendSessionRequest, _: Tensors) -> Message:
        session = self._session(request.session_handle)
        if request.current_graph_version != session.version:
            raise AbortedError(
                f"Current version is {session.version} "
                f"but caller expected {request.current_graph_version}."
            )
        session.extend(request.graph_def)
        session.version += 1
        return pb.ExtendSessionResponse(new_graph_version=session.version), ()

    async def RunStep(self, request: pb.RunStepRequest, feeds: Tensors) -> Message:
        self._requests.admit(request)
        session = self._session(request.session_handle)
        fed = tuple([entry.name for entry in request.feed])
        signature = Signature(fed, tuple(request.fetch), tuple(request.target))
        response = pb.RunStepResponse()
        if handle := request.partial_run_handle:
            results = await session.continue_partial_run(handle, signature, feeds, request.options)
        else:
            results = await session.run(signature, feeds, request.options, response.metadata)
        for name in signature.fetches:
            response.tensor.add(name=name)
        return response, results

    async def PartialRunSetup(self, request: pb.PartialRunSetupRequest, _: Tensors) -> Message:
        self._requests.admit(request)
        signature = Signature(tuple(request.feed), tuple(request.fetch), tuple(request.target))
        handle = await self._session(request.session_handle).set_up_partial_run(signature)
        return pb.PartialRunSetupResponse(partial_run_handle=handle), ()

    async def MakeCallable(self, request: pb.MakeCallableRequest, _: Tensors) -> Message:
        self._requests.admit(request)
        handle = await self._session(request.session_handle).make_callable(request.options)
        return pb.MakeCallableResponse(handle=handle), ()

    async def RunCallable(self, request: pb.RunCallableRequest, feeds: Tensors) -> Message:
        self._requests.admit(request)
        session = self._session(request.session_handle)
        if request.handle not in session.callables:
            raise InvalidArgumentError(f"No such callable handle: {request.handle}")
        options = session.callables[request.handle]
        if len(feeds) != len(options.feed):
            raise InvalidArgumentError(f"Expected {len(options.feed)} feeds, but got {len(feeds)}")
        response = pb.RunCallableResponse()
        signature = signature_of(options)
        return response, await session.run(signature, feeds, options.run_options, response.metadata)

    async def ReleaseCallable(self, request: pb.ReleaseCallableRequest, _: Tensors) -> Message:
        self._session(request.session_handle).callables.pop(request.handle, None)
        return pb.ReleaseCallableResponse(), ()

    async def ListDevices(self, request: pb.ListDevicesRequest, _: Tensors) -> Message:
        if request.session_handle:
            session = self._session(request.session_handle)
            await session.within_deadline(session.open())
            return pb.ListDevicesResponse(local_device=session.members.devices), ()
        members = Members(self._identity, self._peers, ConfigProto())
        await members.discover(STARTUP_SECONDS)
        local, remote = self._identity.devices, members.devices[len(self._identity.devices) :]
        return pb.ListDevicesResponse(local_device=local, remote_device=remote), ()

    async def CloseSession(self, request: pb.CloseSessionRequest, _: Tensors) -> Message:
        await self._close([self._session(request.session_handle)])
        return pb.CloseSessionResponse(), ()

    async def Reset(self, request: pb.ResetRequest, _: Tensors) -> Message:
        config = ConfigProto(device_filters=request.device_filters)
        members = Members(self._identity, self._peers, config)
        await self._close(list(self.sessions.values()))
        await members.clear(request.container)
        return pb.ResetResponse(), ()

    async def _close(self, sessions: list[MasterSession]) -> None:
        for session in sessions:
            del self.sessions[session.handle]
        self._totals[OPEN_SESSIONS] = len(self.sessions)
        # Nobody could close them again, so this goes on if the caller gives up.
        await asyncio.shield(asyncio.gather(*(session.close() for session in sessions)))

    def _session(self, handle: str) -> MasterSession:
        if handle not in self.sessions:
            raise AbortedError(
                f"Session {handle} is not found. Possibly, this master has restarted."
            )
        return self.sessions[handle]

    async def _explain(self, session: MasterSession, step_id: int, seconds: float) -> str:
        request = InspectRequest(step_id=step_id)
        calls = {
            peer.name: in_background(self._peers.call(peer, "Inspect", request))
            for peer in session.members.roster.values()
        }
        await asyncio.wait(calls.values(), timeout=seconds)
        lines = []
        for task, call in calls.items():
            if not call.done():
                lines.append(f"{task} does not answer")
            elif call.exception() is None:
                lines += [f"{task}: {wait}" for wait in call.result()[0].waits]
        if notice := self._board.current():
            lines += [f"in force: {fault}" for fault in notice.active.values()]
        return "\n".join(lines) or "No task is waiting for another."
