"""Refuse a graph that cannot run, before any of it does."""

from __future__ import annotations

import functools
import inspect

from simcluster.errors import InvalidArgumentError, StatusError, UnimplementedError
from simcluster.graph.form import Node, Nodes
from simcluster.kernels import OPS
from simcluster.wire.dtypes import DType, Shape

MAX_OUTPUTS = 100_000

_KINDS: dict[str, type | tuple[type, ...]] = {
    "bool": int,
    "int": int,
    "float": (int, float),
    "str": str,
    "DType": DType,
    "Shape": Shape,
    "Sequence": (list, tuple),
    "list": (list, tuple),
}
"""What an attribute may hold, by the annotation of the kernel's parameter."""


def verify_names(nodes: Nodes) -> None:
    """A client's names must not read as a tensor or a control input, or clash with ours."""
    for name in nodes:
        if not name or name[0] in "_^" or ":" in name:
            raise InvalidArgumentError(
                f"{name!r} cannot name a node: it is empty, starts with '_' or '^', or has a ':'"
            )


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
        expected = node.input_dtypes()
        try:
            _verify_inputs(node, expected, nodes, produced)
            _verify_attrs(node)
            if len(produced[node.name]) > MAX_OUTPUTS:
                raise InvalidArgumentError(f"a node cannot have over {MAX_OUTPUTS} outputs")
        except StatusError as error:
            raise node.blame(error) from None


def _verify_attrs(node: Node) -> None:
    for name, annotation in _annotations(node.op):
        value = node.attrs.get(name)
        if value is not None and not isinstance(value, _KINDS[annotation]):
            raise InvalidArgumentError(f"attribute {name!r} must be a {annotation}, not {value!r}")


@functools.cache
def _annotations(op: str) -> list[tuple[str, str]]:
    parameters = inspect.signature(OPS[op].function).parameters.values()
    pairs = [
        (p.name, str(p.annotation).partition("[")[0])
        for p in parameters
        if p.kind is p.KEYWORD_ONLY
    ]
    return [(name, annotation) for name, annotation in pairs if annotation in _KINDS]


def _verify_inputs(
    node: Node, expected: list[DType], nodes: Nodes, produced: dict[str, list[DType]]
) -> None:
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
