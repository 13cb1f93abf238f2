"""The LevelDB table: a sorted map from bytes to bytes, in checksummed blocks.

A file is its data blocks, a block of metadata, a block that lists the data blocks, and a footer
that locates the last two.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence

from simcluster.errors import UnimplementedError
from simcluster.wire.checksum import checksum
from simcluster.wire.tensors import read_varints, write_varints

UINT32 = struct.Struct("<I")

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5
_UNCOMPRESSED = b"\x00"
_BLOCK_BYTES = 256 * 1024
_RESTART_INTERVAL = 16
"""Every so many keys, one is stored whole instead of sharing the start of the one before."""

_Pair = tuple[bytes, bytes]


def encode_table(items: Mapping[bytes, bytes]) -> bytes:
    file = bytearray()

    def append_block(pairs: Sequence[_Pair]) -> bytes:
        block = _encode_block(pairs)
        handle = write_varints([len(file), len(block)])
        file.extend(block + _UNCOMPRESSED + UINT32.pack(checksum([block, _UNCOMPRESSED])))
        return handle

    listing = [(pairs[-1][0], append_block(pairs)) for pairs in _batches(sorted(items.items()))]
    handles = append_block([]) + append_block(listing)
    return bytes(file) + handles.ljust(_FOOTER_BYTES - len(_MAGIC), b"\x00") + _MAGIC


def decode_table(file: bytes) -> dict[bytes, bytes]:
    """Raises ValueError if the file is damaged."""
    if len(file) < _FOOTER_BYTES or not file.endswith(_MAGIC):
        raise ValueError("it does not end in a table footer")
    (_, _, offset, size), _ = read_varints(file[-_FOOTER_BYTES:], 4)
    items: dict[bytes, bytes] = {}
    end = 0
    for _, handle in _decode_block(_verified_block(file, offset, size)):
        (offset, size), _ = read_varints(handle, 2)
        if offset < end:
            raise ValueError("its blocks overlap")
        items.update(_decode_block(_verified_block(file, offset, size)))
        end = offset + size
    return items


def _batches(pairs: Iterable[_Pair]) -> Iterator[list[_Pair]]:
    batch: list[_Pair] = []
    size = 0
    for key, value in pairs:
        batch.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _encode_block(pairs: Sequence[_Pair]) -> bytes:
    block = bytearray()
    restarts = [0]
    previous = b""
    for number, (key, value) in enumerate(pairs):
        if number and number % _RESTART_INTERVAL == 0:
            restarts.append(len(block))
            previous = b""
        shared = len(os.path.commonprefix([previous, key]))  # noqa: RUF071  # Keys, not paths.
        block += write_varints([shared, len(key) - shared, len(value)]) + key[shared:] + value
        previous = key
    return bytes(block) + b"".join(map(UINT32.pack, [*restarts, len(restarts)]))


def _verified_block(file: bytes, offset: int, size: int) -> bytes:
    end = offset + size
    if size < UINT32.size or end + _TRAILER_BYTES > len(file):
        raise ValueError("a block lies outside the file")
    block, compression = file[offset:end], file[end : end + 1]
    if UINT32.unpack_from(file, end + 1) != (checksum([block, compression]),):
        raise ValueError("a block does not match its checksum")
    if compression != _UNCOMPRESSED:
        raise UnimplementedError("compressed checkpoint indexes are not supported")
    return block


def _decode_block(block: bytes) -> Iterator[_Pair]:
    (restarts,) = UINT32.unpack(block[-UINT32.size :])
    end = len(block) - UINT32.size * (restarts + 1)
    # Restarts limit how far shared prefixes can expand. Without them a small file fills the memory.
    key_budget = _RESTART_INTERVAL * len(block)
    key, offset = b"", 0
    while offset != end:
        (shared, unshared, value_size), offset = read_varints(block, 3, offset)
        value_start = offset + unshared
        key_budget -= shared + unshared
        if shared > len(key) or value_start + value_size > end or key_budget < 0:
            raise ValueError("a block is malformed")
        key = key[:shared] + block[offset:value_start]
        offset = value_start + value_size
        yield key, block[value_start:offset]
