"""The faults in force, as files that the cluster's owner writes and its tasks read.

A task looks at a mapped version number before each message. So a fault is known the moment it is
posted, also to a task that is frozen or not yet started, and no one waits for anyone.
"""

from __future__ import annotations

import mmap
import os
import pickle
from dataclasses import dataclass, field
from pathlib import Path

from simcluster.faults.model import Fault


@dataclass(frozen=True)
class Notice:
    """Faults by their numbers."""

    armed: dict[int, Fault] = field(default_factory=dict)
    active: dict[int, Fault] = field(default_factory=dict)


class Board:
    """`directory` must be private to the owner. Without one, no fault is ever posted."""

    def __init__(self, directory: Path | None) -> None:
        self._directory = directory
        self._version = memoryview(bytearray(8)).cast("Q")
        if directory is not None:
            with open(directory / "faults.version", "a+b") as file:
                file.truncate(8)
                self._version = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
        self._seen = 0
        self._notice: Notice | None = None

    def close(self) -> None:
        self._version = memoryview(bytearray(8)).cast("Q")
        self._seen = 0

    def post(self, notice: Notice) -> None:
        draft = self._file("faults.draft")
        draft.write_bytes(pickle.dumps(notice if notice.armed or notice.active else None))
        draft.replace(self._file("faults"))
        self._version[0] += 1

    def current(self) -> Notice | None:
        """None if there is no fault to think about."""
        if self._version[0] != self._seen:
            self._seen = self._version[0]
            self._notice = pickle.loads(self._file("faults").read_bytes())
        return self._notice

    def armed(self) -> dict[int, Fault]:
        return (self.current() or Notice()).armed

    def active(self) -> dict[int, Fault]:
        return (self.current() or Notice()).active

    def count(self, name: int | str) -> int:
        """Add one to a counter that all tasks share and that outlives them, and return it."""
        # An append is atomic and takes no lock that a frozen process could keep.
        counter = os.open(
            self._file(f"count.{name}"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600
        )
        try:
            os.write(counter, b".")
            return os.lseek(counter, 0, os.SEEK_CUR)
        finally:
            os.close(counter)

    def counted(self, name: int | str) -> int:
        counter = self._file(f"count.{name}")
        return counter.stat().st_size if counter.exists() else 0

    def _file(self, name: str) -> Path:
        assert self._directory is not None
        return self._directory / name
