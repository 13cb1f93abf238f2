"""Refuse a graph that cannot run, before any of it does."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError, StatusError, UnimplementedError
from simcluster.graph.form import Node, Nodes
from simcluster.kernels import OPS
from simcluster.wire.dtypes import DType


def verify_edges(nodes: Nodes) -> None:
    for name, node in nodes.items():
        for source in node.predecessors():
            if source not in nodes:
                raise InvalidArgumentError(f"node {name!r} has the unknown input {source!r}")


def verify_ops(nodes: Nodes) -> None:
    """Every op is supported, and gets inputs of the number and the types that it declares."""
    unsupported = {node.op: node for node in nodes.values() if node.op not in OPS}
    if unsupported:
        names = ", ".join(sorted(unsupported))
        message = f"unsupported ops: {names}; `simcluster ops` lists the supported ones"
        raise unsupported[min(unsupported)].blame(UnimplementedError(message))
    produced = {name: node.output_dtypes() for name, node in nodes.items()}
    for node in nodes.values():
        try:
            _verify_inputs(node, nodes, produced)
        except StatusError as error:
            raise node.blame(error) from None


def _verify_inputs(node: Node, nodes: Nodes, produced: dict[str, list[DType]]) -> None:
    expected = node.definition.input_dtypes(node.attrs)
    if len(expected) != len(node.inputs):
        raise InvalidArgumentError(
            f"{node.op} takes {len(expected)} inputs, and was given {len(node.inputs)}"
        )
    for position, (source, dtype) in enumerate(zip(node.inputs, expected, strict=True)):
        if source.port >= len(produced[source.node]):
            raise InvalidArgumentError(f"node {source.node!r} has no output {source.port}")
        found = produced[source.node][source.port]
        if found is not dtype:
            raise InvalidArgumentError(f"input {source} is {found.name}, and must be {dtype.name}")
        if node.takes_reference(position) and not nodes[source.node].is_reference(source.port):
            raise InvalidArgumentError(f"input {source} must be a reference variable")
