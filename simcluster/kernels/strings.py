"""Ops that join, cut and measure strings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.registry import Array, op


def each(function: Callable[..., Any], *inputs: Array, dtype: Any = object) -> Array:
    """Apply a function of Python values to the elements of the inputs, which are broadcast."""
    if len(inputs) > 1:
        inputs = tuple(np.broadcast_arrays(*inputs))
    results = map(function, *[x.reshape(-1).tolist() for x in inputs])
    return np.fromiter(results, dtype, inputs[0].size).reshape(inputs[0].shape)


def to_bytes(text: str) -> bytes:
    """Attributes are text. Bytes that are not UTF-8 survive the trip there and back."""
    return text.encode(errors="surrogateescape")


def to_text(string: bytes) -> str:
    return string.decode(errors="surrogateescape")


@op("StringJoin", "inputs: N*string -> output: string")
def string_join(*inputs: Array, separator: str = "") -> Array:
    if len({x.shape for x in inputs if x.ndim}) > 1:
        raise InvalidArgumentError("the inputs must be scalars or have one shape")
    join = to_bytes(separator).join
    return each(lambda *parts: join(parts), *inputs) if inputs else np.array(b"", object)


@op("ShardedFilename", "basename: string, shard: int32, num_shards: int32 -> filename: string")
def sharded_filename(basename: Array, shard: Array, num_shards: Array) -> Array:
    fields = scalar(basename, "basename"), scalar(shard, "shard"), scalar(num_shards, "num_shards")
    return np.array(b"%b-%05d-of-%05d" % fields, object)


@op("ShardedFilespec", "basename: string, num_shards: int32 -> filename: string")
def sharded_filespec(basename: Array, num_shards: Array) -> Array:
    fields = scalar(basename, "basename"), scalar(num_shards, "num_shards")
    return np.array(b"%b-?????-of-%05d" % fields, object)
