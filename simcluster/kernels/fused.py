"""A run of elementwise ops as one kernel, which keeps its intermediate values in the cache."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from simcluster.kernels.context import KernelContext
from simcluster.kernels.registry import OPS, Array, Kernel, Namespace, op_factory
from simcluster.wire.dtypes import DType

FUSED = "_FusedElementwise"
FUSABLE: frozenset[str] = frozenset().union(
    ("Add", "AddV2", "Sub", "Mul", "RealDiv", "Neg", "Reciprocal", "Abs", "Maximum", "Minimum"),
    ("Square", "SquaredDifference", "Sqrt", "SqrtGrad", "Rsqrt", "RsqrtGrad", "Pow"),
    ("Exp", "Log", "Log1p", "Sin", "Cos", "Erf", "Tanh", "TanhGrad", "Sigmoid", "SigmoidGrad"),
    ("Relu", "ReluGrad", "Relu6", "Elu", "EluGrad", "Softplus"),
)
"""Ops whose only attribute is the type of their inputs and their result."""

_BLOCK_ELEMENTS = 32 << 10


@op_factory(FUSED, "inputs: N*T -> output: T")
def fused(
    *,
    xp: Namespace,
    context: KernelContext,
    node: str,
    T: DType,
    ops: list[str],
    operands: list[int],
) -> Kernel:
    """`operands` has the inputs of each op in turn, as places in: our inputs, then the results."""
    places = iter(operands)
    steps = [
        (OPS[name].bind(node, {"T": T}, context), [next(places) for _ in OPS[name].inputs])
        for name in ops
    ]

    def evaluate(inputs: Sequence[Array]) -> Array:
        values = list(inputs)
        for kernel, sources in steps:
            values.append(kernel(*[values[source] for source in sources]))
        return values[-1]

    def run(*inputs: Array) -> Array:
        if max([x.size for x in inputs]) <= 2 * _BLOCK_ELEMENTS:
            return evaluate(inputs)
        shape = np.broadcast_shapes(*(x.shape for x in inputs))
        result = xp.empty(shape, T.numpy)
        rows = max(_BLOCK_ELEMENTS // max(math.prod(shape[1:]), 1), 1)
        for start in range(0, shape[0], rows):
            block = slice(start, start + rows)
            result[block] = evaluate(
                [x[block] if x.shape[:1] != (1,) and x.ndim == len(shape) else x for x in inputs]
            )
        return result

    return run
