"""What the table of cases cannot hold, because TensorFlow's CPU kernels refuse it or vary on it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels import blocks, dense_convolution, strips, winograd
from tests.interop.oracle import assert_same, run_stock
from tests.kernel_cases import CASES
from tests.kernel_cases.images import batch_norm_calls, draw_convolution, ints
from tests.kernel_cases.table import arrays
from tests.kernel_runner import run_kernel

CONVOLUTIONS = ["Conv2D", "Conv3D", "DepthwiseConv2dNative"]
UNIT_STRIDES = {"strides": [1, 1, 1, 1], "padding": "VALID"}


def convolve_both_ways(op, images, filters, grad, attrs):
    version = "V2" if op == "Conv3D" else ""
    return [
        *run_kernel(op, [images, filters], attrs),
        *run_kernel(f"{op}BackpropInput{version}", [ints(images.shape), filters, grad], attrs),
        *run_kernel(f"{op}BackpropFilter{version}", [images, ints(filters.shape), grad], attrs),
    ]


@st.composite
def convolutions(draw, op):
    images, filters, attrs = draw_convolution(draw, op, "float64", dilated=True, grouped=True)
    (result,) = run_kernel(op, [images, filters], attrs)
    return images, filters, draw(arrays("float64", result.shape)), attrs


def channels_first(x):
    return np.ascontiguousarray(np.moveaxis(x, -1, 1))


def channels_first_attrs(attrs, rank):
    moved = attrs | {"data_format": "NCHW" if rank == 4 else "NCDHW"}
    for name in attrs.keys() & {"strides", "dilations", "ksize", "explicit_paddings"}:
        moved[name] = np.reshape(attrs[name], (rank, -1))[[0, -1, *range(1, rank - 1)]]
        moved[name] = moved[name].ravel().tolist()
    return moved


@pytest.mark.parametrize("op", CONVOLUTIONS)
@given(data=st.data())
def test_dilated_and_grouped_gradients_are_adjoints_of_the_convolution(op, data):
    images, filters, grad, attrs = data.draw(convolutions(op))
    result, images_grad, filters_grad = convolve_both_ways(op, images, filters, grad, attrs)
    assert np.vdot(images, images_grad) == pytest.approx(np.vdot(result, grad), abs=1e-9)
    assert np.vdot(filters, filters_grad) == pytest.approx(np.vdot(result, grad), abs=1e-9)


@pytest.mark.parametrize("op", CONVOLUTIONS)
@given(data=st.data())
def test_convolution_with_channels_first(op, data):
    images, filters, grad, attrs = data.draw(convolutions(op))
    result, images_grad, filters_grad = convolve_both_ways(op, images, filters, grad, attrs)
    attrs = channels_first_attrs(attrs, images.ndim)
    found = convolve_both_ways(op, channels_first(images), filters, channels_first(grad), attrs)
    expected = [channels_first(result), channels_first(images_grad), filters_grad]
    for ours, reference in zip(found, expected, strict=True):
        assert_same(ours, reference)


@pytest.mark.parametrize("cached_bytes", [1, 3000, 10_000])
@given(convolutions("Conv2D"))
def test_convolution_does_not_depend_on_how_the_batch_is_cut(cached_bytes, call):
    whole = convolve_both_ways("Conv2D", *call)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_CACHED_BYTES", cached_bytes)
        for ours, reference in zip(convolve_both_ways("Conv2D", *call), whole, strict=True):
            assert_same(ours, reference)


@given(convolutions("Conv2D"))
def test_the_methods_for_large_convolutions_agree_on_small_ones(call):
    expected = convolve_both_ways("Conv2D", *call)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "_has_small_kernels", lambda: True)
        patch.setattr(blocks, "_WORTH_A_VIEW", 1)
        patch.setattr(dense_convolution, "_LARGE", 1)
        patch.setattr(strips, "_MIN_SIDE", 1)
        patch.setattr(winograd, "_CALL_COST", -np.inf)
        for ours, reference in zip(convolve_both_ways("Conv2D", *call), expected, strict=True):
            assert_same(ours, reference)


@pytest.mark.parametrize(
    ("images", "grad"), [((0, 4, 4, 2), (0, 2, 2, 5)), ((1, 2, 2, 2), (1, 0, 0, 5))]
)
def test_convolution_without_windows_has_zero_gradients(images, grad):
    filters = (3, 3, 2, 5)
    found = convolve_both_ways("Conv2D", *map(np.ones, (images, filters, grad)), UNIT_STRIDES)
    for ours, shape in zip(found, (grad, images, filters), strict=True):
        assert_same(ours, np.zeros(shape))


@pytest.mark.parametrize(
    ("attrs", "error"),
    [
        ({"strides": [2, 1, 1, 1]}, UnimplementedError),
        ({"dilations": [1, 1, 1, 2]}, UnimplementedError),
        ({"strides": [1, 0, 1, 1]}, InvalidArgumentError),
        ({"strides": [1, 1, 1]}, InvalidArgumentError),
        ({"dilations": [1, 3, 3, 1]}, InvalidArgumentError),
        ({"padding": "EXPLICIT"}, InvalidArgumentError),
        ({"padding": "EXPLICIT", "explicit_paddings": [1] + [0] * 7}, InvalidArgumentError),
    ],
)
def test_convolution_refuses_bad_attributes(attrs, error):
    with pytest.raises(error):
        run_kernel("Conv2D", [np.ones((1, 4, 4, 1)), np.ones((3, 3, 1, 1))], UNIT_STRIDES | attrs)


@pytest.mark.parametrize("op", ["MaxPool", "AvgPool", "MaxPoolGrad", "AvgPool3D"])
@given(data=st.data())
def test_pooling_with_channels_first(op, data):
    call = data.draw(CASES[op])
    (expected,) = run_kernel(op, call.inputs, call.attrs)
    attrs = channels_first_attrs(call.attrs, expected.ndim)
    (found,) = run_kernel(op, [channels_first(x) for x in call.inputs], attrs)
    assert_same(found, channels_first(expected))


@pytest.mark.parametrize(
    "op",
    [
        *("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"),
        *("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"),
    ],
)
@given(data=st.data())
def test_batch_norm_matches_stock(op, data):
    call = data.draw(batch_norm_calls(op))
    defined = 5 if "Grad" not in op and call.attrs["is_training"] else 3
    found, expected = (run(op, call.inputs, call.attrs) for run in (run_kernel, run_stock))
    for ours, stock in zip(found[:defined], expected[:defined], strict=True):
        assert_same(ours, stock, call.slack)


def test_batch_norm_of_an_empty_batch_has_no_statistics():
    inputs = [np.ones(shape, "float32") for shape in [(0, 2, 2, 3), 3, 3, 0, 0]]
    found, expected = (run("FusedBatchNormV3", inputs)[:3] for run in (run_kernel, run_stock))
    for ours, stock in zip(found, expected, strict=True):
        assert_same(ours, stock)


def test_batch_norm_refuses_a_scale_that_would_broadcast():
    inputs = [np.ones(shape, "float32") for shape in [(2, 2, 2, 3), 1, 3, 3, 3]]
    with pytest.raises(InvalidArgumentError, match=r"must have shape \[3\]"):
        run_kernel("FusedBatchNormV3", inputs)
