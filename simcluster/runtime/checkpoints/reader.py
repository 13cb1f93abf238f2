"""Read a checkpoint, trusting nothing in it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from simcluster.errors import DataLossError, InvalidArgumentError, NotFoundError, UnimplementedError
from simcluster.runtime.checkpoints import files
from simcluster.runtime.checkpoints.slices import Slice, assemble
from simcluster.runtime.checkpoints.table import decode_table
from simcluster.runtime.checkpoints.values import check_size, read_value, shape_of
from simcluster.runtime.disk import Disk
from simcluster.wire.checkpoint_pb2 import BundleEntryProto, BundleHeaderProto
from simcluster.wire.dtypes import DType

FORMAT_VERSION = 1
HEADER_KEY = b""


def key_of(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


class Reader(contextlib.ExitStack):
    """One checkpoint. Data files are opened at first use, and closed on leaving the `with`."""

    def __init__(self, disk: Disk, prefix: str) -> None:
        super().__init__()
        self._disk = disk
        self._prefix = prefix
        self._open_files: dict[int, tuple[BufferedReader, int]] = {}
        index = disk.read(files.index_path(prefix))
        self._side_suffix = files.side_suffix(index)
        with self._decoding("the index"):
            self._table = decode_table(index)
            header = BundleHeaderProto.FromString(self._table.pop(HEADER_KEY, b""))
            if header.num_shards < 1:
                raise ValueError("it has no header")
        if header.endianness != header.LITTLE or header.version.min_consumer > FORMAT_VERSION:
            raise UnimplementedError(f"checkpoint {prefix!r} is big-endian or of a newer format")
        self.shards = header.num_shards

    def entries(self) -> dict[bytes, BundleEntryProto]:
        with self._decoding("the index"):
            return {key: self._entry(key) for key in self._table}

    def data_file(self, shard: int) -> tuple[str, int]:
        """The path and the size of the file that holds a shard."""
        path = files.data_path(self._prefix, shard, self.shards)
        if self._disk.exists(path + self._side_suffix):
            path += self._side_suffix
        return path, self._disk.size(path)

    def tensor(self, name: str, spec: str) -> np.ndarray[Any, Any]:
        key = key_of(name)
        if key not in self._table:
            raise NotFoundError(
                f"Key {name!r} not found in checkpoint {self._prefix!r} on {self._disk.task_name}"
            )
        with self._decoding(f"tensor {name!r}"):
            entry = self._entry(key)
            whole = Slice.whole(shape_of(entry))
            wanted = Slice.parse(spec) if spec else whole
            if wanted.full_shape != whole.shape:
                raise InvalidArgumentError(
                    f"shape_and_slice gives {name!r} the shape {list(wanted.full_shape)}, "
                    f"but it was saved with {list(whole.shape)}"
                )
            pieces = self._pieces(key, entry) if entry.slices else {whole: entry}
            needed = [piece for piece in pieces if piece.overlap(wanted)]
            # Before any memory is set aside, the files must be seen to hold that much.
            for piece in needed:
                check_size(pieces[piece], self._open(pieces[piece].shard_id)[1])
            dtype = DType.from_wire(entry.dtype).numpy
            return assemble(name, wanted, dtype, needed, lambda piece: self._read(pieces[piece]))

    def _entry(self, key: bytes) -> BundleEntryProto:
        if key not in self._table:
            raise ValueError("one of its slices is missing")
        entry = BundleEntryProto.FromString(self._table[key])
        if not entry.dtype or not 0 <= entry.shard_id < self.shards:
            raise ValueError("an entry has no type or no data file")
        return entry

    def _pieces(self, key: bytes, entry: BundleEntryProto) -> dict[Slice, BundleEntryProto]:
        pieces = {}
        for proto in entry.slices:
            piece = Slice.from_proto(shape_of(entry), proto)
            pieces[piece] = stored = self._entry(piece.key(key))
            if (stored.dtype, shape_of(stored)) != (entry.dtype, piece.shape):
                raise ValueError("one of its slices has the wrong type or shape")
        return pieces

    def _read(self, entry: BundleEntryProto) -> np.ndarray[Any, Any]:
        return read_value(self._open(entry.shard_id)[0], entry)

    def _open(self, shard: int) -> tuple[BufferedReader, int]:
        if shard not in self._open_files:
            path, size = self.data_file(shard)
            self._open_files[shard] = self.enter_context(self._disk.reading(path)), size
        return self._open_files[shard]

    @contextlib.contextmanager
    def _decoding(self, part: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, DecodeError) as error:
            raise DataLossError(
                f"{self._disk.task_name} cannot read {part} of checkpoint {self._prefix!r}: {error}"
            ) from None
