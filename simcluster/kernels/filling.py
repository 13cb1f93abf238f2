"""Ops that fill a new array by repeating, or by surrounding, what they are given.

The results are real arrays. A broadcast view would be cheaper here, but BLAS cannot read one.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import axis_index, check_shape, scalar, scalar_or_vector, vector
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.variants import Variant
from simcluster.wire.dtypes import DType

Sizes = tuple[int, ...]


def full(shape: Sequence[int], value: Array, xp: Namespace) -> Array:
    """`value`, broadcast to the shape."""
    result = xp.empty(shape, value.dtype)
    result[...] = value
    return result


def zeros(shape: Sequence[int], dtype: Any, xp: Namespace) -> Array:
    """The zero of strings is the empty one."""
    return full(shape, xp.array(b"", dtype), xp) if dtype.hasobject else xp.zeros(shape, dtype)


@op("Fill", "dims: index_type=int32, value: T -> output: T")
def fill(dims: Array, value: Array, *, xp: Namespace) -> Array:
    if value.shape not in ((), (1,)):
        check_shape(value, "value", ())
    return full(scalar_or_vector(dims, "dims"), value.reshape(()) if value.ndim else value, xp)


@op("Empty", "shape: int32 -> output: dtype", stateful=True)
def empty(shape: Array, *, xp: Namespace, dtype: DType) -> Array:
    """Zeros whatever `init` says, so that a run can be repeated."""
    return zeros(vector(shape, "shape"), dtype.numpy, xp)


@op("ZerosLike", "x: T -> y: T")
def zeros_like(x: Array, *, xp: Namespace) -> Array:
    return x.zeros_like() if isinstance(x, Variant) else zeros(x.shape, x.dtype, xp)


@op("OnesLike", "x: T -> y: T")
def ones_like(x: Array, *, xp: Namespace) -> Array:
    result = xp.empty(x.shape, x.dtype)
    result.fill(1)
    return result


@op("BroadcastTo", "input: T, shape: Tidx=int32 -> output: T")
def broadcast_to(x: Array, shape: Array, *, xp: Namespace) -> Array:
    sizes = tuple(vector(shape, "shape"))
    if x.ndim > len(sizes):
        raise InvalidArgumentError(f"cannot broadcast shape {list(x.shape)} to {list(sizes)}")
    return x if x.shape == sizes else full(sizes, x, xp)


@op("Tile", "input: T, multiples: Tmultiples=int32 -> output: T")
def tile(x: Array, multiples: Array, *, xp: Namespace) -> Array:
    source, repeated, result = _tiling(x.shape, *vector(multiples, "multiples", x.ndim))
    return x if result == x.shape else full(repeated, x.reshape(source), xp).reshape(result)


@functools.lru_cache(1024)
def _tiling(shape: Sizes, *multiples: int) -> tuple[Sizes, Sizes, Sizes]:
    """Tiling is a broadcast along a new axis before each of the input's."""
    if min(multiples, default=0) < 0:
        raise InvalidArgumentError(f"multiples must not be negative, but are {list(multiples)}")
    pairs = list(zip(multiples, shape, strict=True))
    source = tuple(size for _, own in pairs for size in (1, own))
    return source, sum(pairs, ()), tuple(times * size for times, size in pairs)


@op("OneHot", "indices: TI=int64, depth: int32, on_value: T, off_value: T -> output: T")
def one_hot(
    indices: Array, depth: Array, on: Array, off: Array, *, xp: Namespace, axis: int = -1
) -> Array:
    if axis < -1:
        raise InvalidArgumentError(f"axis must be -1 or in [0, {indices.ndim}], but is {axis}")
    axis = axis_index(axis, indices.ndim + 1)
    check_shape(on, "on_value", ())
    check_shape(off, "off_value", ())
    classes = scalar(depth, "depth")
    flat = indices.reshape(-1)
    result = full((flat.size, classes), off, xp)
    rows = ((flat >= 0) & (flat < classes)).nonzero()[0]
    result[rows, flat[rows]] = on
    last = indices.ndim
    return result.reshape(*indices.shape, classes).transpose(*range(axis), last, *range(axis, last))


@op("Pad", "input: T, paddings: Tpaddings=int32 -> output: T")
@op("PadV2", "input: T, paddings: Tpaddings=int32, constant_values: T -> output: T")
def pad(x: Array, paddings: Array, value: Array = None, *, xp: Namespace) -> Array:
    shape, interior = [], []
    for size, (before, after) in zip(x.shape, margins(paddings, x.ndim), strict=True):
        shape.append(before + size + after)
        interior.append(slice(before, before + size))
    if value is None:
        result = zeros(shape, x.dtype, xp)
    else:
        check_shape(value, "constant_values", ())
        result = full(shape, value, xp)
    result[(*interior, ...)] = x
    return result


def margins(paddings: Array, rank: int) -> list[list[int]]:
    """How many elements go before and after each axis."""
    check_shape(paddings, "paddings", (rank, 2))
    pairs = paddings.tolist()
    if any(before < 0 or after < 0 for before, after in pairs):
        raise InvalidArgumentError(f"paddings must not be negative, but are {pairs}")
    return pairs
