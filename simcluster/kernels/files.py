"""Ops that read files other than checkpoints."""

from __future__ import annotations

import os

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.context import KernelContext
from simcluster.kernels.registry import Array, op
from simcluster.kernels.string_conversions import string_to_number
from simcluster.kernels.strings import to_bytes
from simcluster.kernels.tables import Table, initialize_table
from simcluster.wire.dtypes import DType

_WHOLE_LINE, _LINE_NUMBER = -2, -1


@op("ReadFile", "filename: string -> contents: string", stateful=True)
def read_file(filename: Array, *, context: KernelContext) -> Array:
    return np.array(context.read_file(os.fsdecode(scalar(filename, "filename"))), object)


@op("InitializeTableFromTextFileV2", "table: resource, filename: string ->", stateful=True)
def initialize_table_from_file(
    table: Table,
    filename: Array,
    *,
    context: KernelContext,
    key_index: int,
    value_index: int,
    vocab_size: int = -1,
    delimiter: str = "\t",
    offset: int = 0,
) -> None:
    text = read_file(filename, context=context).item().replace(b"\r", b"")
    lines = text.removesuffix(b"\n").split(b"\n")[: vocab_size if vocab_size >= 0 else None]
    if len(lines) < vocab_size or not all(lines):
        raise InvalidArgumentError(f"{filename.item()!r} has an empty line, or too few lines")
    if table.layout.is_mutable or not table.initialized:

        def column(index: int, dtype: DType) -> Array:
            if index == _LINE_NUMBER:
                return np.arange(len(lines), dtype=np.int64) + offset
            fields = lines
            if index != _WHOLE_LINE:
                fields = [line.split(to_bytes(delimiter))[index] for line in lines]
            strings = np.array(fields, object)
            if dtype is DType.string:
                return strings
            numbers = string_to_number(strings, out_type=dtype)
            return numbers + offset if dtype is DType.int32 else numbers

        keys = column(key_index, table.layout.key_dtype)
        initialize_table(table, keys, column(value_index, table.layout.value_dtype))
