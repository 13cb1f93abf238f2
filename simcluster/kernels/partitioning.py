"""Ops that pick elements, or deal them out and collect them, by the values of an input."""

from __future__ import annotations

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import check_shape, vector
from simcluster.kernels.filling import zeros
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.wire.dtypes import DType


@op("Where", "input: T=bool -> index: int64")
def where(x: Array, *, xp: Namespace) -> Array:
    if x.ndim == 0:
        raise InvalidArgumentError("the condition must not be a scalar")
    return xp.array(x.nonzero(), np.int64).T


@op("DynamicPartition", "data: T, partitions: int32 -> outputs: num_partitions*T")
def dynamic_partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    rows = _rows(data, partitions, data.shape[partitions.ndim :])
    flat = partitions.reshape(-1)
    parts = [rows.take((flat == part).nonzero()[0], 0) for part in range(num_partitions)]
    if sum(map(len, parts)) != flat.size:
        raise InvalidArgumentError(f"a partition is not in the range [0, {num_partitions})")
    return parts


@op("DynamicStitch ParallelDynamicStitch", "indices: N*int32, data: N*T -> merged: T")
def dynamic_stitch(*inputs: Array, xp: Namespace) -> Array:
    indices, data = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    row_shape = data[0].shape[indices[0].ndim :]
    positions = xp.concatenate(indices, None)
    # On short arrays argmin and argmax take a fraction of the time of min and max.
    if positions.size and positions[positions.argmin()] < 0:
        raise InvalidArgumentError(f"index {positions.min()} is negative")
    length = int(positions[positions.argmax()]) + 1 if positions.size else 0
    merged = zeros((length, *row_shape), data[0].dtype, xp)
    for where_to, values in zip(indices, data, strict=True):
        merged[where_to.reshape(-1)] = _rows(values, where_to, row_shape)
    return merged


def _rows(data: Array, indices: Array, row_shape: tuple[int, ...]) -> Array:
    """The data as one row for each index."""
    check_shape(data, "data", indices.shape + row_shape)
    return data.reshape(indices.size, *row_shape)


@op("ListDiff", "x: T, y: T -> out: T, idx: out_idx=int32")
def list_diff(x: Array, y: Array, *, out_idx: DType) -> tuple[Array, Array]:
    excluded = set(vector(y, "y"))
    kept = [i for i, value in enumerate(vector(x, "x")) if value not in excluded]
    indices = np.array(kept, out_idx.numpy)
    return x.take(indices), indices
