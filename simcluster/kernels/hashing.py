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
from simcluster.kernels.registry import Array, op
from simcluster.kernels.string_hashes import MASK, MULTIPLIER, fold, murmur_hash, sip_hash
from simcluster.kernels.strings import each, ragged_to_sparse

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
    if not hashed_output:
        return _joined(_crosses(inputs, N, _as_string), b"_X_")
    rows = _crosses(inputs, N, _as_fingerprint)
    return _hashed([[(hash_key & MASK, *cross) for cross in row] for row in rows], num_buckets)


@op("SparseCrossV2", f"{_FEATURES}, sep: string -> {_CROSSES.format('string')}")
def sparse_cross_v2(*inputs: Array, N: int) -> Sequence[Array]:
    return _joined(_crosses(inputs[:-1], N, _as_string), scalar(inputs[-1], "sep"))


def _crosses(inputs: Sequence[Array], count: int, encode: Callable[[Any], Any]) -> list[list[Any]]:
    """Each row holds every way to pick one of its features from each input."""
    columns = [_sparse_rows(*inputs[i : 3 * count : count]) for i in range(count)]
    for dense in inputs[3 * count :]:
        if dense.ndim != 2:
            raise InvalidArgumentError(f"a dense input must be a matrix, not {list(dense.shape)}")
        columns.append(dense.tolist())
    if len(set(map(len, columns))) > 1:
        raise InvalidArgumentError("the inputs must have one batch size")
    return [
        list(itertools.product(*[map(encode, features) for features in row]))
        for row in zip(*columns, strict=True)
    ]


def _joined(rows: list[list[Any]], separator: bytes) -> Sequence[Array]:
    return ragged_to_sparse([list(map(separator.join, row)) for row in rows], object)


def _hashed(rows: list[list[Any]], num_buckets: int) -> Sequence[Array]:
    indices, crosses, shape = ragged_to_sparse(rows, np.uint64)
    hashes = functools.reduce(_combine, crosses.T) if len(crosses) else crosses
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
