"""Parse serialized `tf.train.Example` records into dense, sparse and ragged tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import known_dims, vector
from simcluster.kernels.registry import Array, op
from simcluster.kernels.strings import flatten_rows, ragged_to_sparse, to_text
from simcluster.wire.dtypes import DType, Shape

_LISTS = {DType.string: "bytes_list", DType.float32: "float_list", DType.int64: "int64_list"}
Column = list[list[Any] | None]
"""A feature's values in each record, or None where the record lacks it."""


@op(
    "ParseExampleV2",
    "serialized: string, names: string, sparse_keys: string, dense_keys: string,"
    " ragged_keys: string, dense_defaults: *Tdense"
    " -> sparse_indices: num_sparse*int64, sparse_values: *sparse_types,"
    " sparse_shapes: num_sparse*int64, dense_values: *Tdense,"
    " ragged_values: *ragged_value_types, ragged_row_splits: *ragged_split_types",
)
def parse_example(
    *inputs: Array,
    sparse_types: Sequence[DType],
    dense_shapes: Sequence[Shape],
    ragged_value_types: Sequence[DType],
    ragged_split_types: Sequence[DType],
) -> list[Array]:
    serialized, _, sparse_keys, dense_keys, ragged_keys, *defaults = inputs
    if serialized.ndim > 1:
        raise InvalidArgumentError(f"expected a scalar or a vector, not {list(serialized.shape)}")
    records = [_features(record) for record in serialized.flat]

    def rows(key: bytes, dtype: DType) -> list[list[Any]]:
        return [row or [] for row in _column(records, key, dtype)]

    sparse = [
        ragged_to_sparse(rows(key, dtype), dtype.numpy)
        for key, dtype in zip(vector(sparse_keys, "sparse_keys"), sparse_types, strict=True)
    ]
    dense = [
        _dense(key, _column(records, key, DType.of(default.dtype)), default, shape)
        for key, default, shape in zip(dense_keys.flat, defaults, dense_shapes, strict=True)
    ]
    ragged_types = zip(ragged_value_types, ragged_split_types, strict=True)
    ragged = [
        flatten_rows(rows(key, dtype), dtype.numpy, split_type.numpy)
        for key, (dtype, split_type) in zip(ragged_keys.flat, ragged_types, strict=True)
    ]
    if not serialized.ndim:
        sparse = [(indices[:, 1:], values, shape[1:]) for indices, values, shape in sparse]
        # TensorFlow gives a single record no splits.
        ragged = [(values, splits[:0]) for values, splits in ragged]
        dense = [batch[0, ...] for batch in dense]
    return [*_by_part(sparse), *dense, *_by_part(ragged)]


def _by_part(tensors: Sequence[Sequence[Array]]) -> list[Array]:
    return [part for parts in zip(*tensors, strict=True) for part in parts]


def _features(record: bytes) -> Any:
    # Few graphs parse records, so the others do not pay for loading the messages.
    from simcluster.wire.example_pb2 import Example

    try:
        return Example.FromString(record).features.feature
    except DecodeError:
        raise InvalidArgumentError(f"Could not parse example input {record[:40]!r}") from None


def _column(records: Sequence[Any], key: bytes, dtype: DType) -> Column:
    column: Column = []
    for features in records:
        feature = features.get(to_text(key))
        kind = feature.WhichOneof("kind") if feature else None
        if kind and kind != _LISTS.get(dtype):
            raise InvalidArgumentError(f"feature {key!r} is a {kind}, not of type {dtype.name}")
        column.append(list(getattr(feature, kind).value) if kind else None)
    return column


def _dense(key: bytes, column: Column, default: Array, shape: Shape) -> Array:
    """A first size that is unknown grows to the longest record's, and the default pads."""
    fallback = default.ravel().tolist()
    if shape.dims and shape.dims[0] is None:
        inner = known_dims(Shape(shape.dims[1:]), "dense_shapes")
        rows, stride = [row or [] for row in column], math.prod(inner)
        if len(fallback) != 1 or any(len(row) % stride for row in rows):
            raise InvalidArgumentError(f"feature {key!r} or its padding does not fit {shape}")
        size = max(map(len, rows), default=0)
        rows = [row + fallback * (size - len(row)) for row in rows]
        dims = (size // stride, *inner)
    else:
        dims = known_dims(shape, "dense_shapes")
        if None in column and not fallback:
            raise InvalidArgumentError(f"feature {key!r} is required but could not be found")
        rows = [fallback if row is None else row for row in column]
        if any(len(row) != math.prod(dims) for row in rows):
            raise InvalidArgumentError(f"the values of feature {key!r} do not fit {shape}")
    return np.array(rows, default.dtype).reshape(len(rows), *dims)
