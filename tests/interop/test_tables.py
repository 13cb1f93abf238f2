"""Any sequence of ops on a lookup table gives what it gives in stock TensorFlow."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from simcluster.errors import InvalidArgumentError, StatusError
from simcluster.wire.dtypes import DType, Shape
from tests.interop.oracle import assert_same, run_stock
from tests.kernel_cases.indexing import rarely
from tests.kernel_cases.table import arrays, shapes
from tests.kernel_runner import BareContext, run_kernel

_NAMES = (f"table_{number}" for number in itertools.count())
_OPS = [
    *("InitializeTableV2", "LookupTableImportV2", "LookupTableFindV2", "LookupTableFindV2"),
    *("LookupTableInsertV2", "LookupTableRemoveV2", "LookupTableSizeV2", "LookupTableExportV2"),
]
_TYPES = [(DType.string, DType.int64), (DType.int64, DType.string), (DType.int64, DType.float32)]


def _draw_call(draw, key_dtype, value_dtype, value_shape):
    op = draw(st.sampled_from(_OPS))
    if "Size" in op:
        return op, [], {}
    if "Export" in op:
        return op, [], {"Tkeys": key_dtype, "Tvalues": value_dtype}
    shape = draw(shapes(0, 2, 1) if "Find" in op and not value_shape else shapes(1, 1))
    keys = draw(arrays("int32" if draw(rarely) else key_dtype.numpy, shape))
    if "Remove" in op:
        return op, [keys], {}
    outer = () if "Find" in op and draw(st.booleans()) else shape
    outer = (5,) if draw(rarely) else outer
    return op, [keys, draw(arrays(value_dtype.numpy, outer + value_shape))], {}


def _by_key(exported):
    order = np.argsort(exported[0])
    return [part[order] for part in exported]


@pytest.mark.parametrize(
    "kind", ["HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2"]
)
@given(data=st.data())
def test_table_matches_stock(kind, data):
    key_dtype, value_dtype = data.draw(st.sampled_from(_TYPES))
    value_shape = (2,) if "Tensors" in kind else ()
    attrs = {"key_dtype": key_dtype, "value_dtype": value_dtype, "shared_name": next(_NAMES)}
    if value_shape:
        attrs["value_shape"] = Shape(value_shape)
    [ours], [stock] = run_kernel(kind, [], attrs), run_stock(kind, [], attrs)
    for _ in range(8):
        op, inputs, attrs = _draw_call(data.draw, key_dtype, value_dtype, value_shape)
        try:
            expected = run_stock(op, [stock, *inputs], attrs)
        except tf.errors.OpError as stock_error:
            with pytest.raises(StatusError) as raised:
                run_kernel(op, [ours, *inputs], attrs)
            assert raised.value.code == stock_error.error_code  # noqa: PT017
            if "different value for same key" in stock_error.message:
                return  # TensorFlow keeps the entries before the conflict.
            continue
        outputs = run_kernel(op, [ours, *inputs], attrs)
        if "Export" in op:
            outputs, expected = _by_key(outputs), _by_key(expected)
        for output, value in zip(outputs, expected, strict=True):
            assert_same(output, value)


def test_tables_are_shared_by_name_and_keep_their_types():
    context = BareContext()

    def open_table(**attrs):
        types = {"key_dtype": DType.string, "value_dtype": DType.int64}
        return run_kernel("HashTableV2", [], types | attrs, context)[0]

    assert open_table(shared_name="a") is open_table(shared_name="a")
    assert open_table(shared_name="a") is not open_table(shared_name="a", container="other")
    assert open_table(use_node_name_sharing=True) is open_table(shared_name="HashTableV2")
    assert open_table() is not open_table(shared_name="HashTableV2")
    with pytest.raises(InvalidArgumentError, match="other types"):
        open_table(shared_name="a", value_dtype=DType.int32)
