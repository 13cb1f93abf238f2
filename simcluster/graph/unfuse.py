"""Take apart the fused ops that TensorFlow's master puts in the partitions that it sends us."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from simcluster.graph.form import Node, Output
from simcluster.wire.dtypes import DType

_FIRST_OPS = {
    "_FusedMatMul": "MatMul",
    "_FusedConv2D": "Conv2D",
    "_FusedConv3D": "Conv3D",
    "_FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "_MklFusedBatchMatMulV2": "BatchMatMulV2",
}
STOCK_FUSIONS = frozenset(
    {*_FIRST_OPS, "_FusedBatchNormEx", "_MklLayerNorm", "_MklSwish", "_UnaryOpsComposition"}
)
_FURTHER_INPUTS = {"BiasAdd": 1, "Add": 1, "Mul": 1, "FusedBatchNorm": 4}


def unfuse(node: Node) -> list[Node]:
    """Plain nodes, the last of which has the name and the outputs of `node`."""
    attrs = {"T": DType.float32, **node.attrs}
    parts = _Parts(replace(node, attrs=attrs))
    x, *rest = node.inputs
    statistics = []
    if node.op in _FIRST_OPS:
        x = parts.add(_FIRST_OPS[node.op], x, rest.pop(0))
        settings = {"alpha": attrs.get("leakyrelu_alpha", 0.2), "is_training": False}
        for op in attrs["fused_ops"]:
            further = [rest.pop(0) for _ in range(_FURTHER_INPUTS.get(op, 0))]
            x = parts.add(op, x, *further, **settings)
    elif node.op == "_FusedBatchNormEx":
        x = parts.add("FusedBatchNormV3", x, *rest[:4])
        statistics = [(Output(x.node, port), attrs["U"]) for port in range(1, 6)]
        for side_input in rest[4:]:
            x = parts.add("Add", x, side_input)
        x = parts.add(attrs.get("activation_mode", "Identity"), x)
    elif node.op == "_MklLayerNorm":
        x = parts.layer_norm(x, rest[0], rest[1], attrs.get("epsilon", 0.001))
    else:
        for op in attrs.get("op_names", [node.op]):
            x = parts.add(op, x)
    outputs, dtypes = zip((x, attrs["T"]), *statistics, strict=True)
    return [*parts.nodes, Node(node.name, "IdentityN", outputs, (), node.device, {"T": dtypes})]


class _Parts:
    def __init__(self, fused: Node) -> None:
        self.nodes: list[Node] = []
        self._fused = fused

    def add(self, op: str, *inputs: Output | float, **settings: Any) -> Output:
        """Each part has all attributes of the fused node, and its kernel picks those it knows."""
        fused = self._fused
        sources = tuple(i if isinstance(i, Output) else self._constant(i) for i in inputs)
        if op in ("_MklSwish", "GeluExact", "GeluApproximate"):
            return self.add("Mul", sources[0], self._gate(op, sources[0]))
        name, attrs = f"{fused.name}/_part_{len(self.nodes)}", {**fused.attrs, **settings}
        self.nodes.append(Node(name, op, sources, fused.controls, fused.device, attrs))
        return Output(name)

    def layer_norm(self, x: Output, scale: Output, offset: Output, epsilon: float) -> Output:
        add, last_axis = self.add, self._constant(-1, DType.int32)
        centred = add("Sub", x, add("Mean", x, last_axis, keep_dims=True))
        variance = add("Mean", add("Square", centred), last_axis, keep_dims=True)
        normal = add("Mul", centred, add("Rsqrt", add("Add", variance, epsilon)))
        return add("Add", add("Mul", normal, scale), offset)

    def _gate(self, activation: str, x: Output) -> Output:
        """What the activation multiplies its input by."""
        add = self.add
        if activation == "_MklSwish":
            return add("Sigmoid", x)
        if activation == "GeluExact":
            curve = add("Erf", add("Mul", x, math.sqrt(0.5)))
        else:
            cubic = add("Add", x, add("Mul", add("Pow", x, 3), 0.044715))
            curve = add("Tanh", add("Mul", cubic, math.sqrt(2 / math.pi)))
        return add("Mul", add("Add", curve, 1), 0.5)

    def _constant(self, number: float, dtype: DType | None = None) -> Output:
        dtype = dtype or self._fused.attrs["T"]
        constant = self.add("Const", dtype=dtype, value=np.asarray(number, dtype.numpy))
        # This puts the constant in the fused node's loop.
        self.nodes[-1].controls = (self._fused.inputs[0].node,)
        return constant
