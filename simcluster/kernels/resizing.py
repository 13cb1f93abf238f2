"""Image resizing. Coordinates are computed in float32, so that they round as TensorFlow's do."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import vector
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.widening import widening

_HEIGHT, _WIDTH = 1, 2


@op("ResizeBilinear", "images: T, size: int32 -> resized_images: float32")
def resize_bilinear(
    images: Array,
    size: Array,
    *,
    xp: Namespace,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Array:
    shape = resized_shape(images, vector(size, "size"))
    result = images.astype("float32", copy=False)
    for axis in (_WIDTH, _HEIGHT) if shape != images.shape else ():
        lower, upper, weights = _neighbours(
            images.shape[axis], shape[axis], align_corners, half_pixel_centers
        )
        start, result = result.take(lower, axis), result.take(upper, axis)
        result -= start
        result *= xp.asarray(weights).reshape(-1, *[1] * (3 - axis))
        result += start
    return result


@op("ResizeBilinearGrad", "grads: float32, original_image: T -> output: T")
def resize_bilinear_grad(
    grad: Array,
    images: Array,
    *,
    xp: Namespace,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Array:
    shape = resized_shape(grad, images.shape[1:-1])
    for axis in (_HEIGHT, _WIDTH):
        lower, upper, weights = _neighbours(
            shape[axis], grad.shape[axis], align_corners, half_pixel_centers
        )
        upper_share = grad * xp.asarray(weights).reshape(-1, *[1] * (3 - axis))
        grad = add_back(xp, grad - upper_share, lower, axis, shape[axis])
        grad += add_back(xp, upper_share, upper, axis, shape[axis])
    return grad.astype(images.dtype, copy=False)


@op("ResizeNearestNeighbor", "images: T, size: int32 -> resized_images: T")
def resize_nearest(
    images: Array, size: Array, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    shape = resized_shape(images, vector(size, "size"))
    for axis in (_WIDTH, _HEIGHT):
        nearest = _nearest(images.shape[axis], shape[axis], align_corners, half_pixel_centers)
        images = images.take(nearest, axis)
    return images


@op("ResizeNearestNeighborGrad", "grads: T, size: int32 -> output: T")
@widening
def resize_nearest_grad(
    grad: Array,
    size: Array,
    *,
    xp: Namespace,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Array:
    shape = resized_shape(grad, vector(size, "size"))
    for axis in (_HEIGHT, _WIDTH):
        nearest = _nearest(shape[axis], grad.shape[axis], align_corners, half_pixel_centers)
        grad = add_back(xp, grad, nearest, axis, shape[axis])
    return grad


def resized_shape(images: Array, size: Sequence[int]) -> tuple[int, ...]:
    if images.ndim != 4 or len(size) != 2 or min(*size, *images.shape[1:]) < 1:
        raise InvalidArgumentError(f"cannot resize images {list(images.shape)} to {list(size)}")
    return len(images), *size, images.shape[-1]


def coordinates(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    """Where each new pixel lies along the old axis."""
    if align_corners and half_pixel_centers:
        raise InvalidArgumentError("align_corners and half_pixel_centers exclude each other")
    ends = int(align_corners and new > 1)
    scale = np.float32(old - ends) / np.float32(new - ends)
    return (np.arange(new, dtype="float32") + 0.5 * half_pixel_centers) * scale


def _nearest(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    places = coordinates(old, new, align_corners, half_pixel_centers).astype(float)
    return np.minimum((places + 0.5 * align_corners).astype(int), old - 1)


def _neighbours(
    old: int, new: int, align_corners: bool, half_pixel_centers: bool
) -> tuple[Array, Array, Array]:
    """The old pixels on either side of each new one, and the weight of the upper."""
    places = coordinates(old, new, align_corners, half_pixel_centers) - 0.5 * half_pixel_centers
    floor = np.floor(places)
    lower, upper = np.maximum(floor, 0), np.minimum(np.ceil(places), old - 1)
    return lower.astype(int), upper.astype(int), places - floor


def add_back(xp: Namespace, grad: Array, sources: Array, axis: int, length: int) -> Array:
    """The gradient of `take(sources, axis)`."""
    result = xp.zeros((*grad.shape[:axis], length, *grad.shape[axis + 1 :]), grad.dtype)
    totals = result.swapaxes(0, axis)
    for source, line in zip(sources.tolist(), grad.swapaxes(0, axis), strict=True):
        totals[source] += line
    return result
