"""The one graph form. Every front end produces it, and every pass maps it to itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simcluster.errors import InvalidArgumentError, StatusError, UnimplementedError
from simcluster.kernels import OPS, OpDef
from simcluster.wire.dtypes import DType


class Output(NamedTuple):
    """A tensor: one output of a node."""

    node: str
    port: int = 0

    @staticmethod
    def parse(name: str) -> Output:
        node, colon, port = name.rpartition(":")
        return Output(node, int(port)) if colon and port.isdecimal() else Output(name)

    def __str__(self) -> str:
        return f"{self.node}:{self.port}"


@dataclass(slots=True)
class Node:
    """Passes share nodes between graphs, so they copy a node instead of changing it."""

    name: str
    op: str
    inputs: tuple[Output, ...] = ()
    controls: tuple[str, ...] = ()
    """Nodes that must have run before this one."""
    device: str = ""
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def predecessors(self) -> Iterator[str]:
        for source in self.inputs:
            yield source.node
        yield from self.controls

    @property
    def definition(self) -> OpDef:
        if self.op not in OPS:
            raise self.blame(UnimplementedError(f"op {self.op} is not supported"))
        return OPS[self.op]

    def output_dtypes(self) -> list[DType]:
        definition = self.definition
        try:
            return definition.output_dtypes(self.attrs)
        except StatusError as error:
            raise self.blame(error) from None

    def output_dtype(self, port: int) -> DType:
        dtypes = self.output_dtypes()
        if port >= len(dtypes):
            raise InvalidArgumentError(f"node {self.name!r} has no output {port}")
        return dtypes[port]

    def blame(self, error: StatusError) -> StatusError:
        """Name this node in the form from which TensorFlow's client finds its source line."""
        return type(error)(f"{error.message}\n\t [[{{{{node {self.name}}}}}]]")


@dataclass
class OpGraph:
    nodes: dict[str, Node] = field(default_factory=dict)
    functions: dict[str, Any] = field(default_factory=dict)
    """The library: FunctionDef messages, which are imported when first called."""

    def node(self, name: str) -> Node:
        if name not in self.nodes:
            raise InvalidArgumentError(f"the graph has no node {name!r}")
        return self.nodes[name]

    def dtype(self, tensor: Output) -> DType:
        return self.node(tensor.node).output_dtype(tensor.port)
