"""Ops that take a rectangular part of an array, as a view, or put one back."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import EllipsisType
from typing import Any

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import axis_index, check_shape, vector
from simcluster.kernels.filling import zeros
from simcluster.kernels.registry import Array, Kernel, Namespace, op, op_factory

Index = tuple[int | slice | EllipsisType | None, ...]
Indexer = Callable[[Array, Array, Array], Index]

_BOUNDS = "begin: Index, end: Index, strides: Index"


@functools.lru_cache(256)
def strided_indexer(
    begin_mask: int, end_mask: int, ellipsis_mask: int, new_axis_mask: int, shrink_axis_mask: int
) -> Indexer:
    """Return the function from StridedSlice's begin, end and strides to a numpy index.

    The index always holds an ellipsis, so it selects a view and never a bare element.
    """

    @functools.lru_cache(1024)
    def index_of(*bounds: int) -> Index:
        if ellipsis_mask & (ellipsis_mask - 1):
            raise InvalidArgumentError("a slice may have only one ellipsis")
        length = len(bounds) // 3
        index = tuple(entry(1 << i, *bounds[i::length]) for i in range(length))
        return index if ... in index else (*index, ...)

    def entry(bit: int, begin: int, end: int, stride: int) -> Any:
        if bit & ellipsis_mask:
            return ...
        if bit & new_axis_mask:
            return None
        if bit & shrink_axis_mask:
            if stride <= 0:
                raise InvalidArgumentError(f"a single index cannot have the stride {stride}")
            return begin
        return slice(None if bit & begin_mask else begin, None if bit & end_mask else end, stride)

    def indexer(begin: Array, end: Array, strides: Array) -> Index:
        if begin.ndim != 1 or not begin.shape == end.shape == strides.shape:
            raise InvalidArgumentError("begin, end and strides must be vectors of one length")
        return index_of(*begin.tolist(), *end.tolist(), *strides.tolist())

    return indexer


def strided_op(name: str, signature: str, **traits: Any) -> Callable[[Kernel], Kernel]:
    """Like `op_factory`, for a function that takes an Indexer for the node's masks, and `xp`."""

    def define(make_kernel: Kernel) -> Kernel:
        @op_factory(name, signature, **traits)
        def bind(
            *,
            xp: Namespace,
            begin_mask: int = 0,
            end_mask: int = 0,
            ellipsis_mask: int = 0,
            new_axis_mask: int = 0,
            shrink_axis_mask: int = 0,
        ) -> Kernel:
            masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
            return make_kernel(strided_indexer(*masks), xp)

        return make_kernel

    return define


@strided_op("StridedSlice", f"input: T, {_BOUNDS} -> output: T")
def strided_slice(indexer: Indexer, xp: Namespace) -> Kernel:
    return lambda x, begin, end, strides: x[indexer(begin, end, strides)]


@strided_op("StridedSliceGrad", f"shape: Index, {_BOUNDS}, dy: T -> output: T")
def strided_slice_grad(indexer: Indexer, xp: Namespace) -> Kernel:
    def kernel(shape: Array, begin: Array, end: Array, strides: Array, dy: Array) -> Array:
        result = zeros(vector(shape, "shape"), dy.dtype, xp)
        part = result[indexer(begin, end, strides)]
        check_shape(dy, "dy", part.shape)
        part[...] = dy
        return result

    return kernel


@strided_op("TensorStridedSliceUpdate", f"input: T, {_BOUNDS}, value: T -> output: T")
def tensor_strided_slice_update(indexer: Indexer, xp: Namespace) -> Kernel:
    def kernel(x: Array, begin: Array, end: Array, strides: Array, value: Array) -> Array:
        result = xp.array(x)
        part = result[indexer(begin, end, strides)]
        if part.size:
            part[...] = value
        return result

    return kernel


@op("Slice", "input: T, begin: Index, size: Index -> output: T")
def slice_(x: Array, begin: Array, size: Array) -> Array:
    return x[_box(x.shape, *vector(begin, "begin", x.ndim), *vector(size, "size", x.ndim))]


@functools.lru_cache(1024)
def _box(shape: tuple[int, ...], *begin_and_size: int) -> Index:
    index = []
    for axis, limit in enumerate(shape):
        begin, size = begin_and_size[axis :: len(shape)]
        end = limit if size == -1 else begin + size
        if not 0 <= begin <= end <= limit:
            raise InvalidArgumentError(
                f"begin {begin} and size {size} do not fit axis {axis} of shape {list(shape)}"
            )
        index.append(slice(begin, end))
    return (*index, ...)


@op("ReverseV2", "tensor: T, axis: Tidx=int32 -> output: T")
def reverse(x: Array, axis: Array) -> Array:
    axes = {axis_index(given, x.ndim) for given in vector(axis, "axis")}
    if len(axes) != axis.size:
        raise InvalidArgumentError(f"the axes {axis} are not distinct")
    return x[(*[slice(None, None, -1 if i in axes else 1) for i in range(x.ndim)], ...)]
