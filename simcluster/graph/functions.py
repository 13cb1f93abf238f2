"""The functions of a graph's library, in the graph form."""

from __future__ import annotations

from collections.abc import Iterable

from simcluster.errors import InvalidArgumentError, NotFoundError, StatusError
from simcluster.graph.form import OPAQUE, Node, Output
from simcluster.graph.graphdef import import_node
from simcluster.kernels import OPS
from simcluster.wire.attrs import WireAttrs
from simcluster.wire.dtypes import DType
from simcluster.wire.graph_pb2 import FunctionDef, GradientDef


class Library:
    """Functions are imported at their first call: a library holds many that never run."""

    def __init__(self) -> None:
        self.definitions: dict[str, FunctionDef] = {}
        self.gradients: dict[str, str] = {}
        self._imported: dict[str, Function] = {}

    def copy(self) -> Library:
        twin = Library()
        twin.definitions, twin._imported = dict(self.definitions), dict(self._imported)
        twin.gradients = dict(self.gradients)
        return twin

    def add(
        self, definitions: Iterable[FunctionDef], gradients: Iterable[GradientDef] = ()
    ) -> None:
        self.gradients |= {pair.function_name: pair.gradient_func for pair in gradients}
        for definition in definitions:
            self.definitions.setdefault(definition.signature.name, definition)

    def __contains__(self, name: str) -> bool:
        return name in self.definitions

    def __getitem__(self, name: str) -> Function:
        if name not in self.definitions:
            raise NotFoundError(f"the graph's library has no function {name!r}")
        if name not in self._imported:
            self._imported[name] = Function(self.definitions[name], self)
        return self._imported[name]


class Function:
    """In `body`, an argument is read as the output of a node with its name."""

    def __init__(self, definition: FunctionDef, library: Library) -> None:
        signature = definition.signature
        self.name = signature.name
        self.arguments = [arg.name for arg in signature.input_arg]
        self.argument_types = [DType.from_wire(arg.type) for arg in signature.input_arg]
        self.result_types = [DType.from_wire(arg.type) for arg in signature.output_arg]
        self._library = library
        self._protos = {proto.name: proto for proto in definition.node_def}
        self.body = [import_node(proto, self._tensor) for proto in definition.node_def]
        self.results = [
            self._tensor(definition.ret.get(arg.name, "")) for arg in signature.output_arg
        ]
        self.effects = sorted(definition.control_ret.values()) or self._unused_stateful_nodes()
        self._identities = {node.name: node for node in self.body if _is_plain_identity(node)}

    @property
    def is_self_contained(self) -> bool:
        """Whether it only computes, calls nothing, and asks for no device."""
        return set(OPAQUE).isdisjoint(self.argument_types + self.result_types) and all(
            node.op in OPS and not (OPS[node.op].stateful or node.device or "f" in node.attrs)
            for node in self.body
        )

    def passes_through(self, index: int) -> bool:
        """Whether the result at `index` is the argument at `index`."""
        source = self.results[index]
        for _ in self.body:
            if source.node not in self._identities:
                break
            source = self._identities[source.node].inputs[0]
        return source.node == self.arguments[index]

    def _unused_stateful_nodes(self) -> list[str]:
        """Functions that list no effects run every stateful node."""
        used = {name for node in self.body for name in node.predecessors()}
        used.update(result.node for result in self.results)
        stateful = (node for node in self.body if node.op in OPS and OPS[node.op].stateful)
        return [node.name for node in stateful if node.name not in used]

    def _tensor(self, name: str) -> Output:
        match name.split(":"):
            case [argument] | [argument, "0"]:
                return Output(argument)
            case [node, output, index] if node in self._protos and index.isdecimal():
                return Output(node, self._first_port(node, output) + int(index))
        raise InvalidArgumentError(f"function {self.name} has no tensor {name!r}")

    def _first_port(self, node: str, output: str) -> int:
        proto = self._protos[node]
        if proto.op in self._library:
            names = [arg.name for arg in self._library.definitions[proto.op].signature.output_arg]
            return names.index(output) if output in names else 0
        port = 0
        # Calls have one list of outputs, and an unsupported op is refused if a step needs it.
        for arg in OPS[proto.op].outputs if proto.op in OPS else ():
            if arg.name == output:
                break
            try:
                port += len(arg.dtypes(WireAttrs(proto.attr)))
            except StatusError:
                break
        return port


def _is_plain_identity(node: Node) -> bool:
    return node.op == "Identity" and len(node.inputs) == 1 and not node.controls
