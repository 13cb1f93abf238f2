"""Parse lines of comma-separated values into columns."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, op
from simcluster.kernels.string_conversions import string_to_number
from simcluster.kernels.strings import to_bytes
from simcluster.wire.dtypes import DType


@op("DecodeCSV", "records: string, record_defaults: *OUT_TYPE -> output: *OUT_TYPE")
def decode_csv(
    records: Array,
    *defaults: Array,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] = (),
) -> list[Array]:
    delimiter, missing = to_bytes(field_delim), (b"", to_bytes(na_value))
    if len(delimiter) != 1 or any(default.size > 1 for default in defaults):
        raise InvalidArgumentError("expected a delimiter of one byte, and one default at most")
    rows = [_fields(record, delimiter, use_quote_delim) for record in records.flat]
    if select_cols:
        rows = [[row[place] for place in select_cols] for row in rows]
    if any(len(row) != len(defaults) for row in rows):
        raise InvalidArgumentError(f"every record must have {len(defaults)} fields")
    columns = []
    for place, default in enumerate(defaults):
        fields = np.array([row[place] for row in rows], object)
        is_given = np.array([field not in missing for field in fields], bool)
        if not (default.size or is_given.all()):
            raise InvalidArgumentError(f"Field {place} is required but missing")
        column, dtype = np.resize(default, len(rows)), DType.of(default.dtype)
        given = fields[is_given]
        column[is_given] = (
            given if dtype is DType.string else string_to_number(given, out_type=dtype)
        )
        columns.append(column.reshape(records.shape))
    return columns


def _fields(record: bytes, delimiter: bytes, has_quotes: bool) -> list[bytes]:
    end = re.escape(delimiter)
    plain = rb"([^%b\r\n%b]*)" % (end, b'"' * has_quotes)
    field = re.compile(rb'(?:"((?:[^"]|"")*)"|%b)' % plain if has_quotes else b"()" + plain)
    fields, start = [], 0
    while record and start <= len(record):
        match = field.match(record, start)
        if not match or record[match.end() : match.end() + 1] not in (delimiter, b""):
            raise InvalidArgumentError(f"a quote or a line break is misplaced in {record[:40]!r}")
        fields.append(match[1].replace(b'""', b'"') if match[1] else match[2] or b"")
        start = match.end() + 1
    return fields
