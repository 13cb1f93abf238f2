"""Distinct values, in the order in which they first occur."""

from __future__ import annotations

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import axis_index, vector
from simcluster.kernels.registry import Array, Kernel, Namespace, op
from simcluster.kernels.rows import as_rows, group_sorted
from simcluster.wire.dtypes import DType

_MAX_TABLE_SIZE = 1 << 20


@op("Unique", "x: T -> y: T, idx: out_idx=int32")
def unique(x: Array, *, xp: Namespace, out_idx: DType) -> tuple[Array, Array]:
    if x.ndim != 1:
        raise InvalidArgumentError(f"expected a vector, not shape {list(x.shape)}")
    positions = xp.arange(len(x), dtype=out_idx.numpy)
    first = _first_positions(xp, x, positions)
    kept = (first == positions).nonzero()[0]
    ranks = xp.empty_like(positions)
    ranks[kept] = positions[: len(kept)]
    return x.take(kept), ranks.take(first)


@op("UniqueV2", "x: T, axis: Taxis=int64 -> y: T, idx: out_idx=int32")
def unique_along(x: Array, axes: Array, *, xp: Namespace, out_idx: DType) -> tuple[Array, Array]:
    chosen = [axis_index(axis, x.ndim) for axis in vector(axes, "axis")]
    if len(chosen) > 1:
        raise InvalidArgumentError(f"expected one axis or none, not {chosen}")
    if not chosen or x.ndim == 1:
        return unique(x, xp=xp, out_idx=out_idx)
    seen: dict[tuple[object, ...], int] = {}
    slices = as_rows(xp.moveaxis(x, chosen[0], 0)).tolist()
    first = xp.array([seen.setdefault(tuple(row), at) for at, row in enumerate(slices)], np.int64)
    kept, idx = unique(first, xp=xp, out_idx=out_idx)
    return x.take(kept, chosen[0]), idx


def _define_with_counts(name: str, inputs: str, kernel: Kernel) -> None:
    @op(name, f"{inputs} -> y: T, idx: out_idx=int32, count: out_idx")
    def with_counts(*inputs: Array, xp: Namespace, out_idx: DType) -> tuple[Array, Array, Array]:
        y, idx = kernel(*inputs, xp=xp, out_idx=out_idx)
        return y, idx, xp.bincount(idx).astype(idx.dtype)


_define_with_counts("UniqueWithCounts", "x: T", unique)
_define_with_counts("UniqueWithCountsV2", "x: T, axis: Taxis=int64", unique_along)


def _first_positions(xp: Namespace, x: Array, positions: Array) -> Array:
    """For each element, where its value first occurs. NaN equals nothing."""
    if x.dtype == object:
        seen: dict[bytes, int] = {}
        return np.array([seen.setdefault(word, at) for at, word in enumerate(x)], np.int64)
    if x.dtype.kind == "i" and len(x):
        keys = x.astype(np.int64, copy=False)
        unsigned = keys.view(np.uint64)
        size = int(unsigned[unsigned.argmax()]) + 1
        if size <= _MAX_TABLE_SIZE:
            # Small ids index a table, of which only the entries in use are ever touched.
            table = xp.empty(size, positions.dtype)
            table[keys] = len(x)
            xp.minimum.at(table, keys, positions)
            return table.take(keys)
    if x.dtype.name.endswith("float16"):
        # TensorFlow hashes the bits of these types, so it tells 0 from -0.
        x = xp.where(xp.isnan(x), np.float32("nan"), x.view(np.uint16))
    order = x.argsort()
    groups = group_sorted(xp, x.take(order), order)
    first = xp.empty_like(positions)
    first[order] = xp.minimum.reduceat(order, groups.starts).repeat(groups.counts)
    return first
