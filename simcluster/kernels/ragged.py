"""Ragged tensors: flat values, and for each ragged axis the places where its rows split."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels.arguments import scalar, vector
from simcluster.kernels.binning import dense_bincount
from simcluster.kernels.registry import Array, op
from simcluster.kernels.rows import checked_rows
from simcluster.kernels.sparse import dense_shape
from simcluster.kernels.strings import cells_of, splits_of
from simcluster.wire.dtypes import DType


def row_lengths(splits: Array, count: int) -> Array:
    """The lengths, once the splits are seen to divide `count` items."""
    if splits.ndim != 1 or not splits.size or splits[0] or splits[-1] != count:
        raise InvalidArgumentError(f"the splits {splits} must run from 0 to {count}")
    lengths = np.diff(splits).astype(np.int64)
    if (lengths < 0).any():
        raise InvalidArgumentError(f"the splits {splits} must be sorted")
    return lengths


def rows_of(values: Array, splits: Array) -> list[list[Any]]:
    items = vector(values, "values")
    row_lengths(splits, len(items))
    return [items[start:stop] for start, stop in itertools.pairwise(splits.tolist())]


def _nested_lengths(splits: Sequence[Array], values: Array) -> list[Array]:
    counts = [*(inner.size - 1 for inner in splits[1:]), len(values)]
    return list(map(row_lengths, splits, counts))


def _coordinates(nested_lengths: Sequence[Array]) -> tuple[Array, list[int]]:
    """Where each of the flat values lies, and the smallest shape that holds them all."""
    height = len(nested_lengths[0])
    indices = np.arange(height)[:, None]
    for lengths in nested_lengths:
        rows, columns = cells_of(lengths)
        indices = np.column_stack([indices[rows], columns])
    return indices, [height, *(int(lengths.max(initial=0)) for lengths in nested_lengths)]


@op(
    "RaggedTensorToSparse",
    "splits: RAGGED_RANK*Tsplits=int64, values: T"
    " -> sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64",
)
def ragged_tensor_to_sparse(*inputs: Array) -> tuple[Array, Array, Array]:
    *splits, values = inputs
    inner = values.shape[1:]
    uniform = [np.full(np.prod(values.shape[: i + 1]), size) for i, size in enumerate(inner)]
    indices, shape = _coordinates([*_nested_lengths(splits, values), *uniform])
    return indices, values.ravel(), np.array([*shape[: len(splits) + 1], *inner], np.int64)


@op(
    "RaggedTensorToTensor",
    "shape: Tshape, values: T, default: T, partitions: num_row_partition_tensors*Tindex"
    " -> result: T",
)
def ragged_tensor_to_tensor(
    shape: Array, values: Array, default: Array, *parts: Array, row_partition_types: Sequence[str]
) -> Array:
    indices, outer = _coordinates(_partition_lengths(parts, row_partition_types, len(values)))
    dims = [*outer, *values.shape[1:]]
    wanted = vector(shape, "shape", len(dims)) if shape.ndim else [-1] * len(dims)
    dims = [size if given < 0 else given for size, given in zip(dims, wanted, strict=True)]
    outer, inner = dims[: len(outer)], tuple(dims[len(outer) :])
    if inner != values.shape[1:]:
        raise InvalidArgumentError(f"values {list(values.shape)} do not fit the shape {wanted}")
    dense = np.empty(dims, values.dtype)
    dense[...] = np.broadcast_to(default, inner)
    inside = (indices < outer).all(1)
    dense[tuple(indices[inside].T)] = values[inside]
    return dense


def _partition_lengths(parts: Sequence[Array], kinds: Sequence[str], count: int) -> list[Array]:
    """The row lengths of each axis, whether it is given by splits or by the row of each item."""
    axes = list(zip(kinds, parts, strict=True))
    sizes = [scalar(axes.pop(0)[1], "the first size")] if kinds[0] == "FIRST_DIM_SIZE" else []
    for kind, part in axes:
        if kind not in ("ROW_SPLITS", "VALUE_ROWIDS") or (kind != "ROW_SPLITS" and not sizes):
            raise UnimplementedError(f"row_partition_types {list(kinds)} are not supported")
        if kind == "ROW_SPLITS":
            sizes = [*(sizes or [part.size - 1]), int(part[-1])]
        else:
            sizes.append(len(part))
    sizes[-1] = count
    nested = []
    for (kind, part), height, items in zip(axes, sizes, sizes[1:], strict=False):
        splits = part
        if kind == "VALUE_ROWIDS":
            if (np.diff(part) < 0).any():
                raise InvalidArgumentError(f"the rows {part} must be sorted")
            splits = part.searchsorted(np.arange(height + 1))
        nested.append(row_lengths(splits, items))
    return nested


@op(
    "RaggedGather",
    "splits: PARAMS_RAGGED_RANK*Tsplits=int64, values: Tvalues, indices: Tindices"
    " -> output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, output_dense_values: Tvalues",
)
def ragged_gather(*inputs: Array) -> list[Array]:
    *nested_splits, values, indices = inputs
    shape, dtype = indices.shape, nested_splits[0].dtype
    result = [
        np.arange(np.prod(shape[:axis]) + 1, dtype=dtype) * shape[axis]
        for axis in range(1, len(shape))
    ]
    nested_lengths = _nested_lengths(nested_splits, values)
    chosen = checked_rows(np, indices.ravel(), len(nested_lengths[0]))
    for splits, lengths in zip(nested_splits, nested_lengths, strict=True):
        result.append(splits_of(lengths[chosen], dtype))
        rows, columns = cells_of(lengths[chosen])
        chosen = splits[chosen][rows] + columns
    # A scalar index selects one row, whose own axis is then not ragged.
    return [*result[0 if shape else 1 :], values[chosen]]


@op(
    "RaggedRange",
    "starts: T=int32, limits: T, deltas: T -> rt_nested_splits: Tsplits=int64, rt_dense_values: T",
)
def ragged_range(*inputs: Array, Tsplits: DType) -> tuple[Array, Array]:
    if len({x.shape for x in inputs if x.ndim}) > 1 or any(x.ndim > 1 for x in inputs):
        raise InvalidArgumentError("the inputs must be scalars, or vectors of one length")
    starts, limits, deltas = np.broadcast_arrays(*map(np.atleast_1d, inputs))
    if not deltas.all():
        raise InvalidArgumentError("Requires delta != 0")
    is_real = starts.dtype.kind == "f"
    counts = np.ceil((limits - starts) / deltas) if is_real else -((starts - limits) // deltas)
    lengths = counts.clip(0).astype(np.int64)
    rows, columns = cells_of(lengths)
    values = starts[rows] + columns.astype(starts.dtype) * deltas[rows]
    return splits_of(lengths, Tsplits.numpy), values


@op("RaggedBincount", "splits: int64, values: Tidx, size: Tidx, weights: T -> output: T")
def ragged_bincount(
    splits: Array, values: Array, size: Array, weights: Array, *, binary_output: bool = False
) -> Array:
    lengths = row_lengths(splits, len(values))
    return _count_by_row(cells_of(lengths)[0], len(lengths), values, size, weights, binary_output)


@op(
    "SparseBincount",
    "indices: int64, values: Tidx, shape: int64, size: Tidx, weights: T -> output: T",
)
def sparse_bincount(*inputs: Array, binary_output: bool = False) -> Array:
    indices, values, shape, size, weights = inputs
    height, *others = dense_shape(indices, values, shape)
    if not others:
        return dense_bincount(values, size, weights, xp=np, binary_output=binary_output)
    rows = checked_rows(np, indices[:, 0], height)
    return _count_by_row(rows, height, values, size, weights, binary_output)


def _count_by_row(
    rows: Array, height: int, values: Array, size: Array, weights: Array, is_binary: bool
) -> Array:
    width = scalar(size, "size")
    if width < 0 or (values < 0).any():
        raise InvalidArgumentError("the size and the values must not be negative")
    total = np.int64(height * width)
    positions = np.where(values < width, rows * width + values, total)
    bins = dense_bincount(positions, total, weights, xp=np, binary_output=is_binary)
    return bins.reshape(height, width)
