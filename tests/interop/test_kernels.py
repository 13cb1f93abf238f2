"""Every case of the table gives stock TensorFlow's value, dtype, shape or error class."""

import pytest
import tensorflow as tf
from hypothesis import given
from tensorflow.python.framework import op_def_registry

from simcluster.errors import StatusError
from simcluster.kernels import OPS
from tests.interop.oracle import assert_same, run_stock
from tests.kernel_cases import CASES
from tests.kernel_runner import run_kernel


@pytest.mark.parametrize("op", sorted(CASES))
def test_kernel_matches_stock(op):
    @given(CASES[op])
    def check(call):
        try:
            expected = run_stock(op, call.inputs, call.attrs)
        except tf.errors.OpError as stock_error:
            with pytest.raises(StatusError) as raised:
                run_kernel(op, call.inputs, call.attrs)
            assert raised.value.code == stock_error.error_code  # noqa: PT017
            return
        for scalars in (False, True):
            outputs = run_kernel(op, call.inputs, call.attrs, scalars=scalars)
            for ours, stock in zip(outputs, expected, strict=True):
                assert_same(ours, stock, call.slack)

    check()


@pytest.mark.parametrize("op", sorted(name for name in OPS if not name.startswith("_")))
def test_signature_matches_stock(op):
    ours, stock = OPS[op], op_def_registry.get(op)
    defaults = {attr.name: attr.default_value.type for attr in stock.attr}

    def describe_ours(arg):
        return arg.type, arg.count, arg.is_ref, arg.default.value if arg.default else 0

    def describe_stock(arg):
        type_ = arg.type_attr or arg.type_list_attr or tf.as_dtype(arg.type).name
        return type_, arg.number_attr, arg.is_ref, defaults.get(arg.type_attr, 0)

    assert [arg.name for arg in ours.outputs] == [arg.name for arg in stock.output_arg]
    assert len(ours.inputs) == len(stock.input_arg)
    for arg, stock_arg in zip(
        ours.inputs + ours.outputs, [*stock.input_arg, *stock.output_arg], strict=True
    ):
        assert describe_ours(arg) == describe_stock(stock_arg)
