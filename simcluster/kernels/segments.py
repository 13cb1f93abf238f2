"""Reductions of the rows that share a segment id."""

from __future__ import annotations

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import check_shape
from simcluster.kernels.arithmetic import divide_toward_zero
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.rows import as_rows, checked_rows, fold_rows
from simcluster.wire.dtypes import limits_of

_UFUNCS = {"Sum": "add", "Prod": "multiply", "Min": "minimum", "Max": "maximum"}
_SORTED = "data: T, segment_ids: Tindices -> output: T"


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


def sorted_segment_count(ids: Array, length: int) -> int:
    """Check that `length` ids rise from zero or more, and tell how many segments they span."""
    check_shape(ids, "segment_ids", (length,))
    if not length:
        return 0
    if ids[0] < 0 or (ids[1:] < ids[:-1]).any():
        raise InvalidArgumentError("segment ids must be sorted and not negative")
    return int(ids[-1]) + 1


def segment_sizes(xp: Namespace, ids: Array, like: Array) -> Array:
    """Divisors for the segments in `like`: the number of rows in each, and 1 if there are none."""
    sizes = xp.maximum(xp.bincount(ids, minlength=len(like)), 1)
    return sizes.astype(like.dtype).reshape(len(like), *[1] * (like.ndim - 1))


@op("SegmentSum", _SORTED)
def segment_sum(data: Array, ids: Array, *, xp: Namespace) -> Array:
    return reduce_segments(xp, "Sum", data, ids, sorted_segment_count(ids, len(data)))


@op("SegmentProd", _SORTED)
def segment_prod(data: Array, ids: Array, *, xp: Namespace) -> Array:
    return reduce_segments(xp, "Prod", data, ids, sorted_segment_count(ids, len(data)))


@op("SegmentMean", _SORTED)
def segment_mean(data: Array, ids: Array, *, xp: Namespace) -> Array:
    sums = segment_sum(data, ids, xp=xp)
    sizes = segment_sizes(xp, ids, sums)
    return divide_toward_zero(sums, sizes, xp) if sums.dtype.kind in "iu" else sums / sizes


def _define_sorted_extreme(kind: str) -> None:
    @op(f"Segment{kind}", _SORTED)
    def segment_extreme(data: Array, ids: Array, *, xp: Namespace) -> Array:
        # An empty segment is zero. The others start from any one of their rows.
        result = xp.zeros((sorted_segment_count(ids, len(data)), *data.shape[1:]), data.dtype)
        result[ids] = data
        rows = ids.astype(np.int64)
        fold_rows(xp, getattr(xp, _UFUNCS[kind]), as_rows(result), rows, as_rows(data))
        return result


def _identity(kind: str, dtype: np.dtype[np.generic]) -> Array:
    if kind in ("Sum", "Prod"):
        return int(kind == "Prod")
    limits = limits_of(dtype)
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
for _kind in ("Min", "Max"):
    _define_sorted_extreme(_kind)
