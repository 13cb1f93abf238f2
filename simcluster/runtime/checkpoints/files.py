"""The files of a checkpoint, and how a new set replaces an old one in a single step.

The format fixes the names of the data files, so the new ones must displace the old before the
index is renamed, which is the commit. Until then each old data file waits under a side name made
from the digest of the old index. A reader prefers the side names of the index that it has read:
before the commit they lead to the old data, and after it they lead nowhere.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Sequence

from simcluster.errors import StatusError
from simcluster.runtime.disk import Chunk, Disk

_SUFFIX = re.compile(
    r"(?P<final>\.index|\.data-\d{5,}-of-\d{5,})"
    r"(\.[0-9a-f]{16}\.old|\.(?P<writer>\d{1,9})-[0-9a-f]{8}\.new)?"
)


def index_path(prefix: str) -> str:
    return f"{prefix}.index"


def data_path(prefix: str, shard: int, shards: int) -> str:
    return f"{prefix}.data-{shard:05}-of-{shards:05}"


def side_suffix(index: bytes) -> str:
    """Ends the names of the data files of this index while they are being displaced."""
    return f".{hashlib.blake2b(index, digest_size=8).hexdigest()}.old"


def publish(disk: Disk, prefix: str, index: bytes, shards: Sequence[Sequence[Chunk] | str]) -> None:
    """Make these the files of `prefix`. A shard is its content, or the path of a file with it."""
    data_files = [data_path(prefix, shard, len(shards)) for shard in range(len(shards))]
    index_file = index_path(prefix)
    new = f".{os.getpid()}-{os.urandom(4).hex()}.new"
    old = side_suffix(disk.read(index_file) if disk.exists(index_file) else b"")
    cleaner = disk.without_faults()

    with contextlib.ExitStack() as undo:
        for path, content in zip([*data_files, index_file], [*shards, [index]], strict=True):
            undo.callback(_discard, cleaner, path + new)
            if isinstance(content, str):
                disk.link(content, path + new, final=path)
            else:
                disk.write(path + new, content, final=path)
        for path in data_files:
            # A side file left by a killed save is the old data; what has its place is not.
            if disk.exists(path) and not disk.exists(path + old):
                disk.rename(path, path + old, final=path)
            undo.callback(_put_back, cleaner, path, path + old, index_file + new)
            disk.rename(path + new, path)
        disk.rename(index_file + new, index_file)
        undo.pop_all()

    try:
        remove_files(disk, prefix, keep=[*data_files, index_file])
    except StatusError:
        remove_files(cleaner, prefix, keep=[*data_files, index_file])
        raise


def remove_files(disk: Disk, prefix: str, keep: Sequence[str] = ()) -> None:
    """Remove the files of `prefix`, with any that killed saves have left."""
    directory, stem = os.path.split(prefix)
    # The index sorts last and goes first, so that it never outlives its data.
    for name in reversed(disk.names_in(directory or os.curdir)):
        match = name.startswith(stem) and _SUFFIX.fullmatch(name, len(stem))
        if match and prefix + match[0] not in keep and not _is_other_writer(match["writer"]):
            disk.remove(prefix + match[0], final=prefix + match["final"])


def _is_other_writer(pid: str | None) -> bool:
    """Tasks may all save to one prefix at once, and must leave each other's new files alone."""
    if pid is None or int(pid) == os.getpid():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError:
        return False
    return True


def _discard(disk: Disk, path: str) -> None:
    with contextlib.suppress(StatusError):  # The failure that led here is the one to report.
        disk.remove(path)


def _put_back(disk: Disk, path: str, side_path: str, new_index: str) -> None:
    if not disk.exists(new_index):  # An interrupt came just after the commit.
        return
    # Renaming does nothing if both are links to one file, so the place is cleared first.
    disk.remove(path)
    if disk.exists(side_path):
        disk.rename(side_path, path)
