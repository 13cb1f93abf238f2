"""Ops that read files give what stock TensorFlow's give."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from simcluster.errors import StatusError
from simcluster.wire.dtypes import DType, Shape
from tests.interop.oracle import assert_same, run_stock
from tests.kernel_runner import run_kernel

_ERRORS = StatusError, tf.errors.OpError


def _code(error):
    return int(error.code if isinstance(error, StatusError) else error.error_code)


@pytest.mark.parametrize("text", [b"a,4\r\nb,5\nc,6\n", b"a,4\nb,5", b"a,4\n\nb,5", b"a,4\na,5\nc"])
@pytest.mark.parametrize(
    "attrs",
    [
        {"key_index": -2, "value_index": -1, "offset": 3},
        {"key_index": 0, "value_index": 1, "delimiter": ",", "offset": 3, "vocab_size": 2},
        {"key_index": -2, "value_index": -1, "vocab_size": 3},
    ],
)
def test_a_vocabulary_file_fills_a_table(tmp_path, text, attrs):
    (tmp_path / "words").write_bytes(text)
    path = np.array(bytes(tmp_path / "words"), object)
    types = {"key_dtype": DType.string, "value_dtype": DType.int64}
    keys = np.array([b"a", b"b", b"c", b"a,4", b"b,5", b"c,6"], object)

    def look_up(run):
        assert run("ReadFile", [path])[0].item() == text
        [table] = run("HashTableV2", [], types | {"shared_name": str(tmp_path)})
        try:
            for _ in range(2):
                run("InitializeTableFromTextFileV2", [table, path], attrs)
        except _ERRORS as error:
            return np.array(_code(error))
        return run("LookupTableFindV2", [table, keys, np.int64(-1)])[0]

    assert_same(look_up(run_kernel), look_up(run_stock))


@pytest.mark.parametrize(
    ("op", "attrs", "damage"),
    [
        ("WholeFileReaderV2", {}, b""),
        ("TextLineReaderV2", {"skip_header_lines": 1}, b""),
        ("TextLineReaderV2", {}, b"\n"),
        ("FixedLengthRecordReaderV2", {"header_bytes": 3, "record_bytes": 20, "hop_bytes": 9}, b""),
        ("FixedLengthRecordReaderV2", {"record_bytes": 18, "footer_bytes": 7}, b""),
        ("TFRecordReaderV2", {}, b""),
        ("TFRecordReaderV2", {}, b"more than a header"),
    ],
)
def test_readers_go_through_the_files_of_a_queue(tmp_path, op, attrs, damage):
    paths = [tmp_path / name for name in "abc"]
    for path, records in zip(paths, [[b"x\r\ny", b"", b"\n\nz"], [], [b"w\n"] * 2], strict=True):
        with tf.io.TFRecordWriter(str(path)) as writer:
            for record in records:
                writer.write(record)
    paths[-1].write_bytes(paths[-1].read_bytes() + damage)

    def read_all(run):
        [reader] = run(op, [], attrs | {"shared_name": f"{tmp_path}/reader"})
        types = {"component_types": [DType.string], "shapes": [Shape(())]}
        [queue] = run("FIFOQueueV2", [], types | {"shared_name": f"{tmp_path}/queue"})
        run("QueueEnqueueManyV2", [queue, [np.array(list(map(bytes, paths)), object)]])
        run("QueueCloseV2", [queue])
        calls = [
            ("ReaderReadV2", [reader, queue]),
            ("ReaderReadUpToV2", [reader, queue, np.int64(3)]),
        ]
        results = []
        try:
            for call in itertools.cycle(calls):
                results.append([part.tolist() for part in run(*call)])
        except _ERRORS as error:
            return results, _code(error)

    assert read_all(run_kernel) == read_all(run_stock)
