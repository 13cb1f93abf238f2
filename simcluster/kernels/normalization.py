"""Batch normalization and local response normalization."""

from __future__ import annotations

import functools
import math
from typing import Any

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import check_shape
from simcluster.kernels.channels import channel_sums, per_channel
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.widening import widen, widening
from simcluster.kernels.windows import channel_axis

_INPUTS = "x: T, scale: {0}, offset: {0}, mean: {0}, variance: {0}"
_OUTPUTS = "y: T, batch_mean: {0}, batch_variance: {0}, reserve_space_1: {0}, reserve_space_2: {0}"
_SAVED = "reserve_space_1: {0}, reserve_space_2: {0}"
_GRADIENTS = "x_backprop: T, scale_backprop: {0}, offset_backprop: {0}"


@op("FusedBatchNorm", f"{_INPUTS} -> {_OUTPUTS}".format("T"))
@op("FusedBatchNormV2", f"{_INPUTS} -> {_OUTPUTS}".format("U"))
def batch_norm(
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    *,
    xp: Namespace,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> tuple[Array, ...]:
    """Also returns the running mean and variance, then the ones that the gradient needs."""
    replaces_statistics = is_training and exponential_avg_factor == 1
    vectors = (scale, offset) if replaces_statistics else (scale, offset, mean, variance)
    values = _channels_last(xp, x, data_format, *vectors)
    count = math.prod(values.shape[:-1])
    used_mean = channel_sums(xp, values) / count if is_training else mean
    y = per_channel(xp.subtract, values, used_mean)
    used_variance = channel_sums(xp, y, y) / count if is_training else variance
    per_channel(xp.multiply, y, scale / xp.sqrt(used_variance + epsilon), y)
    per_channel(xp.add, y, offset, y)
    if is_training:
        unbiased = used_variance * (count / max(count - 1, 1))
        if replaces_statistics:
            mean, variance = used_mean, unbiased
        else:
            kept = 1 - exponential_avg_factor
            mean = kept * mean + exponential_avg_factor * used_mean
            variance = kept * variance + exponential_avg_factor * unbiased
    return _like(xp, y, x, data_format), mean, variance, used_mean, used_variance


@op("FusedBatchNormV3", f"{_INPUTS} -> {_OUTPUTS}, reserve_space_3: U".format("U"))
@functools.wraps(batch_norm)
def batch_norm_v3(*inputs: Array, xp: Namespace, **attrs: Any) -> tuple[Array, ...]:
    """The extra output is a workspace that only cuDNN uses."""
    return *batch_norm(*inputs, xp=xp, **attrs), xp.zeros((), "float32")


@op(
    "FusedBatchNormGrad",
    f"y_backprop: T, x: T, scale: T, {_SAVED} -> "
    f"{_GRADIENTS}, reserve_space_3: T, reserve_space_4: T".format("T"),
)
@op(
    "FusedBatchNormGradV2",
    f"y_backprop: T, x: T, scale: float32, {_SAVED} -> "
    f"{_GRADIENTS}, reserve_space_3: U, reserve_space_4: U".format("U"),
)
@op(
    "FusedBatchNormGradV3",
    f"y_backprop: T, x: T, scale: float32, {_SAVED}, reserve_space_3: U -> "
    f"{_GRADIENTS}, reserve_space_4: U, reserve_space_5: U".format("U"),
)
def batch_norm_grad(
    grad: Array,
    x: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    _workspace: Array = None,
    *,
    xp: Namespace,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
) -> tuple[Array, ...]:
    check_shape(grad, "y_backprop", x.shape)
    values = _channels_last(xp, x, data_format, scale, mean, variance)
    grad = _channels_last(xp, grad, data_format)
    precision = 1 / xp.sqrt(variance + epsilon)
    result = per_channel(xp.subtract, values, mean)
    offset_grad = channel_sums(xp, grad)
    scale_grad = channel_sums(xp, grad, result) * precision
    if is_training:  # The mean and the variance depend on x too.
        count = math.prod(values.shape[:-1])
        per_channel(xp.multiply, result, scale_grad * precision / count, result)
        per_channel(xp.add, result, offset_grad / count, result)
        grad = xp.subtract(grad, result, result)
    per_channel(xp.multiply, grad, scale * precision, result)
    unused = xp.zeros(0, scale.dtype)
    return _like(xp, result, x, data_format), scale_grad, offset_grad, unused, unused


@op("LRN", "input: T=float32 -> output: T")
@widening
def local_response_norm(
    x: Array,
    *,
    xp: Namespace,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Array:
    return x * (bias + alpha * _neighbour_sums(xp, x * x, depth_radius)) ** -beta


@op("LRNGrad", "input_grads: T=float32, input_image: T, output_image: T -> output: T")
@widening
def local_response_norm_grad(
    grad: Array,
    x: Array,
    y: Array,
    *,
    xp: Namespace,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> Array:
    check_shape(grad, "input_grads", x.shape)
    check_shape(y, "output_image", x.shape)
    norm = bias + alpha * _neighbour_sums(xp, x * x, depth_radius)
    through_norm = _neighbour_sums(xp, grad * y / norm, depth_radius)
    return grad * norm**-beta - 2 * alpha * beta * x * through_norm


def _channels_last(xp: Namespace, x: Array, data_format: str, *vectors: Array) -> Array:
    """A contiguous, wide x. `vectors` must each have one value for each channel."""
    if x.ndim not in (4, 5):
        raise InvalidArgumentError(f"the input must be 4-D or 5-D, not {list(x.shape)}")
    if channel_axis(data_format) == 1:
        x = xp.moveaxis(x, 1, -1)
    for vector in vectors:
        check_shape(vector, "each of scale, offset, mean and variance", x.shape[-1:])
    return xp.ascontiguousarray(widen(x))


def _like(xp: Namespace, result: Array, x: Array, data_format: str) -> Array:
    if channel_axis(data_format) == 1:
        result = xp.moveaxis(result, -1, 1)
    return result.astype(x.dtype, copy=False)


def _neighbour_sums(xp: Namespace, x: Array, radius: int) -> Array:
    """For each channel, the sum of those at most `radius` away, as a product with a band matrix."""
    if x.ndim != 4 or radius < 0:
        raise InvalidArgumentError(f"cannot normalize {list(x.shape)} with depth_radius {radius}")
    channels = xp.arange(x.shape[-1])
    band = (abs(channels[:, None] - channels) <= radius).astype(x.dtype)
    return (x.reshape(math.prod(x.shape[:-1]), len(band)) @ band).reshape(x.shape)
