"""Reductions of chosen rows by segment, as in a lookup of bags of embeddings."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.rows import checked_rows
from simcluster.kernels.segments import (
    reduce_segments,
    segment_count,
    segment_sizes,
    sorted_segment_count,
)
from simcluster.kernels.widening import widen

_OPERANDS = "data: T, indices: Tidx=int32, segment_ids: Tsegmentids=int32"


def _normalized(xp: Namespace, kind: str, segments: Array, ids: Array) -> Array:
    if kind == "Sum":
        return segments
    sizes = segment_sizes(xp, ids, segments)
    return segments / (sizes if kind == "Mean" else xp.sqrt(sizes))


def _reduce(
    xp: Namespace, kind: str, data: Array, indices: Array, ids: Array, count: int | None
) -> Array:
    _check_vectors(indices, ids)
    spanned = sorted_segment_count(ids, len(indices))
    chosen = widen(data.take(checked_rows(xp, indices, len(data)), 0))
    sums = reduce_segments(xp, "Sum", chosen, ids, spanned if count is None else count)
    return _normalized(xp, kind, sums, ids).astype(data.dtype, copy=False)


def _spread(xp: Namespace, kind: str, grad: Array, rows: Array, ids: Array, count: int) -> Array:
    """Add each segment's gradient to the rows that were reduced into it."""
    ids = checked_rows(xp, ids, len(grad))
    shares = _normalized(xp, kind, widen(grad), ids).take(ids, 0)
    return reduce_segments(xp, "Sum", shares, rows, count).astype(grad.dtype, copy=False)


def _check_vectors(indices: Array, ids: Array) -> None:
    if indices.ndim != 1 or ids.shape != indices.shape:
        raise InvalidArgumentError("indices and segment ids must be vectors of one length")


def _define(kind: str) -> None:
    name = f"SparseSegment{kind}"

    @op(name, f"{_OPERANDS} -> output: T")
    def reduce(data: Array, indices: Array, ids: Array, *, xp: Namespace) -> Array:
        return _reduce(xp, kind, data, indices, ids, None)

    @op(f"{name}WithNumSegments", f"{_OPERANDS}, num_segments: Tnumsegments=int32 -> output: T")
    def reduce_to(data: Array, indices: Array, ids: Array, count: Array, *, xp: Namespace) -> Array:
        return _reduce(xp, kind, data, indices, ids, segment_count(count))

    @op(f"{name}Grad", f"{_OPERANDS}, output_dim0: int32 -> output: T")
    def dense_grad(grad: Array, indices: Array, ids: Array, size: Array, *, xp: Namespace) -> Array:
        _check_vectors(indices, ids)
        count = segment_count(size)
        return _spread(xp, kind, grad, checked_rows(xp, indices, count), ids, count)

    @op(f"{name}GradV2", f"{_OPERANDS}, dim0: int32 -> output: T, sorted_unique_indices: Tidx")
    def sparse_grad(
        grad: Array, indices: Array, ids: Array, size: Array, *, xp: Namespace
    ) -> tuple[Array, Array]:
        _check_vectors(indices, ids)
        used, rows = xp.unique(checked_rows(xp, indices, segment_count(size)), return_inverse=True)
        return _spread(xp, kind, grad, rows, ids, len(used)), used.astype(indices.dtype)


for _kind in ("Sum", "Mean", "SqrtN"):
    _define(_kind)
