"""Ops on the colours of images, whose last axis holds the channels."""

from __future__ import annotations

from simcluster.errors import FailedPreconditionError, InvalidArgumentError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.widening import widening

_CONVERSION = "images: T=float32 -> output: T"
_ADJUSTMENT = "images: T=float32, amount: float32 -> output: T"


def _channels(images: Array, min_rank: int) -> tuple[Array, Array, Array]:
    if images.ndim < min_rank or images.shape[-1] != 3:
        # TensorFlow's class for the conversions, which take any rank but 0.
        error = FailedPreconditionError if images.ndim >= min_rank == 1 else InvalidArgumentError
        raise error(f"{list(images.shape)} is not the shape of 3-channel images")
    return images[..., 0], images[..., 1], images[..., 2]


def _to_hue(xp: Namespace, images: Array, min_rank: int) -> tuple[Array, Array, Array]:
    """The hue, the spread between the channels, and the largest of them."""
    red, green, blue = _channels(images, min_rank)
    value = images.max(-1)
    spread = value - images.min(-1)
    turn = xp.where(green == value, blue - red + 2 * spread, red - green + 4 * spread)
    hue = xp.where(red == value, green - blue, turn) / (6 * spread)
    return xp.where(spread > 0, hue + (hue < 0), 0), spread, value


def _from_hue(xp: Namespace, hue: Array, spread: Array, value: Array) -> Array:
    sixths = hue * 6
    levels = xp.stack([abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)], -1)
    return value[..., None] - spread[..., None] * (1 - levels.clip(0, 1))


def _saturation(xp: Namespace, spread: Array, value: Array) -> Array:
    return xp.where(value > 0, spread / value, 0)


@op("RGBToHSV", _CONVERSION)
@widening
def rgb_to_hsv(images: Array, *, xp: Namespace) -> Array:
    hue, spread, value = _to_hue(xp, images, 1)
    return xp.stack([hue, _saturation(xp, spread, value), value], -1)


@op("HSVToRGB", _CONVERSION)
@widening
def hsv_to_rgb(images: Array, *, xp: Namespace) -> Array:
    hue, saturation, value = _channels(images, 1)
    return _from_hue(xp, hue, saturation * value, value)


@op("AdjustHue", _ADJUSTMENT)
@widening
def adjust_hue(images: Array, delta: Array, *, xp: Namespace) -> Array:
    hue, spread, value = _to_hue(xp, images, 3)
    return _from_hue(xp, (hue + scalar(delta, "delta")) % 1, spread, value)


@op("AdjustSaturation", _ADJUSTMENT)
@widening
def adjust_saturation(images: Array, scale: Array, *, xp: Namespace) -> Array:
    hue, spread, value = _to_hue(xp, images, 3)
    saturation = (_saturation(xp, spread, value) * scalar(scale, "scale")).clip(0, 1)
    return _from_hue(xp, hue, saturation * value, value)


@op("AdjustContrastv2", _ADJUSTMENT)
@widening
def adjust_contrast(images: Array, factor: Array) -> Array:
    if images.ndim < 3:
        raise InvalidArgumentError(f"{list(images.shape)} is not the shape of images")
    mean = images.sum((-3, -2), keepdims=True) / (images.shape[-3] * images.shape[-2])
    return (images - mean) * scalar(factor, "contrast_factor") + mean
