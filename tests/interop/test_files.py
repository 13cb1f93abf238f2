"""Ops that read files give what stock TensorFlow's give."""

import numpy as np
import pytest
import tensorflow as tf

from simcluster.errors import StatusError
from simcluster.wire.dtypes import DType
from tests.interop.oracle import assert_same, run_stock
from tests.kernel_runner import run_kernel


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
        except tf.errors.OpError as error:
            return np.array(error.error_code)
        except StatusError as error:
            return np.array(int(error.code))
        return run("LookupTableFindV2", [table, keys, np.int64(-1)])[0]

    assert_same(look_up(run_kernel), look_up(run_stock))
