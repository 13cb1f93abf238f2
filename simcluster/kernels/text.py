"""Ops on text that take or give ragged rows: n-grams and Unicode code points."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import numpy as np

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels.ragged import rows_of
from simcluster.kernels.registry import Array, Kernel, op, op_factory
from simcluster.kernels.strings import flatten_rows, to_bytes
from simcluster.wire.dtypes import DType

_DECODED = "input: string -> row_splits: Tsplits=int64, char_values: int32"
_REPLACEMENT = 0xFFFD
_LAST_CONTROL = 0x1F


@op("StringNGrams", "data: string, splits: Tsplits=int64 -> ngrams: string, ngrams_splits: Tsplits")
def string_ngrams(
    data: Array,
    splits: Array,
    *,
    separator: str,
    ngram_widths: Sequence[int],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[Array, Array]:
    if any(width < 1 for width in ngram_widths):
        raise InvalidArgumentError(f"ngram_widths {list(ngram_widths)} must be positive")
    join, left, right = to_bytes(separator).join, [to_bytes(left_pad)], [to_bytes(right_pad)]

    def of_width(words: list[bytes], width: int) -> list[bytes]:
        padding = width - 1 if pad_width < 0 else min(pad_width, width - 1)
        padded = left * padding + words + right * padding
        return [join(padded[start : start + width]) for start in range(len(padded) - width + 1)]

    def of_row(words: list[bytes]) -> list[bytes]:
        grams = [gram for width in ngram_widths for gram in of_width(words, width)]
        if preserve_short_sequences and words and not grams:
            return of_width(words, len(words) + 2 * pad_width)
        return grams if data.size else []

    return flatten_rows([of_row(words) for words in rows_of(data, splits)], object, splits.dtype)


@op("UnicodeDecodeWithOffsets", f"{_DECODED}, char_to_byte_starts: int64")
def unicode_decode_with_offsets(
    x: Array,
    *,
    Tsplits: DType,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
) -> tuple[Array, Array, Array]:
    if input_encoding.upper() not in ("UTF-8", "UTF8"):
        raise UnimplementedError(f"input_encoding {input_encoding!r} is not supported")

    def decode(string: bytes) -> list[tuple[int, int]]:
        found, offset = [], 0
        while offset < len(string):
            point, size = _first_character(string[offset : offset + 4])
            if point is None and errors == "strict":
                raise InvalidArgumentError(f"{string[:40]!r} is not valid UTF-8")
            if point is not None and (point > _LAST_CONTROL or not replace_control_characters):
                found.append((point, offset))
            elif errors != "ignore":
                found.append((replacement_char, offset))
            offset += size
        return found

    pairs, splits = flatten_rows([decode(string) for string in x.flat], np.int64, Tsplits.numpy)
    points, offsets = pairs.reshape(-1, 2).T
    return splits, points.astype(np.int32), offsets


@op_factory("UnicodeDecode", _DECODED)
def unicode_decode(
    *,
    Tsplits: DType,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
) -> Kernel:
    settings = dict(locals())
    return lambda x: unicode_decode_with_offsets(x, **settings)[:2]


def _first_character(start: bytes) -> tuple[int | None, int]:
    """The code point, or None if the bytes are malformed, and how many bytes it takes."""
    try:
        character = start.decode()[0]
    except UnicodeDecodeError as error:
        if not error.start:
            return None, error.end
        character = start[: error.start].decode()[0]
    return ord(character), len(character.encode())


@op("UnicodeEncode", "values: int32, splits: Tsplits=int64 -> output: string")
def unicode_encode(
    values: Array,
    splits: Array,
    *,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
) -> Array:
    def character(point: int) -> str:
        if 0 <= point < 0xD800 or 0xE000 <= point <= sys.maxunicode:
            return chr(point)
        if errors == "strict":
            raise InvalidArgumentError(f"{point} is not a Unicode character")
        return "" if errors == "ignore" else chr(replacement_char)

    texts = ["".join(map(character, row)) for row in rows_of(values, splits)]
    return np.array([text.encode(output_encoding) for text in texts], object)
