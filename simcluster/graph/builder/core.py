"""Graphs under construction, and the handles to their nodes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from simcluster.errors import UsageError
from simcluster.graph.form import Node, Output
from simcluster.wire.dtypes import DType

Dims = tuple[int | None, ...]
"""A shape as far as it is known before a step. Where the rank is unknown too, None replaces it."""

_NODE_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./-]*")


class Graph:
    """Inside `with graph:`, it receives the ops that have no input to say where they belong."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        """Append-only, and each node comes after its inputs."""
        self._last_suffix: dict[str, int] = {}

    def __enter__(self) -> Graph:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])

    def unique_name(self, wanted: str) -> str:
        """Reserve this name, or else the first free one of `wanted_1`, `wanted_2`..."""
        if not _NODE_NAME.fullmatch(wanted):
            raise UsageError(
                f"{wanted!r} is not a valid name: start with a letter or a digit, "
                "and go on with those or _ . / -"
            )
        name = wanted
        while name in self._last_suffix:
            self._last_suffix[wanted] += 1
            name = f"{wanted}_{self._last_suffix[wanted]}"
        self._last_suffix[name] = 0
        return name


_entered: ContextVar[tuple[Graph, ...]] = ContextVar("entered_graphs", default=())
_process_graph = Graph()


def default_graph() -> Graph:
    """The graph of the innermost `with Graph():`, or else the one that the process shares."""
    entered = _entered.get()
    return entered[-1] if entered else _process_graph


def reset_default_graph() -> None:
    """Replace the graph that the process shares with an empty one."""
    global _process_graph
    _process_graph = Graph()


class Operation:
    """A node of a graph. Fetching it runs it for its effect."""

    def __init__(
        self,
        graph: Graph,
        node: Node,
        inputs: Sequence[Tensor],
        outputs: Sequence[tuple[DType, Dims | None]],
    ) -> None:
        self.graph = graph
        self.node = node
        self.name = node.name
        self.inputs = tuple(inputs)
        self.outputs = tuple(Tensor(self, port, *output) for port, output in enumerate(outputs))
        self.position = len(graph.nodes)
        graph.nodes.append(node)

    def __repr__(self) -> str:
        return f"<Operation {self.name!r} {self.node.op}>"


class Tensor:
    """A value that a step computes. `==` compares identities, so that it can be a key of feeds."""

    def __init__(self, op: Operation, port: int, type: DType, shape: Dims | None) -> None:
        self.op = op
        self.graph = op.graph
        self.output = Output(op.name, port)
        self.name = str(self.output)
        self.type = type
        self.shape = shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.numpy
