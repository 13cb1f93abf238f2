"""The leader's side of collective ops: wait for a group's members, and answer them all."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.collectives import combine
from simcluster.kernels.registry import status_of
from simcluster.names import Device, Peer
from simcluster.runtime.identity import Roster, peer_in
from simcluster.wire.collective_pb2 import CollectiveRequest, CollectiveResponse
from simcluster.wire.methods import Message, Tensors


def leader_of(roster: Roster, configured: str) -> Peer:
    """The configured task, or else the first worker."""
    if configured:
        return peer_in(roster, Device.parse(configured).task_name)
    return roster[
        min(roster, key=lambda name: (not name.startswith("worker:"), Device.parse(name)))
    ]


@dataclass
class _Member:
    request: CollectiveRequest
    tensors: Tensors
    answer: asyncio.Future[tuple[Any, int]]


@dataclass(eq=False)
class _Round:
    members: dict[str, _Member] = field(default_factory=dict)

    def admits(self, request: CollectiveRequest) -> bool:
        """Members may come from several sessions, but not from two steps of one."""
        return request.device not in self.members and all(
            other.request.step_id == request.step_id
            for other in self.members.values()
            if other.request.session_handle == request.session_handle
        )

    def complete(self) -> None:
        ranked = [self.members[device] for device in sorted(self.members, key=Device.parse)]
        waiting = [
            (rank, member.answer) for rank, member in enumerate(ranked) if not member.answer.done()
        ]
        try:
            if len({(m.request.operation, m.request.group_size) for m in ranked}) > 1:
                raise InvalidArgumentError(
                    "the members disagree on the operation or the group's size"
                )
            result = combine(ranked[0].request.operation, [t for m in ranked for t in m.tensors])
        except Exception as error:
            for _, answer in waiting:
                answer.set_exception(status_of(error))
        else:
            for rank, answer in waiting:
                answer.set_result((result, rank))


class Collectives:
    def __init__(self) -> None:
        self._rounds: dict[tuple[int, int], list[_Round]] = {}

    async def Collective(self, request: CollectiveRequest, tensors: Tensors) -> Message:
        key = (request.group_key, request.instance_key)
        rounds = self._rounds.setdefault(key, [])
        current = next((other for other in rounds if other.admits(request)), None)
        if current is None:
            rounds.append(current := _Round())
        answer = asyncio.get_running_loop().create_future()
        current.members[request.device] = _Member(request, tensors, answer)
        if len(current.members) >= request.group_size:
            self._forget(key, current)
            current.complete()
        try:
            result, rank = await answer
        finally:
            del current.members[request.device]
            if not current.members:
                self._forget(key, current)
        return CollectiveResponse(rank=rank), [result]

    def waits(self) -> Iterator[str]:
        for (group, instance), rounds in self._rounds.items():
            for members in (waiting.members for waiting in rounds):
                size = next(iter(members.values())).request.group_size
                yield (
                    f"collective {instance} of group {group} has {len(members)} of its {size} "
                    f"members: {', '.join(sorted(members))}"
                )

    def _forget(self, key: tuple[int, int], finished: _Round) -> None:
        if rounds := [other for other in self._rounds.pop(key, ()) if other is not finished]:
            self._rounds[key] = rounds
