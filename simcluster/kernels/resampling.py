"""Image resizing with wide filters: each new pixel is a weighted sum of old ones, axis by axis."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import vector
from simcluster.kernels.registry import Array, op
from simcluster.kernels.resizing import add_back, coordinates, resized_shape

Taps = Callable[[int, int, int], tuple[Array, Array]]
"""From an axis and its old and new sizes, the old pixels and the weights of each new pixel."""
_RESIZE = "images: T, size: int32 -> resized_images: float32"
_PLACEMENT = "scale: float32, translation: float32"
_CUBIC_STEPS = 1024  # TensorFlow looks the weights up in a table.


def _resample(images: Array, size: Array, taps: Taps) -> Array:
    shape, result = resized_shape(images, vector(size, "size")), images.astype(np.float32)
    for axis in (1, 2):
        sources, weights = _shaped(axis, *taps(axis, images.shape[axis], shape[axis]))
        result = sum(result.take(s, axis) * w for s, w in zip(sources, weights, strict=True))
    return result


def _resample_grad(grad: Array, images: Array, taps: Taps) -> Array:
    shape = resized_shape(grad, images.shape[1:-1])
    for axis in (1, 2):
        pairs = zip(*_shaped(axis, *taps(axis, shape[axis], grad.shape[axis])), strict=True)
        grad = sum(add_back(np, grad * w, s, axis, shape[axis]) for s, w in pairs)
    return grad.astype(images.dtype)


def _shaped(axis: int, sources: Array, weights: Array) -> tuple[Array, Array]:
    return sources.T.astype(int), weights.T.astype(np.float32)[(..., *[None] * (3 - axis))]


def _normalised(sources: Array, weights: Array, size: int) -> tuple[Array, Array]:
    """Drop the pixels outside the image, and scale the weights of the others to a sum of 1."""
    inside = sources.clip(0, size - 1)
    weights = weights * (inside == sources)
    totals = weights.sum(1, keepdims=True)
    return inside, np.where(totals == 0, 0, weights / totals)


def _cubic(x: Array, a: float = -0.5) -> Array:
    outer = (((x - 5) * x + 8) * x - 4) * a
    return np.where(x < 1, ((a + 2) * x - a - 3) * x * x + 1, outer * (x < 2))


def _bicubic_taps(align_corners: bool, half_pixel_centers: bool) -> Taps:
    def taps(axis: int, old: int, new: int) -> tuple[Array, Array]:
        places = coordinates(old, new, align_corners, half_pixel_centers)[:, None]
        places -= 0.5 * half_pixel_centers
        sources = np.floor(places) + np.arange(-1, 3)
        distances = abs(np.rint(places * _CUBIC_STEPS) / _CUBIC_STEPS - sources)
        if half_pixel_centers:
            return _normalised(sources, _cubic(distances), old)
        return sources.clip(0, old - 1), _cubic(distances, -0.75)

    return taps


@op("ResizeBicubic", _RESIZE)
def resize_bicubic(
    images: Array, size: Array, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    return _resample(images, size, _bicubic_taps(align_corners, half_pixel_centers))


@op("ResizeBicubicGrad", "grads: float32, original_image: T -> output: T")
def resize_bicubic_grad(
    grad: Array, images: Array, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    return _resample_grad(grad, images, _bicubic_taps(align_corners, half_pixel_centers))


@op("ResizeArea", _RESIZE)
def resize_area(images: Array, size: Array, *, align_corners: bool = False) -> Array:
    def taps(axis: int, old: int, new: int) -> tuple[Array, Array]:
        starts = coordinates(old, new, align_corners, False)[:, None]
        width = starts[1, 0] if new > 1 else old
        sources = np.floor(starts) + np.arange(math.ceil(width) + 1)
        overlaps = np.minimum(sources + 1, starts + width) - np.maximum(sources, starts)
        return sources.clip(0, old - 1), overlaps.clip(0) / width

    return _resample(images, size, taps)


def _lanczos(radius: int, x: Array) -> Array:
    return np.sinc(x) * np.sinc(x / radius) * (x <= radius)


def _mitchell(x: Array) -> Array:
    outer = ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return np.where(x < 1, (7 / 6 * x - 2) * x * x + 8 / 9, outer * (x < 2))


_FILTERS: dict[str, tuple[float, Callable[[Array], Array]]] = {
    **{f"lanczos{radius}": (radius, functools.partial(_lanczos, radius)) for radius in (1, 3, 5)},
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x) * (x < 1.5)),
    "box": (1, lambda x: (np.sign(0.5 - x) + 1) / 2),
    "triangle": (1, lambda x: (1 - x).clip(0)),
    "keyscubic": (2, _cubic),
    "mitchellcubic": (2, _mitchell),
}


def _filter_taps(scale: Array, translation: Array, kernel_type: str, antialias: bool) -> Taps:
    if kernel_type.lower() not in _FILTERS or min(vector(scale, "scale", 2)) <= 0:
        raise InvalidArgumentError(f"cannot scale by {scale} with the kernel {kernel_type!r}")
    radius, weigh = _FILTERS[kernel_type.lower()]

    def taps(axis: int, old: int, new: int) -> tuple[Array, Array]:
        step = 1 / scale[axis - 1]
        stretch = max(step, 1) if antialias else 1
        places = (np.arange(new, dtype=np.float32)[:, None] + 0.5) * step
        places -= step * translation[axis - 1]
        count = min(2 * math.ceil(radius * stretch) + 1, old)
        first = np.ceil(places - radius * stretch - 0.5).clip(0)
        sources = first + np.arange(count, dtype=np.float32)
        weights = weigh(abs((sources + 0.5 - places) * (1 / stretch)))
        return _normalised(sources, weights * ((places >= 0) & (places <= old)), old)

    return taps


@op("ScaleAndTranslate", f"images: T, size: int32, {_PLACEMENT} -> resized_images: float32")
def scale_and_translate(
    *inputs: Array, kernel_type: str = "lanczos3", antialias: bool = True
) -> Array:
    images, size, scale, translation = inputs
    return _resample(images, size, _filter_taps(scale, translation, kernel_type, antialias))


@op("ScaleAndTranslateGrad", f"grads: T, original_image: T, {_PLACEMENT} -> output: T")
def scale_and_translate_grad(
    *inputs: Array, kernel_type: str = "lanczos3", antialias: bool = True
) -> Array:
    grad, images, scale, translation = inputs
    return _resample_grad(grad, images, _filter_taps(scale, translation, kernel_type, antialias))
