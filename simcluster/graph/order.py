"""The order of a graph's nodes, and the loops that they are in."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

from simcluster.errors import InvalidArgumentError, StatusError
from simcluster.graph.form import Node, Nodes
from simcluster.kernels.control import ENTERS, EXITS, MERGES, NEXT_ITERATIONS

Frame = tuple[str, ...]
"""The names of the loops around a node, outermost first."""

MAX_LOOP_DEPTH = 64

_Key = TypeVar("_Key", bound=Hashable)


def topological(
    needs: Mapping[_Key, Iterable[_Key]], urgent: Callable[[_Key], bool] = lambda key: False
) -> list[_Key]:
    """Keep the given order as far as the needs allow; an urgent key goes as early as it can."""
    keys = list(needs)
    position = {key: index for index, key in enumerate(keys)}
    missing = [0] * len(keys)
    users: list[list[int]] = [[] for _ in keys]
    for index, key in enumerate(keys):
        for needed in needs[key]:
            users[position[needed]].append(index)
            missing[index] += 1
    rank = [index - len(keys) * urgent(key) for index, key in enumerate(keys)]
    ready = sorted(rank[index] for index, count in enumerate(missing) if not count)
    order = []
    while ready:
        index = heapq.heappop(ready) % len(keys)
        order.append(keys[index])
        for user in users[index]:
            missing[user] -= 1
            if not missing[user]:
                heapq.heappush(ready, rank[user])
    if len(order) < len(keys):
        stuck = [key for key, count in zip(keys, missing, strict=True) if count]
        raise InvalidArgumentError(f"the graph has a cycle; these nodes can never run: {stuck[:5]}")
    return order


def forward_predecessors(node: Node, nodes: Nodes) -> list[str]:
    """All but the edges that lead back to the start of a loop."""
    if node.op not in MERGES:
        return node.predecessors()
    forward = [name for name, _ in node.inputs if nodes[name].op not in NEXT_ITERATIONS]
    return forward + list(node.controls)


def in_order(nodes: Nodes) -> Nodes:
    seen: set[str] = set()
    for name, node in nodes.items():
        if not seen.issuperset(forward_predecessors(node, nodes)):
            needs = {name: forward_predecessors(node, nodes) for name, node in nodes.items()}
            return {name: nodes[name] for name in topological(needs)}
        seen.add(name)
    return nodes


def output_frames(nodes: Nodes) -> dict[str, Frame]:
    """The frame that each node's outputs are in. `nodes` must be in order."""
    frames: dict[str, Frame] = {}
    for name, node in nodes.items():
        sources = forward_predecessors(node, nodes)
        frame = frames[sources[0]] if sources else ()
        for source in sources:
            if frames[source] != frame or nodes[source].op in NEXT_ITERATIONS:
                raise _astray(node)
        if node.op in ENTERS:
            frame += (str(node.attrs.get("frame_name")),)
            if len(frame) > MAX_LOOP_DEPTH:
                raise InvalidArgumentError(f"loops are nested over {MAX_LOOP_DEPTH} deep")
        elif not frame and (node.op in EXITS or node.op in NEXT_ITERATIONS):
            raise _astray(node)
        frames[name] = frame[:-1] if node.op in EXITS else frame
    for name, node in nodes.items():
        if node.op in MERGES and any(frames[source] != frames[name] for source, _ in node.inputs):
            raise _astray(node)
    return frames


def _astray(node: Node) -> StatusError:
    message = "the node's inputs are not all in one iteration of its loop"
    return node.blame(InvalidArgumentError(message))
