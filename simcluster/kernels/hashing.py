"""Ops that map features to buckets by their FarmHash fingerprints."""

from __future__ import annotations

import functools
import importlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import check_shape, vector
from simcluster.kernels.registry import Array, op
from simcluster.kernels.strings import each, ragged_to_sparse

_MULTIPLIER = 0xC6A4A7935BD1E995
_MASK = 2**64 - 1


@functools.cache
def _fingerprinter() -> Callable[[bytes], int]:
    """The module comes with the cityhash distribution."""
    return importlib.import_module("farmhash").Fingerprint64


@op("StringToHashBucketFast", "input: string -> output: int64")
def string_to_hash_bucket_fast(x: Array, *, num_buckets: int) -> Array:
    if num_buckets < 1:
        raise InvalidArgumentError(f"num_buckets must be positive, but is {num_buckets}")
    return (each(_fingerprinter(), x, dtype=np.uint64) % num_buckets).astype(np.int64)


@op(
    "SparseCross",
    "indices: N*int64, values: *sparse_types, shapes: N*int64, dense_inputs: *dense_types"
    " -> output_indices: int64, output_values: out_type, output_shape: int64",
)
def sparse_cross(
    *inputs: Array, N: int, hashed_output: bool, num_buckets: int, hash_key: int
) -> Sequence[Array]:
    """Each row holds every way to pick one of its features from each input."""
    columns = [_sparse_rows(*inputs[i : 3 * N : N]) for i in range(N)]
    for dense in inputs[3 * N :]:
        if dense.ndim != 2:
            raise InvalidArgumentError(f"a dense input must be a matrix, not {list(dense.shape)}")
        columns.append(dense.tolist())
    if len(set(map(len, columns))) > 1:
        raise InvalidArgumentError("the inputs must have one batch size")
    encode = _as_fingerprint if hashed_output else _as_string
    rows = [
        list(itertools.product(*[map(encode, features) for features in row]))
        for row in zip(*columns, strict=True)
    ]
    if not hashed_output:
        return ragged_to_sparse([list(map(b"_X_".join, row)) for row in rows], object)
    indices, crosses, shape = ragged_to_sparse(rows, np.uint64)
    hashes = np.full(len(crosses), hash_key & _MASK, np.uint64)
    for fingerprints in crosses.T:
        hashes = _combine(hashes, fingerprints)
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
    return _fingerprinter()(feature) if isinstance(feature, bytes) else feature & _MASK


def _as_string(feature: bytes | int) -> Any:
    return feature if isinstance(feature, bytes) else b"%d" % feature


def _combine(first: Array, second: Array) -> Array:
    """TensorFlow's fingerprint of a pair of fingerprints."""
    mixed = first ^ _MULTIPLIER ^ _fold(second * _MULTIPLIER) * _MULTIPLIER
    return _fold(_fold(mixed * _MULTIPLIER) * _MULTIPLIER)


def _fold(x: Array) -> Array:
    return x ^ x >> 47
