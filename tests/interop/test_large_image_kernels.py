"""The methods that only large images reach, against stock TensorFlow."""

import numpy as np
import pytest

from simcluster.kernels import blocks, mirroring, strips, winograd
from tests.interop.oracle import assert_same, assert_same_call, run_stock
from tests.kernel_cases.images import ints
from tests.kernel_runner import run_kernel

EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 2, 0, 0]}
SAME, VALID = {"padding": "SAME"}, {"padding": "VALID"}
FORWARD, BOTH_GRADIENTS = {"strips.convolve"}, {"winograd.convolve", "winograd.filters_gradient"}
PHASES = {"mirroring.interleaved"}


def normal(*shape, dtype="float32"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


@pytest.fixture(params=[False, True], ids=["packing BLAS", "BLAS with small kernels"])
def small_kernels(request, monkeypatch):
    monkeypatch.setattr(blocks, "_has_small_kernels", lambda: request.param)
    return request.param


@pytest.fixture
def methods_used(monkeypatch):
    used = set()

    def watch(module, name):
        method = getattr(module, name)

        def watched(*arguments):
            used.add(f"{module.__name__.rpartition('.')[2]}.{name}")
            return method(*arguments)

        monkeypatch.setattr(module, name, watched)

    watch(strips, "convolve")
    watch(winograd, "convolve")
    watch(winograd, "filters_gradient")
    watch(mirroring, "interleaved")
    return used


def convolution_calls(images, filters, attrs):
    """The three ops' inputs, scaled so that each result is about 1."""
    filters = filters / filters[..., 0].size ** 0.5
    (result,) = run_stock("Conv2D", [images, filters], attrs)
    grad = normal(*result.shape, dtype=images.dtype)
    return {
        "Conv2D": [images, filters],
        "Conv2DBackpropInput": [ints(images.shape), filters, grad],
        "Conv2DBackpropFilter": [images, ints(filters.shape), grad / grad[..., 0].size ** 0.5],
    }


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("images", "filters", "strides", "padding", "methods"),
    [
        ((23, 16, 16, 32), (3, 3, 32, 64), (1, 1), SAME, FORWARD | BOTH_GRADIENTS),
        ((13, 13, 18, 24), (3, 3, 24, 40), (1, 1), VALID, FORWARD | BOTH_GRADIENTS),
        ((13, 14, 14, 32), (5, 5, 32, 128), (1, 1), SAME, FORWARD | BOTH_GRADIENTS),
        ((13, 15, 11, 32), (5, 5, 32, 32), (1, 1), EXPLICIT, FORWARD | BOTH_GRADIENTS),
        ((50, 4, 4, 64), (3, 3, 64, 64), (1, 1), SAME, BOTH_GRADIENTS),
        ((23, 28, 28, 1), (5, 5, 1, 8), (1, 1), SAME, FORWARD),
        ((7, 21, 30, 16), (2, 4, 16, 24), (1, 1), SAME, FORWARD),
        ((23, 31, 32, 16), (3, 3, 16, 32), (2, 2), SAME, FORWARD | PHASES),
        ((23, 28, 28, 16), (5, 5, 16, 64), (2, 2), SAME, FORWARD | PHASES | {"winograd.convolve"}),
        ((7, 33, 35, 8), (4, 5, 8, 16), (3, 2), EXPLICIT, FORWARD | PHASES),
        ((7, 33, 35, 8), (2, 2, 8, 16), (3, 3), VALID, FORWARD | PHASES),
        ((7, 16, 16, 32), (1, 1, 32, 48), (1, 1), SAME, set()),
        ((7, 32, 32, 16), (1, 1, 16, 8), (2, 2), SAME, PHASES),
    ],
)
def test_convolution(
    images, filters, strides, padding, methods, dtype, small_kernels, methods_used
):
    attrs = {"strides": [1, *strides, 1]} | padding
    calls = convolution_calls(normal(*images, dtype=dtype), normal(*filters, dtype=dtype), attrs)
    for op, inputs in calls.items():
        assert_same(*run_kernel(op, inputs, attrs), *run_stock(op, inputs, attrs), slack=5)
    assert methods_used == (methods if small_kernels else methods - FORWARD)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("op", ["Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_value_that_is_not_finite_spoils_only_its_own_windows(op, value, stride, small_kernels):
    attrs = {"strides": [1, stride, stride, 1]} | VALID
    inputs = convolution_calls(normal(8, 18, 18, 32), normal(3, 3, 32, 32), attrs)[op]
    inputs[2 if op.endswith("Input") else 0][3, 0, 5, 7] = value
    assert_same(*run_kernel(op, inputs, attrs), *run_stock(op, inputs, attrs), slack=5)


@pytest.mark.parametrize("shape", [(37, 32, 32, 32), (90, 31, 33, 3)])
@pytest.mark.parametrize(
    ("size", "stride", "padding"), [(2, 2, VALID), (2, 2, SAME), (3, 2, SAME), (2, 3, VALID)]
)
def test_pooling_with_ties(shape, size, stride, padding):
    attrs = {"ksize": [1, size, size, 1], "strides": [1, stride, stride, 1]} | padding
    x = normal(*shape).round().clip(0)
    (y,) = assert_same_call("MaxPool", [x], [x], attrs)
    grad = normal(*y.shape)
    grad[0, 1, 1, :2] = np.inf, np.nan
    for op, inputs in [("MaxPoolGrad", [x, y, grad]), ("AvgPoolGrad", [ints(shape), grad])]:
        assert_same_call(op, inputs, inputs, attrs)


def test_max_pool_passes_over_nan():
    attrs = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1]} | SAME
    x = np.random.default_rng(0).choice(np.float32([np.nan, -np.inf, 1, 2]), (20, 31, 31, 16))
    assert_same_call("MaxPool", [x], [x], attrs)


@pytest.mark.parametrize("shape", [(16, 32, 32, 24), (50, 7, 7, 64), (1031, 3), (600, 9000)])
def test_bias_add(shape):
    inputs = [normal(*shape), normal(shape[-1])]
    assert_same_call("BiasAdd", inputs, inputs)
