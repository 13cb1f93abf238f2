"""Ops whose bytes may differ from stock TensorFlow's, but must mean the same to it."""

import numpy as np
import pytest
import tensorflow as tf

from simcluster.wire.dtypes import DType
from tests.interop.oracle import assert_same, assert_same_call, call_stock, run_stock
from tests.kernel_runner import run_kernel


@pytest.mark.parametrize("x", [np.float32([[1, 2.5]]), np.array([b"a", b""], object), np.int64(3)])
def test_serialized_tensors_are_read_both_ways(x):
    for run in (run_kernel, run_stock):
        serialized = run("SerializeTensor", [x])
        attrs = {"out_type": DType.of(x.dtype)}
        assert_same(x, *assert_same_call("ParseTensor", serialized, serialized, attrs))
        assert not assert_same_call("ParseTensor", serialized, serialized, {"out_type": DType.int8})


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("dtype", "low", "count"), [("float32", -5, 2), ("float32", 0, 1), ("uint8", 0, 5)]
)
def test_image_summaries_show_the_same_pixels(channels, dtype, low, count):
    images = np.random.default_rng(0).uniform(low, 9, (3, 4, 5, channels)).astype(dtype)
    if dtype == "float32":
        images[0, 1, 2, 0] = np.nan

    def run_in_graph(op, inputs, attrs):
        # An eager call cannot pass the op's tensor attribute.
        return [
            np.array(
                tf.function(lambda: call_stock(op, inputs, attrs), autograph=False)()[0].numpy(),
                object,
            )
        ]

    def shown(run):
        [summary] = run("ImageSummary", [np.array(b"x", object), images], {"max_images": count})
        values = tf.compat.v1.Summary.FromString(summary.item()).value
        pixels = [tf.io.decode_png(value.image.encoded_image_string).numpy() for value in values]
        for value in values:
            value.image.ClearField("encoded_image_string")
        return list(values), np.array(pixels).tolist()

    assert shown(run_kernel) == shown(run_in_graph)
