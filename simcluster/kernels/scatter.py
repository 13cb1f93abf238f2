"""Ops that write slices of a variable or a tensor by index."""

from __future__ import annotations

import functools
import math

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import check_shape, vector
from simcluster.kernels.arithmetic import divide_toward_zero
from simcluster.kernels.filling import zeros
from simcluster.kernels.registry import Array, Kernel, Namespace, op
from simcluster.kernels.rows import (
    as_rows,
    checked_nd_rows,
    checked_rows,
    fold_rows,
    put_rows,
    require_strict_indices,
)
from simcluster.kernels.slicing import Indexer, strided_op
from simcluster.kernels.variable import Variable
from simcluster.kernels.variable_ops import checked_shape, existing

_UFUNCS = {
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Min": "minimum",
    "Max": "maximum",
}
_SLICE = "begin: Index, end: Index, strides: Index, value: T"


@op("ScatterNd", "indices: Tindices, updates: T, shape: Tindices -> output: T")
def scatter_nd(
    indices: Array, updates: Array, shape: Array, *, xp: Namespace, bad_indices_policy: str = ""
) -> Array:
    result = zeros(vector(shape, "shape"), updates.dtype, xp)
    depth, rows = _locate_nd(xp, result.shape, indices, updates, bad_indices_policy)
    _write(xp, "Add", as_rows(result, depth), rows, updates)
    return result


@strided_op("StridedSliceAssign", f"ref: &T, {_SLICE} -> output_ref: &T", stateful=True)
def strided_slice_assign(indexer: Indexer, xp: Namespace) -> Kernel:
    def kernel(x: Variable, begin: Array, end: Array, strides: Array, value: Array) -> Variable:
        checked_shape(x, value.dtype)
        index = indexer(begin, end, strides)
        shape = x.peek()[index].shape
        if math.prod(shape):
            # Like numpy's assignment, TensorFlow's drops leading axes of size 1.
            extra = tuple(range(value.ndim - len(shape)))
            value = xp.broadcast_to(xp.squeeze(value, extra), shape)
            x.mutable()[index] = value
        return x

    return kernel


@strided_op("ResourceStridedSliceAssign", f"ref: resource, {_SLICE} ->", stateful=True)
def resource_strided_slice_assign(indexer: Indexer, xp: Namespace) -> Kernel:
    assign = strided_slice_assign(indexer, xp)

    def kernel(x: Variable, *operands: Array) -> None:
        assign(existing(x), *operands)

    return kernel


def _write(xp: Namespace, kind: str, table: Array, rows: Array, updates: Array) -> None:
    updates = updates.reshape(len(rows), table.shape[1])
    if kind == "Update":
        put_rows(xp, table, rows, updates)
    elif _is_integer_division(kind, updates):
        fold_rows(xp, functools.partial(divide_toward_zero, xp=xp), table, rows, updates)
    else:
        fold_rows(xp, getattr(xp, _UFUNCS[kind]), table, rows, updates)


def _is_integer_division(kind: str, updates: Array) -> bool:
    return kind == "Div" and updates.dtype.kind in "iu"


def _locate_nd(
    xp: Namespace, shape: tuple[int, ...], indices: Array, updates: Array, policy: str
) -> tuple[int, Array]:
    """Check a scatter by coordinates. Return how many axes it indexes, and the rows."""
    require_strict_indices(policy)
    if not shape or indices.ndim < 2:
        raise InvalidArgumentError("the target must have rank 1 or more, and indices 2 or more")
    depth = indices.shape[-1]
    if not math.prod(shape) and (indices.size or updates.size):
        raise InvalidArgumentError(f"cannot scatter into the empty shape {list(shape)}")
    check_shape(updates, "updates", indices.shape[:-1] + shape[depth:])
    return depth, checked_nd_rows(xp, indices, shape)


def _define_scatter(kind: str) -> None:
    @op(f"Scatter{kind}", "ref: &T, indices: Tindices, updates: T -> output_ref: &T", stateful=True)
    def scatter(variable: Variable, indices: Array, updates: Array, *, xp: Namespace) -> Variable:
        shape = checked_shape(variable, updates.dtype)
        if not shape:
            raise InvalidArgumentError(f"cannot scatter into the scalar {variable.name}")
        if _is_integer_division(kind, updates) and not updates.all():
            raise InvalidArgumentError("integer division by zero")
        if not updates.ndim:
            updates = xp.broadcast_to(updates, indices.shape + shape[1:])
        check_shape(updates, "updates", indices.shape + shape[1:])
        rows = checked_rows(xp, indices, shape[0])
        _write(xp, kind, as_rows(variable.mutable()), rows, updates)
        return variable

    @op(
        f"ResourceScatter{kind}",
        "resource: resource, indices: Tindices, updates: dtype ->",
        stateful=True,
    )
    def on_resource(variable: Variable, indices: Array, updates: Array, *, xp: Namespace) -> None:
        scatter(existing(variable), indices, updates, xp=xp)


def _define_scatter_nd(kind: str) -> None:
    operands = "indices: Tindices, updates: T"

    @op(f"TensorScatter{kind}", f"tensor: T, {operands} -> output: T")
    def on_tensor(
        x: Array, indices: Array, updates: Array, *, xp: Namespace, bad_indices_policy: str = ""
    ) -> Array:
        depth, rows = _locate_nd(xp, x.shape, indices, updates, bad_indices_policy)
        result = x.copy()
        _write(xp, kind, as_rows(result, depth), rows, updates)
        return result

    @op(f"ScatterNd{kind}", f"ref: &T, {operands} -> output_ref: &T", stateful=True)
    def on_reference(
        x: Variable, indices: Array, updates: Array, *, xp: Namespace, bad_indices_policy: str = ""
    ) -> Variable:
        shape = checked_shape(x, updates.dtype)
        depth, rows = _locate_nd(xp, shape, indices, updates, bad_indices_policy)
        _write(xp, kind, as_rows(x.mutable(), depth), rows, updates)
        return x

    @op(f"ResourceScatterNd{kind}", f"ref: resource, {operands} ->", stateful=True)
    def on_resource(
        x: Variable, indices: Array, updates: Array, *, xp: Namespace, bad_indices_policy: str = ""
    ) -> None:
        on_reference(existing(x), indices, updates, xp=xp, bad_indices_policy=bad_indices_policy)


for _kind in ("Update", *_UFUNCS):
    _define_scatter(_kind)
for _kind in ("Update", "Add", "Sub", "Min", "Max"):
    _define_scatter_nd(_kind)
