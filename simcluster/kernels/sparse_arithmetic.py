"""Sums, products and reductions of the entries that sparse tensors hold."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import axis_index, check_shape
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.rows import checked_nd_rows
from simcluster.kernels.sparse import SPARSE, dense_shape, sparse_reorder, values_at
from simcluster.kernels.widening import widen


def _fold_groups(
    xp: Namespace, ufunc: Array, keys: Array, values: Array
) -> tuple[Array, Array, Array]:
    """The distinct keys in order, the fold of each one's values, and each entry's group."""
    distinct, groups, counts = xp.unique(keys, return_inverse=True, return_counts=True)
    ordered = widen(values)[keys.argsort(kind="stable")]
    return distinct, ufunc.reduceat(ordered, counts.cumsum() - counts).astype(values.dtype), groups


def _define_reduction(name: str, ufunc: str) -> None:
    @op(name, f"{SPARSE}, axes: int32 -> output: T")
    def reduce(
        indices: Array,
        values: Array,
        shape: Array,
        axes: Array,
        *,
        xp: Namespace,
        keep_dims: bool = False,
    ) -> Array:
        dims = dense_shape(indices, values, shape)
        reduced = tuple({axis_index(axis, len(dims)) for axis in axes.ravel().tolist()})
        sizes = tuple(1 if axis in reduced else size for axis, size in enumerate(dims))
        places = indices * xp.array([axis not in reduced for axis in range(len(dims))], bool)
        keys = checked_nd_rows(xp, places, sizes)
        filled, totals, _ = _fold_groups(xp, getattr(xp, ufunc), keys, values)
        result = xp.zeros(sizes, values.dtype)
        result.ravel()[filled] = totals
        return result if keep_dims else result.squeeze(reduced)


_define_reduction("SparseReduceSum", "add")
_define_reduction("SparseReduceMax", "maximum")


@op("SparseSoftmax", f"{SPARSE} -> output: T")
def sparse_softmax(indices: Array, values: Array, shape: Array, *, xp: Namespace) -> Array:
    """As in TensorFlow, the results are in row-major order whatever the order of the entries."""
    if len(shape) < 2:
        raise InvalidArgumentError(f"expected two axes or more, not the shape {shape.tolist()}")
    indices, logits = sparse_reorder(indices, widen(values), shape, xp=xp)
    rows = checked_nd_rows(xp, indices[:, :-1], tuple(shape.tolist()[:-1]))
    _, peaks, groups = _fold_groups(xp, xp.maximum, rows, logits)
    weights = xp.exp(logits - peaks[groups])
    return (weights / _fold_groups(xp, xp.add, rows, weights)[1][groups]).astype(values.dtype)


@op(
    "SparseAdd",
    f"{SPARSE}, {SPARSE}, thresh: Treal -> sum_indices: int64, sum_values: T, sum_shape: int64",
)
def sparse_add(*inputs: Array, xp: Namespace) -> tuple[Array, Array, Array]:
    a_indices, a_values, shape, b_indices, b_values, b_shape, threshold = inputs
    dims = dense_shape(a_indices, a_values, shape)
    check_shape(threshold, "thresh", ())
    if dims != dense_shape(b_indices, b_values, b_shape) or not dims:
        raise InvalidArgumentError(f"cannot add shapes {list(dims)} and {b_shape.tolist()}")
    keys = checked_nd_rows(xp, xp.concatenate([a_indices, b_indices]), dims)
    places, sums, groups = _fold_groups(xp, xp.add, keys, xp.concatenate([a_values, b_values]))
    # Only a sum of two entries is dropped for being small.
    kept = (xp.bincount(groups) == 1) | (abs(sums) >= threshold)
    return xp.stack(xp.unravel_index(places[kept], dims), 1), sums[kept], shape


@op(
    "SparseAddGrad",
    "grad: T, a: int64, b: int64, sum: int64 -> a_val_grad: T, b_val_grad: T",
)
def sparse_add_grad(grad: Array, a: Array, b: Array, total: Array, *, xp: Namespace) -> list[Array]:
    return [values_at(xp, total, grad, a), values_at(xp, total, grad, b)]


def _define_extreme(name: str, ufunc: str) -> None:
    @op(name, f"{SPARSE}, {SPARSE} -> output_indices: int64, output_values: T")
    def extreme(*inputs: Array, xp: Namespace) -> tuple[Array, Array]:
        a, b = inputs[:3], inputs[3:]
        if dense_shape(*a) != dense_shape(*b):
            raise InvalidArgumentError(f"the shapes {a[2]} and {b[2]} differ")
        union = xp.unique(xp.concatenate([a[0], b[0]]), axis=0)
        sides = [values_at(xp, indices, values, union) for indices, values, _ in (a, b)]
        return union, getattr(xp, ufunc)(*sides)


_define_extreme("SparseSparseMaximum", "maximum")
_define_extreme("SparseSparseMinimum", "minimum")


def _define_with_dense(name: str, ufunc: str) -> None:
    @op(name, f"{SPARSE}, dense: T -> output: T")
    def combine(
        indices: Array, values: Array, shape: Array, dense: Array, *, xp: Namespace
    ) -> Array:
        dims = dense_shape(indices, values, shape)
        checked_nd_rows(xp, indices, dims)
        met = xp.broadcast_to(dense, dims)[tuple(indices.T)]
        return getattr(xp, ufunc)(values, met).astype(values.dtype, copy=False)


_define_with_dense("SparseDenseCwiseAdd", "add")
_define_with_dense("SparseDenseCwiseMul", "multiply")
_define_with_dense("SparseDenseCwiseDiv", "divide")
