"""The one graph form. Every front end produces it, and every pass maps it to itself."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simcluster.errors import InvalidArgumentError, NotFoundError, StatusError, UnimplementedError
from simcluster.kernels import OPS, OpDef
from simcluster.wire.dtypes import DType

OPAQUE = (DType.resource, DType.variant)
"""Handles and variants, which never leave their task."""
_FREE_OPS = frozenset({"Const", "Identity", "NoOp", "Placeholder", "Enter", "_Arg"})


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
    colocated: tuple[str, ...] = ()
    """Nodes that must be on the same device as this one."""
    anywhere: bool = False
    """Set by placement if nothing ties the node to the task that it was given."""

    @property
    def movable(self) -> bool:
        """Whether each task that needs the node gets a copy, which costs less than a transfer."""
        return self.anywhere and self.op in _FREE_OPS

    def predecessors(self) -> list[str]:
        return [source[0] for source in self.inputs] + list(self.controls)

    @property
    def definition(self) -> OpDef:
        if self.op not in OPS:
            raise self.blame(UnimplementedError(f"op {self.op} is not supported"))
        return OPS[self.op]

    def input_dtypes(self) -> list[DType]:
        return self._dtypes(self.definition.input_dtypes)

    def output_dtypes(self) -> list[DType]:
        return self._dtypes(self.definition.output_dtypes)

    def _dtypes(self, listing: Callable[[Mapping[str, Any]], list[DType]]) -> list[DType]:
        try:
            dtypes = listing(self.attrs)
            if {DType}.issuperset(map(type, dtypes)):
                return dtypes
        except StatusError as error:
            raise self.blame(error) from None
        except TypeError:
            pass
        raise self.blame(InvalidArgumentError("an attribute that must hold types does not"))

    def output_dtype(self, port: int) -> DType:
        dtypes = self.output_dtypes()
        if port >= len(dtypes):
            raise InvalidArgumentError(f"node {self.name!r} has no output {port}")
        return dtypes[port]

    def known_dtype(self, port: int) -> DType | None:
        """None if the node is unsupported or malformed. That matters once a step needs it."""
        try:
            return self.output_dtype(port)
        except StatusError:
            return None

    def is_reference(self, port: int) -> bool:
        outputs = self.definition.outputs
        return port < len(outputs) and outputs[port].is_ref

    def takes_reference(self, position: int) -> bool:
        inputs = OPS[self.op].inputs if self.op in OPS else ()
        return bool(inputs) and inputs[min(position, len(inputs) - 1)].is_ref

    def blame(self, error: StatusError) -> StatusError:
        """Name this node in the form from which TensorFlow's client finds its source line."""
        return type(error)(f"{error.message}\n\t [[{{{{node {self.name}}}}}]]")


Nodes = dict[str, Node]
"""A graph: its nodes by name."""


def find(nodes: Nodes, name: str) -> Node:
    if name not in nodes:
        raise NotFoundError(f"the graph has no node {name!r}")
    return nodes[name]
