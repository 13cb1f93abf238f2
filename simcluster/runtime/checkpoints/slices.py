"""Slices of partitioned variables: how they are spelt, keyed and pieced together."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.wire.checkpoint_pb2 import TensorSliceProto

_WHOLE = (0, -1)
"""The extent that is spelt "-". It has another key than the same range given in numbers."""
_SPEC = re.compile(r"((?:\d+ +)+)((?:-|\d+,\d+)(?::(?:-|\d+,\d+))*)", re.ASCII)


@dataclass(frozen=True)
class Slice:
    """A box within a tensor."""

    full_shape: tuple[int, ...]
    extents: tuple[tuple[int, int], ...]
    """A start and a length for each axis."""

    def __post_init__(self) -> None:
        if len(self.extents) != len(self.full_shape) or not all(
            0 <= span.start <= span.stop <= size < 2**63
            for span, size in zip(self.spans, self.full_shape, strict=True)
        ):
            raise ValueError(f"the slice does not fit the shape {list(self.full_shape)}")

    @staticmethod
    def whole(shape: tuple[int, ...]) -> Slice:
        return Slice(shape, (_WHOLE,) * len(shape))

    @staticmethod
    def parse(spec: str) -> Slice:
        """Read a `shape_and_slice`: "10 4 2,3:-" is rows 2 to 4 of a 10 x 4 tensor."""
        try:
            if not (match := _SPEC.fullmatch(spec.strip())):
                raise ValueError("expected sizes and then extents, as in '10 4 2,3:-'")
            extents = tuple(map(_parse_extent, match[2].split(":")))
            return Slice(tuple(map(int, match[1].split())), extents)
        except ValueError as error:
            raise InvalidArgumentError(f"bad shape_and_slice {spec!r}: {error}") from None

    @staticmethod
    def from_proto(full_shape: tuple[int, ...], proto: TensorSliceProto) -> Slice:
        extents = [(e.start, e.length) if e.HasField("length") else _WHOLE for e in proto.extent]
        return Slice(full_shape, tuple(extents))

    def to_proto(self) -> TensorSliceProto:
        proto = TensorSliceProto()
        for start, length in self.extents:
            proto.extent.add(start=start, length=None if (start, length) == _WHOLE else length)
        return proto

    @property
    def spans(self) -> list[range]:
        return [
            range(size) if (start, length) == _WHOLE else range(start, start + length)
            for (start, length), size in zip(self.extents, self.full_shape, strict=True)
        ]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.spans))

    def key(self, name: bytes) -> bytes:
        """The index key of this slice's data, in TensorFlow's order-preserving code."""
        escaped = re.sub(rb"[\x00\xff]", lambda byte: byte[0] + bytes([byte[0][0] ^ 0xFF]), name)
        numbers = b"".join(map(_signed_code, itertools.chain(*self.extents)))
        return b"\x00" + escaped + b"\x00\x01" + _unsigned_code(len(self.extents)) + numbers

    def overlap(self, other: Slice) -> Slice | None:
        extents = []
        for ours, theirs in zip(self.spans, other.spans, strict=True):
            start, stop = max(ours.start, theirs.start), min(ours.stop, theirs.stop)
            if start >= stop:
                return None
            extents.append((start, stop - start))
        return Slice(self.full_shape, tuple(extents))

    def within(self, outer: Slice) -> tuple[slice, ...]:
        """The index of this box in an array that holds `outer`."""
        return tuple(
            slice(span.start - origin.start, span.stop - origin.start)
            for span, origin in zip(self.spans, outer.spans, strict=True)
        )


def assemble(
    name: str,
    wanted: Slice,
    dtype: np.dtype[Any],
    saved: Sequence[Slice],
    read: Callable[[Slice], np.ndarray[Any, Any]],
) -> np.ndarray[Any, Any]:
    """Build a slice from saved ones, however they were cut, holding one of them at a time."""
    parts = [(piece, part) for piece in saved if (part := piece.overlap(wanted))]
    if sum(math.prod(part.shape) for _, part in parts) < math.prod(wanted.shape):
        raise InvalidArgumentError(f"the saved slices of {name!r} do not cover what is asked for")
    if len(parts) == 1 and parts[0][0].shape == wanted.shape:
        return read(parts[0][0])
    result = np.empty(wanted.shape, dtype)
    filled = np.zeros(wanted.shape, bool)
    for piece, part in parts:
        place = part.within(wanted)
        if filled[place].any():
            raise ValueError("its saved slices overlap")
        filled[place] = True
        result[place] = read(piece)[part.within(piece)]
    return result


def _parse_extent(text: str) -> tuple[int, int]:
    if text == "-":
        return _WHOLE
    start, length = map(int, text.split(","))
    if length == 0:
        raise ValueError("a length must be positive")
    return start, length


def _unsigned_code(number: int) -> bytes:
    size = (number.bit_length() + 7) // 8
    return bytes([size]) + number.to_bytes(size, "big")


def _signed_code(number: int) -> bytes:
    """Two's complement, with as many leading bits flipped as the code has bytes."""
    size = max(number, ~number).bit_length() // 7 + 1
    flipped = (2**size - 1) << 7 * size
    return (number % 256**size ^ flipped).to_bytes(size, "big")
