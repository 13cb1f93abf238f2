"""Save, restore and merge. The index maps each name to its place in a data file.

A partitioned tensor has one entry that lists its slices, and one more for the data of each.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.runtime.checkpoints import files
from simcluster.runtime.checkpoints.reader import FORMAT_VERSION, HEADER_KEY, Reader, key_of
from simcluster.runtime.checkpoints.slices import Slice
from simcluster.runtime.checkpoints.table import encode_table
from simcluster.runtime.checkpoints.values import encode_value
from simcluster.runtime.disk import Chunk, Disk
from simcluster.wire.checkpoint_pb2 import BundleEntryProto, BundleHeaderProto
from simcluster.wire.dtypes import DType

_Entries = dict[bytes, BundleEntryProto]


def save(disk: Disk, prefix: str, tensors: Sequence[tuple[str, str, Any]]) -> None:
    """Write (name, shape and slice, numpy value) triples as a checkpoint."""
    entries: _Entries = {}
    data: list[Chunk] = []
    offset = 0
    for name, spec, given in tensors:
        value, key = np.asarray(given), key_of(name)
        if key == HEADER_KEY:
            raise InvalidArgumentError("a tensor in a checkpoint needs a name")
        piece = Slice.parse(spec) if spec else Slice.whole(value.shape)
        if piece.shape != value.shape:
            raise InvalidArgumentError(
                f"{name!r} has the shape {list(value.shape)}, which is not that of slice {spec!r}"
            )
        if piece.shape != piece.full_shape:
            _add(entries, key, _describe(value, piece.full_shape, slices=[piece.to_proto()]))
            key = piece.key(key)
        chunks, crc = encode_value(value)
        size = sum(map(len, chunks))
        _add(entries, key, _describe(value, value.shape, offset=offset, size=size, crc32c=crc))
        data += chunks
        offset += size
    files.publish(disk, prefix, _encode_index(entries, 1), [data])


def restore(disk: Disk, prefix: str, tensors: Sequence[tuple[str, str]]) -> list[Any]:
    """Read the (name, shape and slice) pairs into new numpy arrays."""
    with Reader(disk, prefix) as reader:
        return [reader.tensor(name, spec) for name, spec in tensors]


def merge(
    disk: Disk, prefixes: Sequence[str], destination: str, *, delete_dirs: bool, allow_missing: bool
) -> None:
    """Join checkpoints into one, and remove them. They stay whole until the new one is."""
    if allow_missing:
        prefixes = [prefix for prefix in prefixes if disk.exists(files.index_path(prefix))]
    if not prefixes:
        raise InvalidArgumentError(
            f"{disk.task_name} found no checkpoint to merge into {destination!r}"
        )
    entries: _Entries = {}
    shards: list[str] = []
    for prefix in prefixes:
        reader = Reader(disk, prefix)
        first_shard = len(shards)
        shards += [reader.data_file(shard)[0] for shard in range(reader.shards)]
        for key, entry in reader.entries().items():
            entry.shard_id += first_shard
            _add(entries, key, entry)
    files.publish(disk, destination, _encode_index(entries, len(shards)), shards)

    for prefix in prefixes:
        if not disk.is_same(files.index_path(prefix), files.index_path(destination)):
            files.remove_files(disk, prefix)
    if delete_dirs:
        for prefix in prefixes:
            disk.remove_if_empty(os.path.dirname(prefix) or os.curdir)


def _describe(value: np.ndarray[Any, Any], shape: Sequence[int], **fields: Any) -> BundleEntryProto:
    dims = [{"size": size} for size in shape]
    fields.update(dtype=DType.of(value.dtype).value, shape={"dim": dims})
    return BundleEntryProto(**fields)


def _add(entries: _Entries, key: bytes, entry: BundleEntryProto) -> None:
    known = entries.setdefault(key, entry)
    if known is entry:
        return
    if not (known.slices and entry.slices):
        raise InvalidArgumentError(f"the checkpoint would have the key {key!r} twice")
    if (known.dtype, known.shape) != (entry.dtype, entry.shape):
        raise InvalidArgumentError(f"the slices of {key!r} disagree on its type or shape")
    known.slices.extend(entry.slices)


def _encode_index(entries: _Entries, shards: int) -> bytes:
    header = BundleHeaderProto(num_shards=shards, version={"producer": FORMAT_VERSION})
    table = {key: entry.SerializeToString() for key, entry in entries.items()}
    return encode_table({HEADER_KEY: header.SerializeToString(), **table})
