"""Join elementwise nodes whose results only one another use."""

from __future__ import annotations

import collections

from simcluster.graph.form import Node, Nodes, Output
from simcluster.graph.order import in_order
from simcluster.kernels.fused import FUSABLE, FUSED

MAX_FUSED_OPS = 32


def fuse(nodes: Nodes) -> Nodes:
    """A group takes the name of its last node."""
    users: dict[str, set[str]] = collections.defaultdict(set)
    for name, node in nodes.items():
        for source in node.predecessors():
            users[source].add(name)
    groups: dict[str, list[Node]] = {}
    for name, node in in_order(nodes).items():
        if node.op in FUSABLE and not node.controls:
            members = [node]
            for source in dict.fromkeys(node.predecessors()):
                inner = groups.get(source, [])
                is_private = inner and users[source] == {name} and inner[-1].device == node.device
                if is_private and len(members) + len(inner) <= MAX_FUSED_OPS:
                    members[:0] = groups.pop(source)
            groups[name] = members
    absorbed = {node.name for members in groups.values() for node in members[:-1]}
    return {
        name: _as_one(groups[name]) if len(groups.get(name, ())) > 1 else node
        for name, node in nodes.items()
        if name not in absorbed
    }


def _as_one(members: list[Node]) -> Node:
    results = [Output(node.name) for node in members]
    sources = [source for node in members for source in node.inputs]
    inputs = tuple(dict.fromkeys(source for source in sources if source not in results))
    places = {tensor: place for place, tensor in enumerate([*inputs, *results])}
    attrs = {
        "T": members[-1].output_dtype(0),
        "N": len(inputs),
        "ops": [node.op for node in members],
        "operands": [places[source] for source in sources],
    }
    return Node(members[-1].name, FUSED, inputs, (), members[-1].device, attrs)
