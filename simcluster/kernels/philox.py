"""Philox4x32-10, the counter-based generator behind TensorFlow's random ops.

It maps a 64-bit key and a 128-bit counter to a block of four 32-bit words.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from simcluster.kernels.registry import Array

_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_ROUNDS = 10
_WORD = 2**32 - 1
_MAX_PACKED_BLOCKS = 128


def philox(key: int, counter: int, offsets: Array) -> Array:
    """The block at `counter + offset` for each of the uint64 offsets, as the rows of a matrix."""
    low = offsets + counter % 2**64
    high = (low < offsets) + np.uint64((counter >> 64) % 2**64)
    lanes = [low & _WORD, low >> 32, high & _WORD, high >> 32]
    count = len(offsets)
    if count > _MAX_PACKED_BLOCKS:
        return np.stack(_mix(key, lanes, 1), 1, dtype=np.uint32, casting="unsafe")
    # A hundred numpy calls would dominate, so each lane becomes one long Python integer.
    packed = [int.from_bytes(lane.tobytes(), "little") for lane in lanes]
    ones = int.from_bytes((1).to_bytes(8, "little") * count, "little")
    mixed = b"".join([lane.to_bytes(8 * count, "little") for lane in _mix(key, packed, ones)])
    return np.frombuffer(mixed, np.uint64).reshape(4, count).T.astype(np.uint32, order="C")


def _mix(key: int, lanes: list[Any], ones: int) -> list[Any]:
    """A lane holds one word of every block, each in the low half of a 64-bit field.

    Multiplying by `ones` puts a number in every field. The high halves of the result are junk.
    """
    key0, key1 = key & _WORD, key >> 32 & _WORD
    words = _WORD * ones
    a, b, c, d = lanes
    for _ in range(_ROUNDS):
        a *= _MULTIPLIERS[0]
        c *= _MULTIPLIERS[1]
        b ^= c >> 32
        d ^= a >> 32
        b ^= key0 * ones
        d ^= key1 * ones
        b &= words
        d &= words
        a, b, c, d = b, c, d, a
        key0, key1 = (key0 + _KEY_STEPS[0]) & _WORD, (key1 + _KEY_STEPS[1]) & _WORD
    return [a, b, c, d]
