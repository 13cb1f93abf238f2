"""Ops that order the values along the last axis. TensorFlow gives NaN no place in that order."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.widening import widen, widening
from simcluster.wire.dtypes import DType

_WORTH_SELECTING = 2048


@op("TopKV2", "input: T, k: Tk=int32 -> values: T, indices: index_type=int32")
def top_k(x: Array, k: Array, *, xp: Namespace, index_type: DType) -> tuple[Array, Array]:
    """Always sorted, which `sorted=False` allows. Of equal values the earlier comes first."""
    if k.ndim or not x.ndim or not 0 <= k <= x.shape[-1]:
        raise InvalidArgumentError(f"cannot take the top {k} of shape {list(x.shape)}")
    count = int(k)
    shape = (*x.shape[:-1], count)
    if 0 in shape:
        return xp.empty(shape, x.dtype), xp.empty(shape, index_type.numpy)
    rows = x.reshape(-1, x.shape[-1])
    row_numbers = xp.arange(len(rows))[:, None]
    columns = _largest_columns(xp, widen(rows), row_numbers, count)
    values = rows[row_numbers, columns]
    return values.reshape(shape), columns.astype(index_type.numpy).reshape(shape)


def _largest_columns(xp: Namespace, rows: Array, row_numbers: Array, count: int) -> Array:
    if count == 1:
        return rows.argmax(1)[:, None]
    keys = -rows if rows.dtype.kind == "f" else ~rows
    if keys.size < _WORTH_SELECTING or 2 * count > keys.shape[1]:
        return keys.argsort(1, kind="stable")[:, :count]
    cutoff = xp.partition(keys, count - 1, 1)[:, count - 1 : count]
    chosen = keys <= cutoff
    if xp.count_nonzero(chosen) != len(keys) * count or (cutoff != cutoff).any():
        # Ties at the cutoff go to the earliest columns. A stable sort of bytes is linear.
        standing = (keys >= cutoff).astype("int8") - chosen
        columns = standing.argsort(1, kind="stable")[:, :count]
    else:
        columns = xp.flatnonzero(chosen).reshape(-1, count) % keys.shape[1]
    return columns[row_numbers, keys[row_numbers, columns].argsort(1, kind="stable")]


@op("InTopK", "predictions: float32, targets: T=int32 -> precision: bool")
def in_top_k(predictions: Array, targets: Array, *, xp: Namespace, k: int) -> Array:
    """False where the target is no class, or a prediction of its row is not finite."""
    if predictions.ndim != 2 or targets.shape != predictions.shape[:1]:
        raise InvalidArgumentError(
            "predictions must be [batch, classes] and targets [batch], "
            f"not {list(predictions.shape)} and {list(targets.shape)}"
        )
    batch, classes = predictions.shape
    if not classes:
        return xp.zeros(batch, bool)
    columns = targets % classes
    better = predictions > predictions[xp.arange(batch), columns][:, None]
    return (better.sum(1) < k) & (columns == targets) & xp.isfinite(predictions).all(1)


@op("InTopKV2", "predictions: float32, targets: T=int32, k: T -> precision: bool")
def in_top_k_v2(predictions: Array, targets: Array, k: Array, *, xp: Namespace) -> Array:
    if k.ndim:
        raise InvalidArgumentError(f"k must be a scalar, not {list(k.shape)}")
    return in_top_k(predictions, targets, xp=xp, k=int(k))


@op("NthElement", "input: T, n: int32 -> values: T")
@widening
def nth_element(x: Array, n: Array, *, xp: Namespace, reverse: bool = False) -> Array:
    if n.ndim or not x.ndim or not 0 <= n < x.shape[-1]:
        raise InvalidArgumentError(f"shape {list(x.shape)} has no element {n} on its last axis")
    place = x.shape[-1] - 1 - int(n) if reverse else int(n)
    return xp.partition(x, place, -1)[..., place]
