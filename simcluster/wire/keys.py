"""Rendezvous keys, which name one tensor of a step on its way between two devices.

A key reads `sender;incarnation;receiver;name;frame:iteration`. The names that our partitioner makes
read `edge_7_node:0`, with `@variable` added if the tensor was read from one.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from simcluster.errors import InvalidArgumentError

_MASK = 2**64 - 1
_KEY = re.compile(
    r"([^;]+);([0-9a-f]{1,16});([^;]+);(?:edge_\d+_)?([^@]*)@?(.*);\d+:\d+", re.DOTALL
)


class Key(NamedTuple):
    sender: str
    incarnation: int
    receiver: str
    tensor: str
    variable: str

    @staticmethod
    def parse(key: str) -> Key:
        if not (match := _KEY.fullmatch(key)):
            raise InvalidArgumentError(f"malformed rendezvous key {key!r}")
        return Key(match[1], int(match[2], 16), match[3], match[4], match[5])


def key_prefix(attrs: Mapping[str, Any]) -> str:
    """The key of a `_Send` or `_Recv` node, short of the frame and the iteration."""
    incarnation = f"{attrs['send_device_incarnation'] & _MASK:016x}"
    return f"{attrs['send_device']};{incarnation};{attrs['recv_device']};{attrs['tensor_name']};"


def key_outside_loops(attrs: Mapping[str, Any]) -> str:
    return key_prefix(attrs) + "0:0"


def frame_id(parent: int, parent_iteration: int, name_hash: int) -> int:
    """Both ends of an edge in a loop compute this, so it must be the number TensorFlow gets."""
    return _combine(parent, _combine(parent_iteration, name_hash))


def hash_frame_name(name: str) -> int:
    """MurmurHash64A, with TensorFlow's seed."""
    data, multiplier = name.encode(), 0xC6A4A7935BD1E995
    state = (0xDECAFCAFFE ^ len(data) * multiplier) & _MASK
    whole = len(data) // 8 * 8
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        word = word * multiplier & _MASK
        state = (state ^ (word ^ word >> 47) * multiplier) * multiplier & _MASK
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * multiplier & _MASK
    state = (state ^ state >> 47) * multiplier & _MASK
    return state ^ state >> 47


def _combine(a: int, b: int) -> int:
    return a ^ (b + 0x9E3779B97F4A7800 + (a << 10) + (a >> 4)) & _MASK
