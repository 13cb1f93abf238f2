"""Write GraphDefs node by node, with none of the builder's checks."""

import numpy as np

from simcluster.graph.form import Node, Output
from simcluster.graph.graphdef import export_graph
from simcluster.wire.attrs import FunctionRef
from simcluster.wire.dtypes import DType

FLOAT = DType.float32


def node(name, op, *inputs, device="", **attrs):
    """An input that starts with "^" is a control input. `T` is float32 unless given."""
    data = tuple(Output.parse(source) for source in inputs if source[0] != "^")
    controls = tuple(source[1:] for source in inputs if source[0] == "^")
    return Node(name, op, data, controls, device, {"T": FLOAT} | attrs)


def const(name, value, *controls, device=""):
    value = np.asarray(value, np.float32 if isinstance(value, float) else None)
    return node(name, "Const", *controls, device=device, dtype=DType.of(value.dtype), value=value)


def call(name, function, *inputs):
    return node(name, "PartitionedCall", *inputs, f=FunctionRef(function))


def graph_def(nodes, **functions):
    """A function is its result and its nodes. It takes one float, `x`."""
    graph = export_graph(nodes)
    for name, (result, *body) in functions.items():
        function = graph.library.function.add(node_def=export_graph(body).node, ret={"y": result})
        function.signature.name = name
        function.signature.input_arg.add(name="x", type=FLOAT.value)
        function.signature.output_arg.add(name="y", type=FLOAT.value)
    return graph
