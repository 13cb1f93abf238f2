"""Reductions of the rows that share a segment id."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.rows import as_rows, checked_rows, fold_rows

_UFUNCS = {"Sum": "add", "Prod": "multiply", "Min": "minimum", "Max": "maximum"}


def reduce_segments(xp: Namespace, kind: str, data: Array, ids: Array, count: int) -> Array:
    """Rows whose id is negative are left out. An empty segment holds the reduction's identity."""
    if data.shape[: ids.ndim] != ids.shape:
        raise InvalidArgumentError(
            f"data of shape {list(data.shape)} does not start with {list(ids.shape)}, "
            "the shape of the segment ids"
        )
    shape = (count, *data.shape[ids.ndim :])
    result = xp.full(shape, _identity(kind, data.dtype), data.dtype)
    if data.size:
        data, ids = as_rows(data, ids.ndim), ids.ravel()
        if ids[ids.argmin()] < 0:
            data, ids = data[ids >= 0], ids[ids >= 0]
        rows = checked_rows(xp, ids, count)
        fold_rows(xp, getattr(xp, _UFUNCS[kind]), as_rows(result), rows, data)
    return result


def segment_count(num_segments: Array) -> int:
    if num_segments.ndim or num_segments < 0:
        raise InvalidArgumentError(f"{num_segments} is not a number of segments")
    return int(num_segments)


def _identity(kind: str, dtype: np.dtype[np.generic]) -> Array:
    if kind in ("Sum", "Prod"):
        return int(kind == "Prod")
    limits = ml_dtypes.iinfo(dtype) if dtype.kind in "iu" else ml_dtypes.finfo(dtype)
    return limits.max if kind == "Min" else limits.min


def _define_unsorted(kind: str) -> None:
    @op(
        f"UnsortedSegment{kind}",
        "data: T, segment_ids: Tindices, num_segments: Tnumsegments=int32 -> output: T",
    )
    def unsorted_segment(data: Array, ids: Array, num_segments: Array, *, xp: Namespace) -> Array:
        return reduce_segments(xp, kind, data, ids, segment_count(num_segments))


for _kind in _UFUNCS:
    _define_unsorted(_kind)
