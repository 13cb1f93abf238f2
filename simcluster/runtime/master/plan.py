"""One kind of step, registered with the tasks that take part in it."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from simcluster.errors import InvalidArgumentError
from simcluster.graph.form import Node, Nodes
from simcluster.graph.prune import feed_node, fetch_node
from simcluster.names import Peer
from simcluster.runtime.master.members import Members, all_of, in_background
from simcluster.runtime.master.planner import Partitioned, Signature
from simcluster.runtime.step import new_id
from simcluster.runtime.transport.peers import Peers
from simcluster.wire import keys
from simcluster.wire import worker_pb2 as pb
from simcluster.wire.config_pb2 import ConfigProto, RunMetadata
from simcluster.wire.methods import Message


@dataclass
class _Part:
    peer: Peer
    feeds: dict[int, str]
    """The rendezvous key of each feed that the partition takes, by the feed's position."""
    fetches: dict[int, str]
    request: pb.RunGraphRequest


class Plan:
    def __init__(self, signature: Signature, graph: Partitioned, peers: Peers) -> None:
        self.signature, self.graph = signature, graph
        self.runs = 0
        self._peers = peers
        self._parts: list[_Part] = []
        self._registered: dict[str, _Part] = {}
        self._registering = asyncio.Lock()
        self._dtypes = [dtype.numpy for dtype in graph.feed_dtypes]
        self._tidies_itself = False

    @property
    def is_registered(self) -> bool:
        return len(self._parts) == len(self.graph.parts)

    @functools.cached_property
    def optimised_away(self) -> list[Node]:
        kept = {
            (name, node.op) for part in self.graph.parts.values() for name, node in part.items()
        }
        return [
            node
            for name, node in self.graph.pruned.items()
            if (name, node.op) not in kept and node.op not in ("_Arg", "_Retval")
        ]

    async def register(self, session: str, members: Members, config: ConfigProto) -> None:
        """Each task gets its partition once, however many steps ask or have failed before."""

        async def register_with(task: str) -> None:
            peer, nodes = members.roster[task], self.graph.parts[task]
            self._registered[task] = await self._register(session, peer, nodes, config)

        async with self._registering:
            missing = [task for task in self.graph.parts if task not in self._registered]
            # A failure must not cancel the others, whose tasks would keep graphs unknown to us.
            await asyncio.gather(*map(register_with, missing))
        self._parts = [self._registered[task] for task in self.graph.parts]
        # Our own tasks drop a step once its tensors have left; stock ones wait to be told.
        self._tidies_itself = self.graph.parts.keys() <= members.ours

    async def run(
        self,
        step_id: int,
        feeds: Mapping[int, Any],
        fetches: Collection[int],
        options: pb.ExecutorOpts | None = None,
        metadata: RunMetadata | None = None,
        *,
        is_partial: bool = False,
        is_last: bool = True,
    ) -> dict[int, Any]:
        """Feeds and fetches go by their positions in the signature."""
        for index, tensor in feeds.items():
            if tensor.dtype != self._dtypes[index]:
                if is_partial:
                    self.clean_up(step_id)
                name, expected = self.signature.feeds[index], self.graph.feed_dtypes[index].name
                raise InvalidArgumentError(f"{name} is {expected}, and was fed {tensor.dtype}")
        calls: list[asyncio.Future[Message]] = []
        wanted: list[list[int]] = []
        try:
            for part in self._parts:
                request = pb.RunGraphRequest()
                request.CopyFrom(part.request)
                request.step_id, request.request_id = step_id, new_id()
                if is_partial:
                    request.is_partial, request.is_last_partial_run = True, is_last
                if options is not None:
                    request.exec_opts.CopyFrom(options)
                tensors = []
                for index, key in part.feeds.items():
                    if index in feeds:
                        request.send.add(name=key)
                        tensors.append(feeds[index])
                wanted.append([index for index in part.fetches if index in fetches])
                request.recv_key.extend([part.fetches[index] for index in wanted[-1]])
                calls.append(self._peers.call(part.peer, "RunGraph", request, tensors))
            replies = await all_of(calls)
        except BaseException:
            for call in calls:
                call.cancel()
            self.clean_up(step_id)
            raise
        if is_last and not self._tidies_itself:
            self.clean_up(step_id)
        results: dict[int, Any] = {}
        for part, indices, (response, fetched) in zip(self._parts, wanted, replies, strict=True):
            if indices:
                by_key = {entry.name: t for entry, t in zip(response.recv, fetched, strict=True)}
                results.update({index: by_key[part.fetches[index]] for index in indices})
            if metadata is not None:
                _merge_reports(response, metadata)
        return results

    def clean_up(self, step_id: int) -> None:
        for part in self._parts:
            request = pb.CleanupGraphRequest(step_id=step_id)
            in_background(self._peers.call(part.peer, "CleanupGraph", request))

    async def _register(self, session: str, peer: Peer, nodes: Nodes, config: ConfigProto) -> _Part:
        in_session: dict[str, Any] = {
            "session_handle": session,
            "create_worker_session_called": True,
        }
        request = pb.RegisterGraphRequest(graph_def=self.graph.export(nodes), **in_session)
        request.config_proto.CopyFrom(config)
        request.graph_options.CopyFrom(config.graph_options)
        response, _ = await self._peers.call(peer, "RegisterGraph", request)

        def ends(names: list[str]) -> dict[int, str]:
            return {
                index: keys.key_outside_loops(nodes[name].attrs)
                for index, name in enumerate(names)
                if name in nodes
            }

        return _Part(
            peer,
            ends([feed_node(index) for index in range(len(self.signature.feeds))]),
            ends([fetch_node(index) for index in range(len(self.signature.fetches))]),
            pb.RunGraphRequest(graph_handle=response.graph_handle, **in_session),
        )


def _merge_reports(response: pb.RunGraphResponse, metadata: RunMetadata) -> None:
    metadata.step_stats.dev_stats.extend(response.step_stats.dev_stats)
    # Each task numbers its nodes from 0.
    first_id = max((node.id + 1 for node in metadata.cost_graph.node), default=0)
    for node in response.cost_graph.node:
        node.id += first_id
        node.control_input[:] = [other + first_id for other in node.control_input]
        for source in node.input_info:
            source.preceding_node += first_id
        metadata.cost_graph.node.append(node)
