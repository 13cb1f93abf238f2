"""Sets that lie along the last axis of a dense or a sparse tensor. Metrics use them."""

from __future__ import annotations

import itertools
import operator
from typing import Any, NamedTuple

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, op
from simcluster.kernels.rows import as_rows, checked_nd_rows
from simcluster.kernels.sparse import dense_shape

_OPERATIONS = {
    "a-b": operator.sub,
    "b-a": lambda a, b: b - a,
    "intersection": operator.and_,
    "union": operator.or_,
}
_RESULT = "-> result_indices: int64, result_values: T, result_shape: int64"


class _Sets(NamedTuple):
    outer: tuple[int, ...]
    members: dict[tuple[int, ...], set[Any]]


def _outer(shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) < 2:
        raise InvalidArgumentError(f"sets need two axes or more, not the shape {list(shape)}")
    return shape[:-1]


def _from_dense(x: Array) -> _Sets:
    outer = _outer(x.shape)
    rows = map(set, as_rows(x, len(outer)).tolist())
    return _Sets(outer, dict(zip(itertools.product(*map(range, outer)), rows, strict=True)))


def _from_sparse(indices: Array, values: Array, shape: Array, validate: bool) -> _Sets:
    dims = dense_shape(indices, values, shape)
    positions = checked_nd_rows(np, indices, dims)
    if validate and (positions[1:] <= positions[:-1]).any():
        raise InvalidArgumentError("indices are out of order or repeated")
    sets = _Sets(_outer(dims), {})
    for index, value in zip(indices.tolist(), values.tolist(), strict=True):
        sets.members.setdefault(tuple(index[:-1]), set()).add(value)
    return sets


def _combine(operation: str, a: _Sets, b: _Sets, dtype: Any) -> tuple[Array, Array, Array]:
    if operation.lower() not in _OPERATIONS:
        raise InvalidArgumentError(f"set_operation {operation!r} is not in {list(_OPERATIONS)}")
    if a.outer != b.outer:
        raise InvalidArgumentError(f"cannot pair {list(a.outer)} sets with {list(b.outer)}")
    combine = _OPERATIONS[operation.lower()]
    results = {
        place: sorted(combine(a.members.get(place, set()), b.members.get(place, set())))
        for place in sorted(a.members.keys() | b.members.keys())
    }
    indices = [(*place, at) for place, members in results.items() for at in range(len(members))]
    shape = [*a.outer, max(map(len, results.values()), default=0)]
    return (
        np.array(indices, np.int64).reshape(-1, len(shape)),
        np.array([*itertools.chain(*results.values())], dtype),
        np.array(shape, np.int64),
    )


def _sparse_input(name: str) -> str:
    return f"{name}_indices: int64, {name}_values: T, {name}_shape: int64"


@op("DenseToDenseSetOperation", f"a: T, b: T {_RESULT}")
@op("DenseToSparseSetOperation", f"a: T, {_sparse_input('b')} {_RESULT}")
@op("SparseToSparseSetOperation", f"{_sparse_input('a')}, {_sparse_input('b')} {_RESULT}")
def set_operation(
    *inputs: Array, set_operation: str, validate_indices: bool = True
) -> tuple[Array, Array, Array]:
    def sets_of(parts: tuple[Array, ...]) -> _Sets:
        if len(parts) == 1:
            return _from_dense(parts[0])
        return _from_sparse(parts[0], parts[1], parts[2], validate_indices)

    first = inputs[: 3 if len(inputs) == 6 else 1]
    dtype = first[len(first) // 2].dtype
    return _combine(set_operation, sets_of(first), sets_of(inputs[len(first) :]), dtype)


@op("SetSize", f"{_sparse_input('set')} -> size: int32")
def set_size(
    indices: Array, values: Array, shape: Array, *, validate_indices: bool = True
) -> Array:
    outer, members = _from_sparse(indices, values, shape, validate_indices)
    sizes = np.zeros(outer, np.int32)
    for place, each in members.items():
        sizes[place] = len(each)
    return sizes
