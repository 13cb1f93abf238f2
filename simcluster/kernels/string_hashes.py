"""The 64-bit hashes of strings that TensorFlow uses besides FarmHash."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

MULTIPLIER = 0xC6A4A7935BD1E995
MASK = 2**64 - 1
_MURMUR_SEED = 0xDECAFCAFFE
_SIP_START = b"somepseudorandomlygeneratedbytes"


def fold(x: Any) -> Any:
    return x ^ x >> 47


def _words(string: bytes) -> list[int]:
    return [int.from_bytes(string[i : i + 8], "little") for i in range(0, len(string), 8)]


def murmur_hash(string: bytes) -> int:
    """MurmurHash64A."""
    state = _MURMUR_SEED ^ len(string) * MULTIPLIER
    for place, word in enumerate(_words(string)):
        is_whole = place < len(string) // 8
        state ^= fold(word * MULTIPLIER & MASK) * MULTIPLIER if is_whole else word
        state = state * MULTIPLIER & MASK
    return fold(fold(state & MASK) * MULTIPLIER & MASK)


def sip_hash(key: Sequence[int], string: bytes) -> int:
    """SipHash-2-4."""
    a, b, c, d = (
        int.from_bytes(_SIP_START[8 * i : 8 * i + 8]) ^ key[i % 2] & MASK for i in range(4)
    )
    for word in _words(string + bytes(7 - len(string) % 8) + bytes([len(string) % 256])):
        a, b, c, d = _sip_rounds(2, a, b, c, d ^ word)
        a ^= word
    a, b, c, d = _sip_rounds(4, a, b, c ^ 0xFF, d)
    return a ^ b ^ c ^ d


def _sip_rounds(count: int, a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    for first, second in [(13, 16), (17, 21)] * count:
        a, c = a + b & MASK, c + d & MASK
        a, b, c, d = c, _rotate(b, first) ^ a, _rotate(a, 32), _rotate(d, second) ^ c
    return a, b, c, d


def _rotate(x: int, bits: int) -> int:
    return (x << bits | x >> 64 - bits) & MASK
