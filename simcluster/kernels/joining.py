"""Ops that join arrays along an axis, and those that split them again."""

from __future__ import annotations

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import axis_index, scalar, vector
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.shapes import new_axis_index


@op("Pack", "values: N*T -> output: T")
def pack(*values: Array, xp: Namespace, axis: int = 0) -> Array:
    if axis == 0 and not values[0].dtype.hasobject:
        return xp.array(values)
    index = new_axis_index(axis, values[0].ndim)
    return xp.concatenate([value[index] for value in values], axis)


@op("Unpack", "value: T -> output: num*T")
def unpack(x: Array, *, num: int, axis: int = 0) -> list[Array]:
    axis = axis_index(axis, x.ndim)
    if x.shape[axis] != num:
        raise InvalidArgumentError(f"axis {axis} of shape {list(x.shape)} must have size {num}")
    before = (slice(None),) * axis
    return [x[(*before, i, ...)] for i in range(num)]


@op("ConcatV2", "values: N*T, axis: Tidx=int32 -> output: T")
def concat_v2(*inputs: Array, xp: Namespace) -> Array:
    return xp.concatenate(inputs[:-1], inputs[-1].item())


@op("Concat", "concat_dim: int32, values: N*T -> output: T")
def concat(axis: Array, *values: Array, xp: Namespace) -> Array:
    return concat_v2(*values, axis, xp=xp)


@op("ConcatOffset", "concat_dim: int32, shape: N*shape_type=int32 -> offset: N*shape_type")
def concat_offset(concat_dim: Array, *shapes: Array) -> list[Array]:
    first = vector(shapes[0], "shape")
    axis = axis_index(scalar(concat_dim, "concat_dim"), len(first))
    offsets, position = [], [0] * len(first)
    for shape in shapes:
        offsets.append(np.array(position, shape.dtype))
        sizes = vector(shape, "shape", len(first))
        position[axis] += sizes[axis]
        sizes[axis] = first[axis]
        if sizes != first:
            raise InvalidArgumentError(f"shapes {first} and {shape} differ off axis {axis}")
    return offsets


@op("Split", "split_dim: int32, value: T -> output: num_split*T")
def split(split_dim: Array, x: Array, *, num_split: int) -> list[Array]:
    axis = axis_index(scalar(split_dim, "split_dim"), x.ndim)
    return _pieces(x, axis, [x.shape[axis] // num_split] * num_split)


@op("SplitV", "value: T, size_splits: Tlen=int64, split_dim: int32 -> output: num_split*T")
def split_v(x: Array, size_splits: Array, split_dim: Array, *, num_split: int) -> list[Array]:
    axis = axis_index(split_dim.item(), x.ndim)
    sizes = vector(size_splits, "size_splits", num_split)
    if -1 in sizes and num_split > 1:
        sizes[sizes.index(-1)] = x.shape[axis] - sum(sizes) - 1
    return _pieces(x, axis, sizes)


def _pieces(x: Array, axis: int, sizes: list[int]) -> list[Array]:
    if sum(sizes) != x.shape[axis] or min(sizes) < 0:
        raise InvalidArgumentError(f"cannot split axis {axis} of {list(x.shape)} into {sizes}")
    before = (slice(None),) * axis
    pieces, start = [], 0
    for size in sizes:
        pieces.append(x[(*before, slice(start, start + size))])
        start += size
    return pieces
