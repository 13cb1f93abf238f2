"""Stock TensorFlow as the judge of a kernel."""

import inspect

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

from simcluster.errors import StatusError
from simcluster.wire.dtypes import DType, Shape
from tests.kernel_runner import run_kernel

_TOLERANCE = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "complex64": 5e-5}


def run_stock(op, inputs, attrs=None):
    """Run the op eagerly, and return the flat list of its outputs."""
    return [_from_stock(value) for value in call_stock(op, inputs, attrs)]


def call_stock(op, inputs, attrs=None):
    """The op's output tensors, eager or in the default graph."""
    names = list(inspect.signature(getattr(tf.raw_ops, op)).parameters)[: len(inputs)]
    given = dict(zip(names, inputs, strict=True)) | (attrs or {})
    if op == "Squeeze":
        given["axis"] = given.pop("squeeze_dims")
    result = getattr(tf.raw_ops, op)(**{name: _to_stock(value) for name, value in given.items()})
    return [value for value in tf.nest.flatten(result) if tf.is_tensor(value)]


def assert_same_call(op, our_inputs, stock_inputs, attrs=None):
    """Both sides give the same outputs, which are returned, or the same class of error."""
    try:
        expected = run_stock(op, stock_inputs, attrs)
    except tf.errors.OpError as stock_error:
        with pytest.raises(StatusError) as raised:
            run_kernel(op, our_inputs, attrs)
        assert raised.value.code == stock_error.error_code  # noqa: PT017
        return None
    for ours, stock in zip(run_kernel(op, our_inputs, attrs), expected, strict=True):
        assert_same(ours, stock)
    return expected


def assert_same(ours, stock, slack=1.0):
    ours = np.asarray(ours)
    assert (ours.dtype, ours.shape) == (stock.dtype, stock.shape)
    if stock.dtype.kind in "fc" or stock.dtype == ml_dtypes.bfloat16:
        tolerance = slack * _TOLERANCE.get(stock.dtype.name, 1e-11)
        wide = np.complex128 if stock.dtype.kind == "c" else np.float64
        np.testing.assert_allclose(ours.astype(wide), stock.astype(wide), tolerance, tolerance)
    else:
        assert ours.tolist() == stock.tolist()


def _to_stock(value):
    match value:
        case list():
            return [_to_stock(item) for item in value]
        case np.ndarray() | np.generic():
            return tf.constant(value, _to_stock(DType.of(value.dtype)), value.shape)
        case DType():
            return tf.as_dtype(value.value)
        case Shape():
            return tf.TensorShape(value.dims)
    return value


def _from_stock(tensor):
    if tensor.dtype in (tf.resource, tf.variant):
        return tensor
    return np.asarray(tensor.numpy(), tensor.dtype.as_numpy_dtype)
