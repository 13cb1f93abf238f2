"""Ops that read a shape, compute with shapes, or give the same elements another shape."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import axis_index, scalar_or_vector, vector
from simcluster.kernels.registry import Array, Kernel, op, op_factory
from simcluster.wire.dtypes import DType


@op_factory("Shape", "input: T -> output: out_type=int32")
def shape(*, out_type: DType) -> Kernel:
    dtype = out_type.numpy
    return lambda x: np.array(x.shape, dtype)


@op_factory("ShapeN", "input: N*T -> output: N*out_type=int32")
def shape_n(*, out_type: DType) -> Kernel:
    dtype = out_type.numpy
    return lambda *values: [np.array(x.shape, dtype) for x in values]


@op_factory("Size", "input: T -> output: out_type=int32")
def size(*, out_type: DType) -> Kernel:
    dtype = out_type.numpy
    return lambda x: np.array(x.size, dtype)


@op("Rank", "input: T -> output: int32")
def rank(x: Array) -> Array:
    return np.array(x.ndim, np.int32)


@op("Reshape", "tensor: T, shape: Tshape=int32 -> output: T")
def reshape(x: Array, shape: Array) -> Array:
    sizes = shape.tolist() if shape.ndim == 1 else scalar_or_vector(shape, "shape")
    for size in sizes:
        if size < -1:
            raise InvalidArgumentError(f"cannot reshape to {sizes}: size {size} is negative")
    if 0 in sizes and -1 in sizes:
        # numpy calls this ambiguous. TensorFlow leaves the zeros out of both products.
        known = -math.prod(filter(None, sizes))
        sizes[sizes.index(-1)] = math.prod(filter(None, x.shape)) // known
    return x.reshape(sizes)


@op("ExpandDims", "input: T, dim: Tdim=int32 -> output: T")
def expand_dims(x: Array, dim: Array) -> Array:
    return x[new_axis_index(dim.item(), x.ndim)]


@functools.cache
def new_axis_index(axis: int, rank: int) -> tuple[slice | None, ...]:
    """The index that gives an array of that rank one more axis."""
    return (slice(None),) * axis_index(axis, rank + 1) + (None,)


@op("Squeeze", "input: T -> output: T")
def squeeze(x: Array, *, squeeze_dims: Sequence[int] = ()) -> Array:
    if not squeeze_dims:
        return x.squeeze()
    return x.squeeze(tuple({axis_index(axis, x.ndim) for axis in squeeze_dims}))


@op("Transpose", "x: T, perm: Tperm=int32 -> y: T")
def transpose(x: Array, perm: Array) -> Array:
    return x.transpose(vector(perm, "perm", x.ndim))


@op("ConjugateTranspose", "x: T, perm: Tperm=int32 -> y: T")
def conjugate_transpose(x: Array, perm: Array) -> Array:
    return transpose(x.conj() if x.dtype.kind == "c" else x, perm)


@op("InvertPermutation", "x: T=int32 -> y: T")
def invert_permutation(x: Array) -> Array:
    if sorted(vector(x, "x")) != list(range(x.size)):
        raise InvalidArgumentError(f"{x} is not a permutation")
    return x.argsort().astype(x.dtype)


@op("BroadcastArgs", "s0: T=int32, s1: T -> r0: T")
def broadcast_args(s0: Array, s1: Array) -> Array:
    pairs = _aligned_sizes(vector(s0, "s0"), vector(s1, "s1"))
    return np.array([right if left == 1 else left for left, right in pairs], s0.dtype)


@op("BroadcastGradientArgs", "s0: T=int32, s1: T -> r0: T, r1: T")
def broadcast_gradient_args(s0: Array, s1: Array) -> list[Array]:
    left, right = vector(s0, "s0"), vector(s1, "s1")
    if left == right:
        return [np.empty(0, s0.dtype)] * 2
    left_axes, right_axes = [], []
    for axis, (left_size, right_size) in enumerate(_aligned_sizes(left, right)):
        if left_size == 1:
            left_axes.append(axis)
        if right_size == 1:
            right_axes.append(axis)
    return [np.array(left_axes, s0.dtype), np.array(right_axes, s0.dtype)]


def _aligned_sizes(left: list[int], right: list[int]) -> list[tuple[int, int]]:
    """The two sizes that meet on each axis of a broadcast."""
    extra = len(left) - len(right)
    pairs = list(zip([1] * -extra + left, [1] * extra + right, strict=True))
    for pair in pairs:
        if pair[0] != pair[1] and 1 not in pair:
            raise InvalidArgumentError(f"Incompatible shapes: {left} vs. {right}")
    return pairs
