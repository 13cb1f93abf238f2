"""The tasks of a session: finding them, and opening and closing the session on each."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Iterable, Sequence
from typing import Any, TypeVar

from simcluster.errors import InvalidArgumentError, UnavailableError
from simcluster.names import Device, Peer, long_name, task_of
from simcluster.runtime.identity import OUR_DEVICE, Identity, Roster
from simcluster.runtime.transport.frames import unreachable
from simcluster.runtime.transport.peers import Peers
from simcluster.wire import worker_pb2 as pb
from simcluster.wire.config_pb2 import ConfigProto, DeviceAttributes

STARTUP_SECONDS = 10.0
"""How long a session waits for a task that is not up, unless a timeout is set."""
_CLOSE_SECONDS = 1.0
_BACKGROUND_SECONDS = 10.0

_Result = TypeVar("_Result")


async def all_of(calls: Iterable[Awaitable[_Result]]) -> list[_Result]:
    """The first failure cancels the rest."""
    # `asyncio.gather` would cost each step another turn of the loop.
    futures = [asyncio.ensure_future(call) for call in calls]
    failures: list[BaseException] = []

    def cancel_all() -> None:
        for future in futures:
            future.cancel()

    def check(future: asyncio.Future[_Result]) -> None:
        if not future.cancelled() and (error := future.exception()):
            failures.append(error)
            cancel_all()

    for future in futures:
        future.add_done_callback(check)
    try:
        return [await future for future in futures]
    except BaseException as error:
        cancel_all()
        # A future holds its error. If that held our callers' frames, their tensors would stay.
        error.__traceback__ = None
        if failures and not _is_cancelling():
            raise type(failures[0])(*failures[0].args) from None
        raise


def _is_cancelling() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


def in_background(call: asyncio.Future[Any]) -> asyncio.Future[Any]:
    """Let a call that only tidies up succeed, fail or be given up without anyone hearing of it."""
    timer = call.get_loop().call_later(_BACKGROUND_SECONDS, call.cancel)

    def forget(_: object) -> None:
        timer.cancel()
        if not call.cancelled():
            call.exception()

    call.add_done_callback(forget)
    return call


class Members:
    def __init__(self, identity: Identity, peers: Peers, config: ConfigProto) -> None:
        self._identity, self._peers, self._config = identity, peers, config
        everyone = identity.roster_for(config.cluster_def)
        own_names = [name for name, peer in everyone.items() if peer == identity.me]
        if not own_names:
            raise InvalidArgumentError(f"cluster_def has no task at {identity.me.address}")
        self._own_name = own_names[0]
        self._filters = [Device.parse(text) for text in config.device_filters or identity.filters]
        # Unplaced nodes go to the first device that suits them, and ours comes first.
        self.roster: Roster = {
            name: everyone[name]
            for name in sorted(everyone, key=lambda name: (name != self._own_name, long_name(name)))
            if name == self._own_name or self._admits(Device.parse(name))
        }
        self.devices: list[DeviceAttributes] = []
        self.silent: set[str] = set()
        """The tasks that have yet to answer."""

    @property
    def ours(self) -> set[str]:
        """The tasks that are not stock servers."""
        return {task_of(d.name) for d in self.devices if d.physical_device_desc == OUR_DEVICE}

    async def discover(self, patience: float) -> None:
        found = await all_of(self._devices_of(name, patience) for name in self.roster)
        self.devices = [device for devices in found for device in devices]

    async def open(self, handle: str, patience: float) -> None:
        await self.discover(patience)
        await all_of(self._open_on(name, handle, patience) for name in self.roster)

    async def close(self, handle: str) -> None:
        """A task that is frozen gets the news when it thaws."""
        request = pb.DeleteWorkerSessionRequest(session_handle=handle)
        calls = [self._peers.call(p, "DeleteWorkerSession", request) for p in self.roster.values()]
        await asyncio.wait(map(in_background, calls), timeout=_CLOSE_SECONDS)

    async def clear(self, containers: Sequence[str]) -> None:
        request = pb.CleanupAllRequest(container=containers)
        await all_of(
            self._ask(name, "CleanupAll", request, STARTUP_SECONDS) for name in self.roster
        )

    def _admits(self, device: Device) -> bool:
        return not self._filters or any(device.compatible(other) for other in self._filters)

    async def _devices_of(self, name: str, patience: float) -> list[DeviceAttributes]:
        response = await self._ask(name, "GetStatus", pb.GetStatusRequest(), patience)
        for device in response.device_attributes:
            device.name = long_name(name) + device.name[device.name.rindex("/") :]
        return [
            device
            for device in response.device_attributes
            if name == self._own_name or self._admits(Device.parse(device.name))
        ]

    async def _open_on(self, name: str, handle: str, patience: float) -> None:
        config = self._config
        request = pb.CreateWorkerSessionRequest(
            session_handle=handle,
            isolate_session_state=config.isolate_session_state,
            # A task ends the sessions of this master's earlier lives. With a cluster_def it may
            # also serve another cluster's master of the same name.
            master_task=f"{long_name(self._identity.name)} at {self._identity.me.address}",
            master_incarnation=self._identity.incarnation,
        )
        if config.cluster_def.job:
            device, server = Device.parse(name), request.server_def
            server.job_name, server.task_index = str(device.job), device.task or 0
            server.protocol = "grpc"
            server.cluster.CopyFrom(config.cluster_def)
            is_shared = config.experimental.share_session_state_in_clusterspec_propagation
            request.isolate_session_state = not is_shared
        await self._ask(name, "CreateWorkerSession", request, patience)

    async def _ask(self, name: str, method: str, request: Any, patience: float) -> Any:
        peer = self.roster[name]
        self.silent.add(name)
        try:
            async with asyncio.timeout(patience):
                if method == "GetStatus":
                    return await self._until_up(peer, request)
                return (await self._peers.call(peer, method, request))[0]
        except TimeoutError:
            raise unreachable(peer, f"it did not answer {method} within {patience:g} s") from None
        finally:
            self.silent.discard(name)

    async def _until_up(self, peer: Peer, request: pb.GetStatusRequest) -> Any:
        pause = 0.005
        while True:
            try:
                return (await self._peers.call(peer, "GetStatus", request))[0]
            except UnavailableError:
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, 0.1)
