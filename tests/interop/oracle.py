"""Stock TensorFlow as the judge of a kernel."""

import inspect

import ml_dtypes
import numpy as np
import tensorflow as tf

from simcluster.wire.dtypes import DType, Shape

_TOLERANCE = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "complex64": 5e-5}


def run_stock(op, inputs, attrs=None):
    """Run the op eagerly, and return the flat list of its outputs."""
    names = list(inspect.signature(getattr(tf.raw_ops, op)).parameters)[: len(inputs)]
    given = dict(zip(names, inputs, strict=True)) | (attrs or {})
    if op == "Squeeze":
        given["axis"] = given.pop("squeeze_dims")
    result = getattr(tf.raw_ops, op)(**{name: _to_stock(value) for name, value in given.items()})
    return [] if result is None else [_from_stock(value) for value in tf.nest.flatten(result)]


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
