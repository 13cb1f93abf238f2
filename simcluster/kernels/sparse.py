"""Sparse tensors: a matrix of coordinates, a vector of values and a dense shape."""

from __future__ import annotations

import itertools
import math

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import axis_index, check_shape, scalar, vector
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.rows import checked_nd_rows, checked_rows, fold_rows
from simcluster.kernels.widening import widen

SPARSE = "indices: int64, values: T, shape: int64"
_ENTRIES_OUT = "output_indices: int64, output_values: T"
_SPARSE_OUT = f"{_ENTRIES_OUT}, output_shape: int64"


def dense_shape(indices: Array, values: Array | None, shape: Array) -> tuple[int, ...]:
    """The shape, once the three parts are seen to fit one another."""
    if shape.ndim != 1 or indices.shape[1:] != shape.shape or (shape < 0).any():
        raise InvalidArgumentError(
            f"indices of shape {list(indices.shape)} do not fit the dense shape {shape.tolist()}"
        )
    if values is not None and values.shape != indices.shape[:1]:
        raise InvalidArgumentError(f"{len(indices)} indices have {list(values.shape)} values")
    return tuple(shape.tolist())


def _filled(xp: Namespace, shape: int | tuple[int, ...], default: Array) -> Array:
    check_shape(default, "default_value", ())
    return xp.full(shape, default, default.dtype)


@op("SparseToDense", "indices: Tindices, shape: Tindices, values: T, default: T -> dense: T")
def sparse_to_dense(
    indices: Array,
    shape: Array,
    values: Array,
    default: Array,
    *,
    xp: Namespace,
    validate_indices: bool = True,
) -> Array:
    indices = indices.reshape(-1, 1) if indices.ndim < 2 else indices
    dense = _filled(xp, dense_shape(indices, values if values.ndim else None, shape), default)
    positions = checked_nd_rows(xp, indices, dense.shape)
    if validate_indices and (positions[1:] <= positions[:-1]).any():
        raise InvalidArgumentError("indices are out of order or repeated")
    dense.ravel()[positions] = values
    return dense


@op(
    "SparseReshape",
    "indices: int64, shape: int64, new_shape: int64 -> output_indices: int64, output_shape: int64",
)
def sparse_reshape(
    indices: Array, shape: Array, new_shape: Array, *, xp: Namespace
) -> tuple[Array, Array]:
    old = dense_shape(indices, None, shape)
    new = _resolved_shape(new_shape, math.prod(old))
    if new == old:
        return indices, shape
    positions = (indices * xp.array(_strides(old), np.int64)).sum(1)
    reshaped = xp.empty((len(indices), len(new)), np.int64)
    for axis, stride in enumerate(_strides(new)):
        reshaped[:, axis], positions = xp.divmod(positions, stride)
    return reshaped, xp.array(new, np.int64)


def _strides(shape: tuple[int, ...]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _resolved_shape(shape: Array, size: int) -> tuple[int, ...]:
    dims = vector(shape, "new_shape")
    known = math.prod(dim for dim in dims if dim != -1)
    if -1 in dims and known:
        dims[dims.index(-1)] = size // known
    if math.prod(dims) != size or any(dim < 0 for dim in dims):
        raise InvalidArgumentError(f"cannot reshape {size} dense values to {shape.tolist()}")
    return tuple(dims)


@op("SparseReorder", f"{SPARSE} -> {_ENTRIES_OUT}")
def sparse_reorder(
    indices: Array, values: Array, shape: Array, *, xp: Namespace
) -> tuple[Array, Array]:
    if not dense_shape(indices, values, shape):
        return indices, values
    order = xp.lexsort(indices.T[::-1])
    return indices[order], values[order]


@op(
    "SparseFillEmptyRows",
    f"{SPARSE}, default: T -> {_ENTRIES_OUT}, empty_row_indicator: bool, reverse_index_map: int64",
)
def sparse_fill_empty_rows(
    indices: Array, values: Array, shape: Array, default: Array, *, xp: Namespace
) -> tuple[Array, Array, Array, Array]:
    height = dense_shape(indices, values, shape)[0]
    is_empty = xp.bincount(checked_rows(xp, indices[:, 0], height), minlength=height) == 0
    empty_rows = is_empty.nonzero()[0]
    added = xp.zeros((len(empty_rows), len(shape)), np.int64)
    added[:, 0] = empty_rows
    all_indices = xp.concatenate([indices, added])
    all_values = xp.concatenate([values, _filled(xp, len(added), default)])
    order = xp.argsort(all_indices[:, 0], kind="stable")
    destinations = xp.empty_like(order)
    destinations[order] = xp.arange(len(order))
    return all_indices[order], all_values[order], is_empty, destinations[: len(values)]


@op("SparseFillEmptyRowsGrad", "index_map: int64, grad: T -> d_values: T, d_default_value: T")
def sparse_fill_empty_rows_grad(
    index_map: Array, grad: Array, *, xp: Namespace
) -> tuple[Array, Array]:
    if index_map.ndim != 1 or grad.ndim != 1:
        raise InvalidArgumentError("reverse_index_map and grad_values must be vectors")
    was_added = xp.ones(len(grad), bool)
    was_added[checked_rows(xp, index_map, len(grad))] = False
    return grad[index_map], grad[was_added].sum(dtype=grad.dtype)


@op("SparseSlice", f"{SPARSE}, start: int64, size: int64 -> {_SPARSE_OUT}")
def sparse_slice(
    indices: Array, values: Array, shape: Array, start: Array, size: Array, *, xp: Namespace
) -> tuple[Array, Array, Array]:
    dense_shape(indices, values, shape)
    if not start.shape == size.shape == shape.shape or (size < 0).any():
        raise InvalidArgumentError(f"start {start} and size {size} do not fit the shape {shape}")
    moved = indices - start
    inside = ((moved >= 0) & (moved < size)).all(1)
    return moved[inside], values[inside], xp.clip(shape - start, 0, size)


@op("SparseSliceGrad", "grad: T, indices: int64, start: int64, sliced: int64 -> val_grad: T")
def sparse_slice_grad(
    grad: Array, indices: Array, start: Array, sliced: Array, *, xp: Namespace
) -> Array:
    return values_at(xp, sliced + start, grad, indices)


def values_at(xp: Namespace, indices: Array, values: Array, wanted: Array) -> Array:
    """The values at the wanted coordinates, and zero where there is no entry."""
    check_shape(values, "the values", indices.shape[:1])
    places, groups = xp.unique(xp.concatenate([indices, wanted]), axis=0, return_inverse=True)
    by_place = xp.zeros(len(places), values.dtype)
    by_place[groups.ravel()[: len(indices)]] = values
    return by_place[groups.ravel()[len(indices) :]]


@op(
    "SparseSplit",
    f"split_dim: int64, {SPARSE} -> output_indices: num_split*int64,"
    " output_values: num_split*T, output_shape: num_split*int64",
)
def sparse_split(
    split_dim: Array, indices: Array, values: Array, shape: Array, *, xp: Namespace, num_split: int
) -> list[Array]:
    axis = axis_index(scalar(split_dim, "split_dim"), len(shape))
    if not 1 <= num_split <= shape[axis]:
        raise InvalidArgumentError(f"cannot split size {shape[axis]} into {num_split} parts")
    least, extra = divmod(shape[axis], num_split)
    start, size, parts = xp.zeros_like(shape), shape.copy(), []
    for number in range(num_split):
        size[axis] = least + (number < extra)
        parts.append(sparse_slice(indices, values, shape, start, size, xp=xp))
        start[axis] += size[axis]
    return [part[output] for output in range(3) for part in parts]


@op("SparseConcat", f"indices: N*int64, values: N*T, shapes: N*int64 -> {_SPARSE_OUT}")
def sparse_concat(
    *parts: Array, xp: Namespace, N: int, concat_dim: int
) -> tuple[Array, Array, Array]:
    indices, values = parts[:N], parts[N : 2 * N]
    shapes = [list(shape) for shape in map(dense_shape, indices, values, parts[2 * N :])]
    sizes = [shape[concat_dim] for shape in shapes]
    for shape in shapes:
        shape[concat_dim] = sum(sizes)
    if any(shape != shapes[0] for shape in shapes):
        raise InvalidArgumentError(f"the shapes differ on an axis other than {concat_dim}")
    moved = [part.copy() for part in indices]
    for part, offset in zip(moved[1:], itertools.accumulate(sizes[:-1]), strict=True):
        part[:, concat_dim] += offset
    joined = xp.array(shapes[0], np.int64)
    return *sparse_reorder(xp.concatenate(moved), xp.concatenate(values), joined, xp=xp), joined


@op("SparseTensorDenseAdd", "indices: Tindices, values: T, shape: Tindices, b: T -> output: T")
def sparse_dense_add(
    indices: Array, values: Array, shape: Array, b: Array, *, xp: Namespace
) -> Array:
    if dense_shape(indices, values, shape) != b.shape or not b.ndim:
        raise InvalidArgumentError(f"cannot add shapes {shape.tolist()} and {list(b.shape)}")
    total = b.copy()
    positions = checked_nd_rows(xp, indices, b.shape)
    fold_rows(xp, xp.add, total.reshape(b.size, 1), positions, values[:, None])
    return total


@op(
    "SparseTensorDenseMatMul",
    "indices: Tindices=int64, values: T, shape: int64, b: T -> product: T",
)
def sparse_dense_matmul(
    indices: Array,
    values: Array,
    shape: Array,
    b: Array,
    *,
    xp: Namespace,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Array:
    dims = dense_shape(indices, values, shape)
    if adjoint_a:
        indices, values, dims = indices[:, ::-1], values.conj(), dims[::-1]
    if adjoint_b:
        b = b.T.conj()
    if len(dims) != 2 or b.ndim != 2 or dims[1] != len(b):
        raise InvalidArgumentError(f"cannot multiply shapes {list(dims)} and {list(b.shape)}")
    values = widen(values)
    product = xp.zeros((dims[0], b.shape[1]), values.dtype)
    if product.size and b.size:
        rows, inner = (checked_rows(xp, indices[:, axis], dims[axis]) for axis in (0, 1))
        fold_rows(xp, xp.add, product, rows, b[inner] * values[:, None])
    return product.astype(b.dtype, copy=False)
