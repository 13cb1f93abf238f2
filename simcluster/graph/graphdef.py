"""Convert between GraphDef messages and the graph form."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from simcluster.errors import InvalidArgumentError
from simcluster.graph.collector import collector_paused
from simcluster.graph.form import Node, Nodes, Output
from simcluster.wire.attrs import WireAttrs, encode_attrs
from simcluster.wire.graph_pb2 import GraphDef, NodeDef

PRODUCER_VERSION = 2474


def import_node(proto: NodeDef, tensor: Callable[[str], Output] = Output.parse) -> Node:
    """`tensor` reads the name of a data input."""
    attrs = WireAttrs(proto.attr)
    names, colocated = proto.input[:], attrs.get("_class", [])
    if not isinstance(colocated, list):
        raise InvalidArgumentError(f"attribute '_class' of node {proto.name!r} must be a list")
    return Node(
        proto.name,
        proto.op,
        tuple([tensor(name) for name in names if name[:1] != "^"]),
        tuple([name[1:] for name in names if name[:1] == "^"]),
        proto.device,
        attrs,
        tuple([str(name).removeprefix("loc:@") for name in colocated]),
    )


@collector_paused()
def import_graph(graph_def: GraphDef) -> Nodes:
    nodes: Nodes = {}
    for proto in graph_def.node:
        if proto.name in nodes:
            raise InvalidArgumentError(f"the node name {proto.name!r} is used twice")
        nodes[proto.name] = import_node(proto)
    return nodes


def export_graph(nodes: Iterable[Node]) -> GraphDef:
    graph_def = GraphDef()
    graph_def.versions.producer = PRODUCER_VERSION
    for node in nodes:
        inputs = [str(source) if source.port else source.node for source in node.inputs]
        inputs += [f"^{name}" for name in node.controls]
        proto = graph_def.node.add(name=node.name, op=node.op, input=inputs, device=node.device)
        encode_attrs(node.attrs, proto.attr)
        if "_class" in node.attrs:
            del proto.attr["_class"]
        if node.colocated:
            encode_attrs({"_class": [f"loc:@{name}" for name in node.colocated]}, proto.attr)
    return graph_def
