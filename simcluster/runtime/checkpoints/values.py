"""The bytes of one tensor in a data file.

Numbers are stored as they lie in memory. Strings are their lengths as varints, a checksum of the
lengths, and then the text. Checksums take each length as a fixed-width number.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from io import BufferedReader
from typing import Any

import numpy as np

from simcluster.runtime.checkpoints.table import UINT32
from simcluster.runtime.disk import Chunk
from simcluster.wire.checkpoint_pb2 import BundleEntryProto
from simcluster.wire.checksum import checksum
from simcluster.wire.dtypes import DType
from simcluster.wire.tensors import read_varints, split_strings, write_varints


def encode_value(value: np.ndarray[Any, Any]) -> tuple[list[Chunk], int]:
    """The chunks to write, which share the value's memory if they can, and their checksum."""
    if value.dtype != object:
        raw = _raw(np.ascontiguousarray(value))
        return [raw], checksum([raw])
    lengths = list(map(len, value.flat))
    fixed = _fixed_width(lengths)
    rest = [UINT32.pack(checksum([fixed])), *value.flat]
    return [write_varints(lengths), *rest], checksum([fixed, *rest])


def shape_of(entry: BundleEntryProto) -> tuple[int, ...]:
    return tuple(dim.size for dim in entry.shape.dim)


def check_size(entry: BundleEntryProto, file_size: int) -> None:
    """Raises ValueError unless the file is large enough to fill the shape that the entry claims."""
    dtype, count = DType.from_wire(entry.dtype), math.prod(shape_of(entry))
    if dtype is DType.string:
        fits = entry.size >= count + UINT32.size
    else:
        fits = entry.size == count * dtype.numpy.itemsize
    if not fits:
        raise ValueError(f"{entry.size} bytes do not fit its type and shape")
    if not 0 <= entry.offset <= file_size - entry.size:
        raise ValueError(f"the data file is cut short at {file_size} bytes")


def read_value(file: BufferedReader, entry: BundleEntryProto) -> np.ndarray[Any, Any]:
    """Read an entry that has passed `check_size`. Raises ValueError if the data is damaged."""
    dtype, shape = DType.from_wire(entry.dtype), shape_of(entry)
    file.seek(entry.offset)
    if dtype is DType.string:
        content = file.read(entry.size)
        lengths, offset = read_varints(content, math.prod(shape))
        _verify(entry, [_fixed_width(lengths), np.frombuffer(content, np.uint8)[offset:]])
        if offset + UINT32.size + sum(lengths) != entry.size:
            raise ValueError("the string lengths do not add up")
        return split_strings(content, offset + UINT32.size, lengths).reshape(shape)
    value = np.empty(shape, dtype.numpy)
    file.readinto(_raw(value))
    _verify(entry, [_raw(value)])
    return value


def _verify(entry: BundleEntryProto, chunks: Sequence[Chunk]) -> None:
    if checksum(chunks) != entry.crc32c:
        raise ValueError("the data does not match its checksum")


def _raw(contiguous: np.ndarray[Any, Any]) -> Chunk:
    return contiguous.reshape(-1).view(np.uint8)


def _fixed_width(lengths: Sequence[int]) -> bytes:
    if max(lengths, default=0) >= 2**64:
        raise ValueError("a string length is out of range")
    return b"".join(length.to_bytes(4 if length < 2**32 else 8, "little") for length in lengths)
