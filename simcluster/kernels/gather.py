"""Ops that pick slices of a tensor by index."""

from __future__ import annotations

import math

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import axis_index, scalar, vector
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.rows import as_rows, checked_nd_rows, checked_rows, require_strict_indices


@op("Gather", "params: Tparams, indices: Tindices -> output: Tparams")
def gather(params: Array, indices: Array, *, xp: Namespace) -> Array:
    return take(xp, params, indices, 0, 0)


@op("GatherV2", "params: Tparams, indices: Tindices, axis: Taxis -> output: Tparams")
def gather_v2(
    params: Array, indices: Array, axis: Array, *, xp: Namespace, batch_dims: int = 0
) -> Array:
    return take(xp, params, indices, scalar(axis, "axis"), batch_dims)


@op("GatherNd", "params: Tparams, indices: Tindices -> output: Tparams")
def gather_nd(
    params: Array, indices: Array, *, xp: Namespace, bad_indices_policy: str = ""
) -> Array:
    require_strict_indices(bad_indices_policy)
    if not params.ndim or not indices.ndim:
        raise InvalidArgumentError("params and indices must be at least vectors")
    rows = checked_nd_rows(xp, indices, params.shape)
    if len(rows) and not params.size:
        raise InvalidArgumentError("cannot gather from empty params")
    depth = indices.shape[-1]
    return as_rows(params, depth).take(rows, 0).reshape(indices.shape[:-1] + params.shape[depth:])


def take(xp: Namespace, params: Array, indices: Array, axis: int, batch_dims: int) -> Array:
    """The result is never a view, so it does not keep a variable from being updated in place."""
    axis = axis_index(axis, params.ndim)
    if batch_dims:
        batch_dims = _checked_batch_dims(params, indices, axis, batch_dims)
    before, size, after = params.shape[:axis], params.shape[axis], params.shape[axis + 1 :]
    shape = before + indices.shape[batch_dims:] + after
    if 0 in shape:
        return xp.empty(shape, params.dtype)
    rows = checked_rows(xp, indices, size)
    if not batch_dims:
        return params.take(rows, axis).reshape(shape)
    batches = math.prod(before[:batch_dims])
    offsets = xp.arange(math.prod(before)).reshape(batches, -1, 1) * size
    return as_rows(params, axis + 1).take(offsets + rows.reshape(batches, 1, -1), 0).reshape(shape)


def _checked_batch_dims(params: Array, indices: Array, axis: int, batch_dims: int) -> int:
    count = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    if not 0 <= count <= min(axis, indices.ndim) or params.shape[:count] != indices.shape[:count]:
        raise InvalidArgumentError(
            f"batch_dims={batch_dims} does not fit axis {axis} of params {list(params.shape)} "
            f"and indices {list(indices.shape)}"
        )
    return count


@op("UnravelIndex", "indices: Tidx=int32, dims: Tidx -> output: Tidx")
def unravel_index(indices: Array, dims: Array, *, xp: Namespace) -> Array:
    sizes = vector(dims, "dims")
    if indices.ndim > 1 or not indices.size or min(sizes, default=1) < 1:
        raise InvalidArgumentError(f"cannot unravel {list(indices.shape)} indices in {sizes}")
    return xp.array(xp.unravel_index(indices, sizes), indices.dtype)
