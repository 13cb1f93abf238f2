"""One process's part of the history: a ring of records in a mapped file.

The file outlives a killed writer, and a restarted task carries on in it. It starts with the
format's version, the head and some totals. The head is the count of bytes written so far, and moves
only once a record is whole. Records are marshalled tuples. None crosses a page, so reading can
start at any page.
"""

from __future__ import annotations

import io
import marshal
import mmap
import os
from pathlib import Path
from time import monotonic_ns
from typing import Any, NamedTuple

VERSION = 1
CAPACITY = 16 << 20
MAX_TEXT = 2000
"""Texts are cut to this length if their record does not fit in a page."""

STEPS, FINISHED_STEPS, FAILED_CALLS, OPEN_SESSIONS = 2, 3, 4, 5
"""Positions in the header of the totals that the writer keeps. They outlast the records."""

_PAGE = 64 << 10
_HEADER = 48
_END_OF_PAGE = b"\0"

Record = tuple[Any, ...]
"""The time in nanoseconds, a tag, and the tag's fields."""


class Header(NamedTuple):
    version: int = VERSION
    head: int = 0
    steps: int = 0
    """Those that have arrived, whatever a fault then did to them."""
    finished_steps: int = 0
    failed_calls: int = 0
    open_sessions: int = 0
    """Those that no client has closed, of earlier incarnations too."""


class Journal:
    """The writing end, for one thread. Without a path it keeps a single page, for no one."""

    def __init__(self, path: Path | None, capacity: int = CAPACITY) -> None:
        if path is None:
            self._map = mmap.mmap(-1, _HEADER + _PAGE)
        else:
            with open(path, "a+b") as file:
                file.truncate(_HEADER + capacity)
                self._map = mmap.mmap(file.fileno(), 0)
        self.header = memoryview(self._map)[:_HEADER].cast("Q")
        self.header[0] = VERSION
        self._head: int = self.header[1]
        self._seek()

    def add(self, *fields: Any) -> None:
        data = marshal.dumps((monotonic_ns(), *fields), 4)
        if self._head + len(data) >= self._page_end:
            if len(data) >= _PAGE:
                self.add(*(field[:MAX_TEXT] if type(field) is str else field for field in fields))
                return
            self._map.write(_END_OF_PAGE)
            self._head = self.header[1] = self._page_end
            self._seek()
        self._head += self._map.write(data)
        self.header[1] = self._head

    def close(self) -> None:
        self.header.release()
        self._map.close()

    def _seek(self) -> None:
        self._map.seek(_HEADER + self._head % (len(self._map) - _HEADER))
        self._page_end = (self._head // _PAGE + 1) * _PAGE


def header_of(path: Path) -> Header:
    try:
        with path.open("rb") as file:
            return _header(file.fileno())
    except FileNotFoundError:
        return Header()


def read_journal(path: Path, start: int = 0) -> tuple[list[Record], int, bool]:
    """The records from `start` on, where to go on from, and whether some had been overwritten."""
    records: list[Record] = []
    position, head, lost = start, header_of(path).head, False
    if position >= head:
        return records, position, lost
    with path.open("rb") as file:
        descriptor = file.fileno()
        capacity = os.fstat(descriptor).st_size - _HEADER
        while position < head:
            page_end = (position // _PAGE + 1) * _PAGE
            size = min(page_end, head) - position
            data = os.pread(descriptor, size, _HEADER + position % capacity)
            oldest = (_header(descriptor).head // _PAGE + 1) * _PAGE - capacity
            if position < oldest:
                position, lost = oldest, True
                continue
            page = io.BytesIO(data)
            while page.tell() < size and data[page.tell()]:
                records.append(marshal.load(page))
            position += size
    return records, position, lost


def _header(descriptor: int) -> Header:
    data = os.pread(descriptor, _HEADER, 0)
    return Header(*memoryview(data).cast("Q")) if len(data) == _HEADER else Header()
