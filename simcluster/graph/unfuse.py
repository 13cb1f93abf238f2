"""Take apart the fused ops that TensorFlow's master puts in the partitions that it sends us."""

from __future__ import annotations

from dataclasses import replace

from simcluster.graph.form import Node, Output

_FIRST_OPS = {
    "_FusedMatMul": "MatMul",
    "_FusedConv2D": "Conv2D",
    "_FusedConv3D": "Conv3D",
    "_FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "_MklFusedBatchMatMulV2": "BatchMatMulV2",
}
_COMPOSITION = "_UnaryOpsComposition"
_NORMALIZATION = "_FusedBatchNormEx"
STOCK_FUSIONS = frozenset({*_FIRST_OPS, _COMPOSITION, _NORMALIZATION})

_FURTHER_INPUTS = {"BiasAdd": 1, "Add": 1, "Mul": 1, "FusedBatchNorm": 4}


def unfuse(node: Node) -> list[Node]:
    """Plain nodes, the last of which has the name and the outputs of `node`."""
    if node.op == _COMPOSITION:
        return _chain(node, [(op, 0) for op in node.attrs["op_names"]])
    if node.op == _NORMALIZATION:
        return _normalization(node)
    later = [(op, _FURTHER_INPUTS.get(op, 0)) for op in node.attrs["fused_ops"]]
    attrs = {**node.attrs, "alpha": node.attrs.get("leakyrelu_alpha", 0.2), "is_training": False}
    return _chain(replace(node, attrs=attrs), [(_FIRST_OPS[node.op], 1), *later])


def _normalization(node: Node) -> list[Node]:
    """Only the first output is activated; the five statistics come straight from the first part."""
    additions = [("Add", 1)] * node.attrs.get("num_side_inputs", 0)
    steps = [
        ("FusedBatchNormV3", 4),
        *additions,
        (node.attrs.get("activation_mode", "Identity"), 0),
    ]
    chain = _chain(replace(node, name=f"{node.name}/_activated"), steps)
    outputs = (Output(chain[-1].name), *(Output(chain[0].name, port) for port in range(1, 6)))
    dtypes = [node.attrs["T"], *[node.attrs["U"]] * 5]
    return [*chain, Node(node.name, "IdentityN", outputs, (), node.device, {"T": dtypes})]


def _chain(node: Node, steps: list[tuple[str, int]]) -> list[Node]:
    """Each op takes the result so far, that many more inputs, and the attributes that it knows."""
    chain, value, rest = [], node.inputs[0], node.inputs[1:]
    for index, (op, count) in enumerate(steps, 1):
        name = node.name if index == len(steps) else f"{node.name}/_part_{index}"
        chain.append(replace(node, name=name, op=op, inputs=(value, *rest[:count])))
        value, rest = Output(name), rest[count:]
    return chain
