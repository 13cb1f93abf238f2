"""Ops that map features to buckets by their hashes."""

from __future__ import annotations

import functools
import importlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import check_shape, scalar, vector
from simcluster.kernels.ragged import rows_of
from simcluster.kernels.registry import Array, op
from simcluster.kernels.string_hashes import MASK, MULTIPLIER, fold, murmur_hash, sip_hash
from simcluster.kernels.strings import each, ragged_to_sparse
from simcluster.wire.dtypes import DType

Rows = list[list[Any]]
_TO_BUCKETS = "input: string -> output: int64"
_FEATURES = "indices: N*int64, values: *sparse_types, shapes: N*int64, dense_inputs: *dense_types"
_CROSSES = "output_indices: int64, output_values: {}, output_shape: int64"


@functools.cache
def _fingerprinter() -> Callable[[bytes], int]:
    """The module comes with the cityhash distribution."""
    return importlib.import_module("farmhash").Fingerprint64


def _buckets(hash_of: Callable[[bytes], int], x: Array, count: int) -> Array:
    if count < 1:
        raise InvalidArgumentError(f"num_buckets must be positive, but is {count}")
    return (each(hash_of, x, dtype=np.uint64) % count).astype(np.int64)


@op("StringToHashBucketFast", _TO_BUCKETS)
def string_to_hash_bucket_fast(x: Array, *, num_buckets: int) -> Array:
    return _buckets(_fingerprinter(), x, num_buckets)


@op("StringToHashBucket", _TO_BUCKETS)
def string_to_hash_bucket(x: Array, *, num_buckets: int) -> Array:
    return _buckets(murmur_hash, x, num_buckets)


@op("StringToHashBucketStrong", _TO_BUCKETS)
def string_to_hash_bucket_strong(x: Array, *, num_buckets: int, key: Sequence[int]) -> Array:
    if len(key) != 2:
        raise InvalidArgumentError(f"the key must have 2 elements, not {len(key)}")
    return _buckets(functools.partial(sip_hash, key), x, num_buckets)


@op("SparseCross", f"{_FEATURES} -> {_CROSSES.format('out_type')}")
def sparse_cross(
    *inputs: Array, N: int, hashed_output: bool, num_buckets: int, hash_key: int
) -> Sequence[Array]:
    return _cross(_columns(inputs, N), hashed_output, num_buckets, hash_key)


@op("SparseCrossV2", f"{_FEATURES}, sep: string -> {_CROSSES.format('string')}")
def sparse_cross_v2(*inputs: Array, N: int) -> Sequence[Array]:
    return _joined(_columns(inputs[:-1], N), scalar(inputs[-1], "sep"))


@op(
    "RaggedCross",
    "ragged_values: *ragged_values_types, ragged_splits: *ragged_splits_types,"
    " indices: Nsparse*int64, values: *sparse_values_types, shapes: Nsparse*int64,"
    " dense_inputs: *dense_types"
    " -> output_values: out_values_type, output_row_splits: out_row_splits_type",
)
def ragged_cross(
    *inputs: Array,
    Nsparse: int,
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_row_splits_type: DType,
) -> tuple[Array, Array]:
    count = input_order.count("R")
    ragged = list(map(rows_of, inputs[:count], inputs[count : 2 * count]))
    others = _columns(inputs[2 * count :], Nsparse)
    by_kind = {"R": ragged, "S": others[:Nsparse], "D": others[Nsparse:]}
    columns = [by_kind[kind].pop(0) for kind in input_order]
    indices, values, _ = _cross(columns, hashed_output, num_buckets, hash_key)
    splits = indices[:, 0].searchsorted(np.arange(len(columns[0]) + 1))
    return values, splits.astype(out_row_splits_type.numpy)


def _columns(inputs: Sequence[Array], count: int) -> list[Rows]:
    """The features in each row of `count` sparse inputs, and of the dense ones after them."""
    columns = [_sparse_rows(*inputs[i : 3 * count : count]) for i in range(count)]
    for dense in inputs[3 * count :]:
        if dense.ndim != 2:
            raise InvalidArgumentError(f"a dense input must be a matrix, not {list(dense.shape)}")
        columns.append(dense.tolist())
    return columns


def _picks(columns: list[Rows], encode: Callable[[Any], Any]) -> Rows:
    """Each row holds every way to pick one of its features from each input."""
    if len(set(map(len, columns))) > 1:
        raise InvalidArgumentError("the inputs must have one batch size")
    return [
        list(itertools.product(*[map(encode, features) for features in row]))
        for row in zip(*columns, strict=True)
    ]


def _joined(columns: list[Rows], separator: bytes) -> Sequence[Array]:
    rows = _picks(columns, _as_string)
    return ragged_to_sparse([list(map(separator.join, row)) for row in rows], object)


def _cross(columns: list[Rows], is_hashed: bool, num_buckets: int, key: int) -> Sequence[Array]:
    if not is_hashed:
        return _joined(columns, b"_X_")
    indices, crosses, shape = ragged_to_sparse(_picks(columns, _as_fingerprint), np.uint64)
    hashes = functools.reduce(_combine, crosses.T, np.full(len(crosses), key & MASK, np.uint64))
    return indices, (hashes % (num_buckets or 2**63 - 1)).astype(np.int64), shape


def _sparse_rows(indices: Array, values: Array, shape: Array) -> list[list[Any]]:
    features = vector(values, "values")
    check_shape(indices, "indices", (len(features), 2))
    rows: list[list[Any]] = [[] for _ in range(vector(shape, "shapes", 2)[0])]
    for row, feature in zip(indices[:, 0].tolist(), features, strict=True):
        if not 0 <= row < len(rows):
            raise InvalidArgumentError(f"row {row} is not in the range [0, {len(rows)})")
        rows[row].append(feature)
    return rows


def _as_fingerprint(feature: bytes | int) -> Any:
    return _fingerprinter()(feature) if isinstance(feature, bytes) else feature & MASK


def _as_string(feature: bytes | int) -> Any:
    return feature if isinstance(feature, bytes) else b"%d" % feature


def _combine(first: Array, second: Array) -> Array:
    """TensorFlow's fingerprint of a pair of fingerprints."""
    mixed = first ^ MULTIPLIER ^ fold(second * MULTIPLIER) * MULTIPLIER
    return fold(fold(mixed * MULTIPLIER) * MULTIPLIER)
