"""The checksum of TensorFlow's files."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import google_crc32c

_STEP = 1 << 30


def checksum(chunks: Iterable[Any]) -> int:
    """The masked CRC32C of the chunks, joined. A chunk is bytes or a flat array of uint8."""
    crc = 0
    for chunk in chunks:
        for start in range(0, len(chunk), _STEP):
            crc = google_crc32c.extend(crc, chunk[start : start + _STEP])
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
