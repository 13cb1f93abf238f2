"""Ops that join, cut and measure strings."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError, OutOfRangeError
from simcluster.kernels.arguments import check_shape, scalar, vector
from simcluster.kernels.registry import Array, op
from simcluster.kernels.rows import checked_rows

_SPARSE_STRINGS = "indices: int64, values: string, shape: int64"
_CHARACTER = rb"(?s).[\x80-\xbf]*"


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


def splits_of(lengths: Array, dtype: Any) -> Array:
    """Where each row starts among the flat values, and where the last one ends."""
    return np.concatenate([[0], lengths.cumsum()]).astype(dtype)


def cells_of(lengths: Array) -> tuple[Array, Array]:
    """The row and the column of each value, in rows that are filled from the left."""
    row_of = np.arange(len(lengths)).repeat(lengths)
    return row_of, np.arange(row_of.size) - (lengths.cumsum() - lengths)[row_of]


def flatten_rows(rows: Sequence[Sequence[Any]], dtype: Any, split_type: Any) -> tuple[Array, Array]:
    """The values and the splits of a ragged matrix."""
    splits = splits_of(np.array([len(row) for row in rows], np.int64), split_type)
    return np.array([value for row in rows for value in row], dtype), splits


def ragged_to_sparse(rows: Sequence[Sequence[Any]], dtype: Any) -> tuple[Array, Array, Array]:
    """The indices, values and shape of a sparse matrix whose rows are filled from the left."""
    values, splits = flatten_rows(rows, dtype, np.int64)
    lengths = np.diff(splits)
    return np.stack(cells_of(lengths), 1), values, np.array([len(rows), lengths.max(initial=0)])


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


@op("ReduceJoin", "inputs: string, reduction_indices: int32 -> output: string")
def reduce_join(x: Array, axes: Array, *, keep_dims: bool = False, separator: str = "") -> Array:
    if ((axes < -x.ndim) | (axes >= x.ndim)).any():
        raise OutOfRangeError(f"the axes {axes} do not all exist in shape {list(x.shape)}")
    joined = [axis % x.ndim for axis in axes.reshape(-1).tolist()]
    kept = [axis for axis in range(x.ndim) if axis not in joined]
    # The axis that is named first is joined first, so it varies fastest.
    x = x.transpose(kept + joined[::-1])
    shape = x.shape[: len(kept)]
    join = to_bytes(separator).join
    rows = x.reshape(math.prod(shape), math.prod(x.shape[len(kept) :])).tolist()
    result = np.array([join(row) for row in rows], object).reshape(shape)
    return np.expand_dims(result, joined) if keep_dims else result


@op(
    "UnsortedSegmentJoin",
    "inputs: string, segment_ids: Tindices, num_segments: Tnumsegments=int32 -> output: string",
)
def unsorted_segment_join(x: Array, ids: Array, count: Array, *, separator: str = "") -> Array:
    check_shape(ids, "segment_ids", x.shape[: ids.ndim])
    joined = np.full((scalar(count, "num_segments"), *x.shape[ids.ndim :]), b"", object)
    between = to_bytes(separator)
    # TensorFlow puts no separator after the empty strings that start a segment.
    extend = np.frompyfunc(lambda head, tail: head + between + tail if head else tail, 2, 1)
    extend.at(
        joined, checked_rows(np, ids.ravel(), len(joined)), x.reshape(ids.size, *joined.shape[1:])
    )
    return joined


@op("StringSplit", f"input: string, delimiter: string -> {_SPARSE_STRINGS}")
def string_split(x: Array, delimiter: Array, *, skip_empty: bool = True) -> Sequence[Array]:
    """Every byte of the delimiter splits. With none, every byte is a token."""
    delimiters = scalar(delimiter, "delimiter")

    def split(string: bytes) -> list[bytes]:
        if not string or not delimiters:
            return [bytes([byte]) for byte in string]
        tokens = re.split(b"[%b]" % re.escape(delimiters), string)
        return [token for token in tokens if token or not skip_empty]

    return ragged_to_sparse([split(string) for string in vector(x, "input")], object)


@op("StringSplitV2", f"input: string, sep: string -> {_SPARSE_STRINGS}")
def string_split_v2(x: Array, sep: Array, *, maxsplit: int = -1) -> Sequence[Array]:
    separator = scalar(sep, "sep") or None

    def split(string: bytes) -> list[bytes]:
        tokens = string.split(separator, maxsplit) if maxsplit else [string]
        # Unlike Python, TensorFlow keeps what follows the last split at spaces even if it is empty.
        return [*tokens, b""] if not separator and len(tokens) == maxsplit > 0 else tokens

    return ragged_to_sparse([split(string) for string in vector(x, "input")], object)


@op("StringLength", "input: string -> output: int32")
def string_length(x: Array, *, unit: str = "BYTE") -> Array:
    if _counts_bytes(unit):
        return each(len, x, dtype=np.int32)
    return each(lambda string: sum(byte >> 6 != 2 for byte in string), x, dtype=np.int32)


@op("Substr", "input: string, pos: T, len: T -> output: string")
def substr(x: Array, pos: Array, length: Array, *, unit: str = "BYTE") -> Array:
    check_shape(length, "len", pos.shape)
    in_bytes = _counts_bytes(unit)

    def cut(string: bytes, start: int, count: int) -> bytes:
        units: Any = string if in_bytes else re.findall(_CHARACTER, string)
        if abs(start) > len(units) or (not in_bytes and start < 0 and count < 0):
            raise InvalidArgumentError(f"pos {start} is out of range for the string {string!r}")
        rest = units[start:]
        if in_bytes:
            return rest if count < 0 else rest[:count]
        return b"".join(rest[: max(count, 0)])

    return each(cut, x, pos, length)


@op("StringStrip", "input: string -> output: string")
def string_strip(x: Array) -> Array:
    return each(bytes.strip, x)


@op("StringLower", "input: string -> output: string")
def string_lower(x: Array, *, encoding: str = "") -> Array:
    return _change_case(x, encoding, bytes.lower, str.lower)


@op("StringUpper", "input: string -> output: string")
def string_upper(x: Array, *, encoding: str = "") -> Array:
    return _change_case(x, encoding, bytes.upper, str.upper)


def _change_case(
    x: Array, encoding: str, of_ascii: Callable[[bytes], bytes], of_text: Callable[[str], str]
) -> Array:
    if encoding not in ("", "utf-8"):
        raise InvalidArgumentError(f"encoding must be 'utf-8' or '', but is {encoding!r}")
    if encoding:
        return each(lambda string: of_text(string.decode(errors="replace")).encode(), x)
    return each(of_ascii, x)


def _counts_bytes(unit: str) -> bool:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise InvalidArgumentError(f"unit must be BYTE or UTF8_CHAR, but is {unit!r}")
    return unit == "BYTE"
