"""Cut a graph down to what one kind of step needs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from simcluster.errors import InvalidArgumentError
from simcluster.graph.form import Node, Nodes, Output, find
from simcluster.kernels import OPS
from simcluster.wire.dtypes import DType


def feed_node(index: int) -> str:
    return f"_feed_{index}"


def fetch_node(index: int) -> str:
    return f"_fetch_{index}"


def prune(
    nodes: Nodes, feeds: Sequence[Output], fetches: Sequence[Output], targets: Sequence[str]
) -> tuple[Nodes, list[str], list[DType]]:
    """Return the needed nodes, the roots among them, and the types of the feeds.

    Feeds become `_Arg` nodes and fetches `_Retval` nodes.
    """
    fed = {tensor: Output(feed_node(index)) for index, tensor in enumerate(feeds)}
    if len(fed) < len(feeds):
        raise InvalidArgumentError("a tensor is fed more than once")
    ends: Nodes = {}
    for index, tensor in enumerate(feeds):
        attrs = {"T": _dtype(nodes, tensor), "index": index, "tensor": str(tensor)}
        device = nodes[tensor.node].device
        ends[feed_node(index)] = Node(feed_node(index), "_Arg", (), (), device, attrs, (), True)
    for index, tensor in enumerate(fetches):
        attrs = {"T": _dtype(nodes, tensor), "index": index, "tensor": str(tensor)}
        device = nodes[tensor.node].device
        ends[fetch_node(index)] = Node(fetch_node(index), "_Retval", (tensor,), (), device, attrs)
    replaced = {name for name, _ in feeds if nodes[name].op.startswith("Placeholder")}
    roots = [fetch_node(index) for index in range(len(fetches))]
    roots += [name for name in _without_groups(nodes, targets) if name not in replaced]

    kept: Nodes = {}
    pending = list(roots)
    while pending:
        name = pending.pop()
        if name in kept:
            continue
        node = ends.get(name) or nodes[name]
        if not fed.keys().isdisjoint(node.inputs) or not replaced.isdisjoint(node.controls):
            inputs = tuple(fed.get(source, source) for source in node.inputs)
            controls = tuple(other for other in node.controls if other not in replaced)
            node = replace(node, inputs=inputs, controls=controls)
        kept[name] = node
        pending.extend(node.predecessors())
    dtypes = [ends[feed_node(index)].attrs["T"] for index in range(len(feeds))]
    return {name: kept[name] for name in (*nodes, *ends) if name in kept}, roots, dtypes


def reachable(nodes: Nodes, roots: Iterable[str]) -> Nodes:
    found: set[str] = set()
    pending = list(roots)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending.extend(nodes[name].predecessors())
    return {name: node for name, node in nodes.items() if name in found}


def _without_groups(nodes: Nodes, targets: Sequence[str]) -> list[str]:
    """A step ends when all its partitions have, so a target that only joins others can go."""
    seen: dict[str, bool] = {}
    pending = list(targets)
    while pending:
        node = find(nodes, Output.parse(pending.pop()).node)
        if node.name not in seen:
            seen[node.name] = node.op == "NoOp" and bool(node.controls)
            pending.extend(node.controls if seen[node.name] else ())
    return [name for name, is_group in seen.items() if not is_group]


def _dtype(nodes: Nodes, tensor: Output) -> DType:
    producer = find(nodes, tensor.node)
    if producer.op not in OPS:
        # An op that we lack can still be fed over.
        for node in nodes.values():
            if tensor in node.inputs and node.op in OPS:
                for source, dtype in zip(node.inputs, node.input_dtypes(), strict=False):
                    if source == tensor:
                        return dtype
    return producer.output_dtype(tensor.port)
