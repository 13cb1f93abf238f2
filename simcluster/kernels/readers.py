"""Readers, which take file names from a queue and hand out the files' records one by one."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from simcluster.errors import (
    DataLossError,
    InvalidArgumentError,
    OutOfRangeError,
    UnimplementedError,
)
from simcluster.kernels.arguments import scalar
from simcluster.kernels.context import KernelContext
from simcluster.kernels.files import read_file
from simcluster.kernels.queue import Queue
from simcluster.kernels.registry import Array, op
from simcluster.kernels.sharing import open_resource
from simcluster.wire.checksum import checksum

Records = Iterator[tuple[bytes, bytes]]
"""What follows the file's name in each record's key, and the record."""
_READ = "reader: resource, queue: resource"
_LENGTH_BYTES, _CRC_BYTES = 8, 4


class Reader:
    def __init__(self, layout: object, split: Callable[[bytes], Records]) -> None:
        self.layout, self._split = layout, split
        self._files: collections.deque[tuple[bytes, Records]] = collections.deque()

    def destroy(self) -> None:
        self._files.clear()

    async def read(self, context: KernelContext, queue: Queue, limit: int) -> tuple[Array, Array]:
        """Up to `limit` keys and records, all from one file."""
        while True:
            if not self._files:
                await self._open_next(context, queue)
            name, records = self._files[0]
            if taken := list(itertools.islice(records, limit)):
                keys, values = np.array([(name + place, value) for place, value in taken], object).T
                return keys, values
            self._files.popleft()

    async def _open_next(self, context: KernelContext, queue: Queue) -> None:
        try:
            [(name,)] = await queue.dequeue(1)
        except OutOfRangeError:
            # Another step may have opened the last file while this one waited.
            if not self._files:
                raise
        else:
            content = read_file(name, context=context).item()
            self._files.append((name.item(), self._split(content)))


def _whole(content: bytes) -> Records:
    yield b"", content


def _lines(content: bytes, header: int) -> Records:
    lines = content.replace(b"\r", b"").split(b"\n")
    for number, line in enumerate((lines if lines[-1] else lines[:-1])[header:], header + 1):
        yield b":%d" % number, line


def _fixed(content: bytes, header: int, size: int, footer: int, hop: int) -> Records:
    if len(content) < header:
        raise OutOfRangeError("the file ends within its header")
    for number, start in enumerate(range(header, len(content) - footer - size + 1, hop or size)):
        yield b":%d" % number, content[start : start + size]


def _framed(content: bytes) -> Records:
    """A TFRecord file: each record follows its length, and each of the two has a checksum."""

    def checked(start: int, size: int) -> bytes:
        field, crc = (
            content[start : start + size],
            content[start + size : start + size + _CRC_BYTES],
        )
        if len(crc) < _CRC_BYTES or checksum([field]) != int.from_bytes(crc, "little"):
            raise DataLossError(f"the record at {offset} is truncated or corrupted")
        return field

    offset = 0
    while offset < len(content):
        size = int.from_bytes(checked(offset, _LENGTH_BYTES), "little")
        start = offset + _LENGTH_BYTES + _CRC_BYTES
        yield b":%d" % offset, checked(start, size)
        offset = start + size + _CRC_BYTES


def _define(name: str, split: Callable[..., Records], size_count: int = 0) -> None:
    @op(name, "-> reader_handle: resource", stateful=True)
    def open_reader(
        *,
        context: KernelContext,
        node: str,
        container: str = "",
        shared_name: str = "",
        skip_header_lines: int = 0,
        header_bytes: int = 0,
        record_bytes: int = 1,
        footer_bytes: int = 0,
        hop_bytes: int = 0,
        compression_type: str = "",
        encoding: str = "",
    ) -> Any:
        if compression_type or encoding:
            raise UnimplementedError("compression_type and encoding are not supported")
        sizes = (skip_header_lines + header_bytes, record_bytes, footer_bytes, hop_bytes)[
            :size_count
        ]
        if min(sizes, default=0) < 0:
            raise InvalidArgumentError("the sizes of a reader must not be negative")
        layout = name, sizes

        def create() -> Reader:
            return Reader(layout, lambda content: split(content, *sizes))

        return open_resource(context, node, container, shared_name, layout, create)


_define("WholeFileReaderV2", _whole)
_define("TFRecordReaderV2", _framed)
_define("TextLineReaderV2", _lines, 1)
_define("FixedLengthRecordReaderV2", _fixed, 4)


@op("ReaderReadV2", f"{_READ} -> key: string, value: string", stateful=True)
async def read(reader: Reader, queue: Queue, *, context: KernelContext) -> list[Array]:
    return [part.reshape(()) for part in await reader.read(context, queue, 1)]


@op("ReaderReadUpToV2", f"{_READ}, count: int64 -> keys: string, values: string", stateful=True)
async def read_up_to(
    reader: Reader, queue: Queue, count: Array, *, context: KernelContext
) -> tuple[Array, Array]:
    limit = scalar(count, "num_records")
    if limit < 1:
        raise InvalidArgumentError(f"num_records must be positive, but is {limit}")
    return await reader.read(context, queue, limit)
