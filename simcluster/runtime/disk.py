"""A task's view of the file system: confined to roots, perhaps private, and open to faults."""

from __future__ import annotations

import contextlib
import copy
import errno
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BufferedReader
from pathlib import Path
from typing import Any

from simcluster.errors import Code, PermissionDeniedError, UnimplementedError, from_code

Chunk = Any
"""Bytes, or a flat array of uint8."""
Tear = Callable[[], object]
BeforeWrite = Callable[[str, str], Tear | None]
"""Takes a file's final path and "write", "rename" or "remove". It may raise or never return.

If it returns a callable, that is called when half of the file is written, and does not return.
"""

_URL = re.compile(r"[A-Za-z][A-Za-z0-9.]*://")
_CODES: dict[int | None, Code] = {
    errno.ENOENT: Code.NOT_FOUND,
    errno.EEXIST: Code.ALREADY_EXISTS,
    errno.ENAMETOOLONG: Code.INVALID_ARGUMENT,
    errno.ETIMEDOUT: Code.DEADLINE_EXCEEDED,
    **dict.fromkeys([errno.EACCES, errno.EPERM, errno.EROFS], Code.PERMISSION_DENIED),
    **dict.fromkeys([errno.EISDIR, errno.ENOTDIR, errno.ENOTEMPTY], Code.FAILED_PRECONDITION),
    **dict.fromkeys(
        [errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOMEM],
        Code.RESOURCE_EXHAUSTED,
    ),
}


class Disk:
    """Every file operation of a task. Failures are StatusErrors that name the task and the path.

    Where a file has a temporary name, `final` is the name that faults and messages know it by.
    """

    def __init__(
        self,
        task_name: str,
        roots: Iterable[str | os.PathLike[str]],
        private_root: str | os.PathLike[str] | None = None,
        before_write: BeforeWrite | None = None,
    ) -> None:
        self.task_name = task_name
        self._roots = [Path(os.path.realpath(root)) for root in roots]
        self._private_root = None if private_root is None else Path(private_root).absolute()
        self._before_write = before_write

    def without_faults(self) -> Disk:
        """The same disk, for cleaning up after a fault that may still be in force."""
        disk = copy.copy(self)
        disk._before_write = None
        return disk

    def exists(self, path: str) -> bool:
        with self._reporting("find", path):
            return self._locate(path).exists()

    def is_same(self, path: str, other: str) -> bool:
        return self._locate(path) == self._locate(other)

    def size(self, path: str) -> int:
        with self._reporting("find", path):
            return self._locate(path).stat().st_size

    def names_in(self, directory: str) -> list[str]:
        with self._reporting("list", directory):
            return sorted(os.listdir(self._locate(directory)))

    @contextlib.contextmanager
    def reading(self, path: str) -> Iterator[BufferedReader]:
        with self._reporting("read", path), self._locate(path).open("rb") as file:
            yield file

    def read(self, path: str) -> bytes:
        with self.reading(path) as file:
            return file.read()

    def write(self, path: str, chunks: Sequence[Chunk], *, final: str = "") -> None:
        """Missing directories are made."""
        with self._reporting("write", final or path):
            target = self._locate(path)
            tear = self._announce(final or path, "write")
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                file.writelines(_first_half(chunks) if tear else chunks)
            if tear:
                tear()

    def rename(self, source: str, path: str, *, final: str = "") -> None:
        with self._changing("rename", path, final) as target:
            self._locate(source).replace(target)

    def link(self, source: str, path: str, *, final: str = "") -> None:
        """Give a file a second name. It is copied where a hard link is impossible."""
        with self._changing("rename", path, final) as target:
            original = self._locate(source).resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                target.hardlink_to(original)
            except OSError:
                shutil.copyfile(original, target)

    def remove(self, path: str, *, final: str = "") -> None:
        """A file that is already gone is no error."""
        with self._changing("remove", path, final) as target:
            target.unlink(missing_ok=True)

    def remove_if_empty(self, directory: str) -> None:
        target = self._locate(directory)
        if target not in self._roots:
            with contextlib.suppress(OSError):
                target.rmdir()

    def _locate(self, path: str) -> Path:
        """Where the file really is, provided that graphs may use it."""
        if _URL.match(path):
            raise UnimplementedError(f"{self.task_name} has only local files, not {path!r}")
        # A symbolic link is renamed or removed itself, but read through: both ends must be inside.
        end = Path(os.path.realpath(path))
        directory, name = os.path.split(path)
        entry = Path(os.path.realpath(directory), name) if os.path.islink(path) else end
        if not all(any(map(place.is_relative_to, self._roots)) for place in {entry, end}):
            raise PermissionDeniedError(
                f"{self.task_name} may not use {path!r}: it is outside the roots "
                f"{[str(root) for root in self._roots]}"
            )
        if self._private_root is None:
            return entry
        return self._private_root / entry.relative_to(entry.anchor)

    def _announce(self, path: str, operation: str) -> Tear | None:
        return self._before_write(os.path.abspath(path), operation) if self._before_write else None

    @contextlib.contextmanager
    def _changing(self, operation: str, path: str, final: str) -> Iterator[Path]:
        with self._reporting(operation, final or path):
            target = self._locate(path)
            # These operations have no half way, so a tear comes before them.
            if tear := self._announce(final or path, operation):
                tear()
            yield target

    @contextlib.contextmanager
    def _reporting(self, verb: str, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            where = " on its private disk" if self._private_root else ""
            raise from_code(
                _CODES.get(error.errno, Code.UNKNOWN),
                f"{self.task_name} cannot {verb} {path!r}{where}: {error.strerror or error}",
            ) from error


def _first_half(chunks: Sequence[Chunk]) -> Iterator[Chunk]:
    remaining = sum(map(len, chunks)) // 2
    for chunk in chunks:
        yield chunk[:remaining]
        remaining = max(0, remaining - len(chunk))
