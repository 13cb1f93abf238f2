"""Ops that sample images at arbitrary places: crops of boxes, and projective transforms."""

from __future__ import annotations

import numpy as np

from simcluster.errors import InvalidArgumentError, OutOfRangeError
from simcluster.kernels.arguments import check_shape, scalar, vector
from simcluster.kernels.registry import Array, op


def _sample(images: Array, batch: Array, y: Array, x: Array, method: str, fill: float) -> Array:
    """The pixels of the chosen images at real coordinates. Those outside have the fill value."""
    dtype = np.float64 if images.dtype == np.float64 else np.float32

    def pixel(row: Array, column: Array) -> Array:
        inside = (row >= 0) & (row < images.shape[1]) & (column >= 0) & (column < images.shape[2])
        places = (np.where(inside, axis, 0).astype(int) for axis in (row, column))
        return np.where(inside[..., None], images[(batch, *places)].astype(dtype), fill)

    if method.lower() == "nearest":
        return pixel(*(np.trunc(axis + np.copysign(0.5, axis, dtype=float)) for axis in (y, x)))
    if method.lower() != "bilinear":
        raise InvalidArgumentError(f"the interpolation {method!r} is not nearest or bilinear")
    top, left = np.floor(y), np.floor(x)
    down, across = (y - top)[..., None], (x - left)[..., None]
    upper, lower = (
        (1 - across) * pixel(row, left) + across * pixel(row, left + 1) for row in (top, top + 1)
    )
    return (1 - down) * upper + down * lower


def _output_size(images: Array, size: Array) -> list[int]:
    dims = vector(size, "the size", 2)
    if images.ndim != 4 or min(*dims, *images.shape[1:3]) < 1:
        raise InvalidArgumentError(f"cannot sample {dims} pixels of images {list(images.shape)}")
    return dims


@op("CropAndResize", "image: T, boxes: float32, box_ind: int32, size: int32 -> crops: float32")
def crop_and_resize(
    images: Array,
    boxes: Array,
    batch: Array,
    size: Array,
    *,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Array:
    height, width = _output_size(images, size)
    check_shape(boxes, "boxes", (batch.size, 4))
    if ((batch < 0) | (batch >= len(images))).any():
        raise OutOfRangeError(f"box_ind has values outside [0, {len(images)})")

    def spread(axis: int, count: int) -> Array:
        start, stop, last = (
            boxes[:, axis, None],
            boxes[:, axis + 2, None],
            images.shape[axis + 1] - 1,
        )
        if count == 1:
            return (start + stop) / 2 * last
        step = (stop - start) * last / (count - 1)
        return start * last + np.arange(count, dtype=np.float32) * step

    y, x = spread(0, height)[:, :, None], spread(1, width)[:, None]
    inside = (y >= 0) & (y <= images.shape[1] - 1) & (x >= 0) & (x <= images.shape[2] - 1)
    crops = _sample(images, batch[:, None, None], y, x, method, 0)
    return np.where(inside[..., None], crops, extrapolation_value).astype(np.float32)


@op(
    "ImageProjectiveTransformV3",
    "images: dtype, transforms: float32, size: int32, fill: float32 -> transformed_images: dtype",
)
def projective_transform(
    images: Array,
    transforms: Array,
    size: Array,
    fill_value: Array,
    *,
    interpolation: str,
    fill_mode: str = "CONSTANT",
) -> Array:
    y, x = np.indices(_output_size(images, size), np.float32)
    check_shape(transforms, "transforms", (1 if len(transforms) == 1 else len(images), 8))
    t = transforms.T[..., None, None]
    depth, fill = t[6] * x + t[7] * y + 1, scalar(fill_value, "fill_value")
    rows = _fold_in((t[3] * x + t[4] * y + t[5]) / depth, images.shape[1], fill_mode)
    columns = _fold_in((t[0] * x + t[1] * y + t[2]) / depth, images.shape[2], fill_mode)
    batch = np.arange(len(images))[:, None, None]
    result = _sample(images, batch, rows, columns, interpolation, fill)
    return np.where(depth[..., None] == 0, fill, result).astype(images.dtype)


def _fold_in(places: Array, size: int, mode: str) -> Array:
    """Move the coordinates that lie outside the image to the pixels that stand in for them."""
    if mode == "CONSTANT":
        return places
    if mode == "REFLECT":
        turned = places % (2 * size)
        places = np.where(turned >= size, 2 * size - 1 - turned, turned)
    elif mode == "WRAP":
        laps = np.trunc(places / max(size - 1, 1))
        places = places - size * np.where(places < 0, laps - 1, laps * (places > size - 1))
    elif mode != "NEAREST":
        raise InvalidArgumentError(f"fill_mode {mode!r} is unknown")
    return places.clip(0, size - 1)
