"""Rewrites that save work at each step. Every node keeps its name, so triggers still find it."""

from __future__ import annotations

import functools
import math
import types
from collections.abc import Hashable
from typing import Any

import numpy as np

from simcluster.graph.form import OPAQUE, Node, Nodes, Output
from simcluster.kernels import OPS
from simcluster.names import task_of
from simcluster.wire.attrs import attrs_key

_HOST: Any = types.SimpleNamespace(xp=np)
"""All the context that a kernel without state needs."""


def fold_constants(nodes: Nodes, max_bytes: int) -> Nodes:
    """Compute now what depends only on constants of the same task. `nodes` must be in order."""
    folded: Nodes = {}
    for name, node in nodes.items():
        if node.inputs and _is_pure(node.op):
            sources = [folded[source] for source, _ in node.inputs]
            if all(_is_constant_for(source, node) for source in sources):
                node = _evaluate(node, sources, max_bytes)
        folded[name] = node
    return folded


def merge_duplicates(nodes: Nodes) -> Nodes:
    """Make a node that repeats an earlier one an Identity of it. `nodes` must be in order."""
    merged: Nodes = {}
    first: dict[Hashable, Node] = {}
    variants: dict[Hashable, str] = {}
    same_as: dict[str, str] = {}
    for name, node in nodes.items():
        if _is_pure(node.op) and (node.inputs or node.op == "Const"):
            inputs = tuple([(same_as.get(source, source), port) for source, port in node.inputs])
            key = (node.op, inputs, node.controls, "" if node.movable else node.device)
            # Attributes are slow to compare, and most nodes differ without them.
            if (rival := first.setdefault(key, node)) is not node and not _reads_ref(node, nodes):
                if rival.name not in same_as:
                    same_as[rival.name] = variants[key, attrs_key(rival.attrs)] = rival.name
                original = same_as[name] = variants.setdefault((key, attrs_key(node.attrs)), name)
                if original != name and node.op not in ("Const", "Identity"):
                    attrs = {"T": node.output_dtype(0)}
                    node = Node(name, "Identity", (Output(original),), (), node.device, attrs)
        merged[name] = node
    return merged


@functools.cache
def _is_pure(op: str) -> bool:
    definition = OPS[op]
    has_one_output = len(definition.outputs) == 1 and not definition.returns_sequence
    return has_one_output and not definition.stateful and not definition.outputs[0].is_ref


def _reads_ref(node: Node, nodes: Nodes) -> bool:
    return any(nodes[source.node].is_reference(source.port) for source in node.inputs)


def _is_constant_for(source: Node, node: Node) -> bool:
    # A constant that the user put on another task is traffic that a test may count on.
    return source.op == "Const" and (
        source.movable or task_of(source.device) == task_of(node.device)
    )


def _evaluate(node: Node, constants: list[Node], max_bytes: int) -> Node:
    if node.output_dtype(0) in OPAQUE:
        return node
    try:
        values = [np.asarray(constant.attrs["value"]) for constant in constants]
        # Large variables start from a Fill, which is not worth making only to measure it.
        if node.op == "Fill" and math.prod(values[0].tolist()) > max_bytes:
            return node
        with np.errstate(all="ignore"):
            kernel = node.definition.bind(node.name, node.attrs, _HOST)
            value = kernel(*values)
    except Exception:
        # The step reports it, unless the node is in a branch that is not taken.
        return node
    if value.nbytes > max_bytes:
        return node
    controls = (name for other in (node, *constants) for name in other.controls)
    attrs = {"dtype": node.output_dtype(0), "value": value}
    anywhere = node.anywhere and all(constant.movable for constant in constants)
    return Node(
        node.name, "Const", (), tuple(dict.fromkeys(controls)), node.device, attrs, (), anywhere
    )
