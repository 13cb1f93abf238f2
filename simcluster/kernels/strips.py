"""Convolution of 2-D images as one small matrix product for each row of outputs.

A strip is a column of the image as wide as the filter. Stored in one piece, it holds each window as
a run that overlaps the next, so an input is copied for each column of the filter, not for each tap.
Layouts are those of `patches`, with one group and no dilation.
"""

from __future__ import annotations

import math

from simcluster.kernels.blocks import batch_parts, copy_into, is_small_product, strided
from simcluster.kernels.registry import Array, Namespace
from simcluster.kernels.windows import Window, interior, padded_shape

_MIN_SIDE = 8
_COLUMN_COUNTS = (64, 32)


def outputs_per_product(xp: Namespace, window: Window, filters: tuple[int, ...]) -> int:
    """How many channels of a row to compute at once, or 0 if this method would be slow."""
    rows, depth, outputs = window[1].windows, math.prod(filters[:-1]), filters[-1]
    # Windows of one row do not overlap in a strip, and a thin product is mostly overhead.
    if window[0].size == 1 or min(rows, outputs) < _MIN_SIDE:
        return 0
    for count in (*_COLUMN_COUNTS, outputs):
        if outputs % count == 0 and is_small_product(xp, rows, depth, count):
            return count
    return 0


def convolve(xp: Namespace, window: Window, images: Array, filters: Array) -> Array:
    down, across = window
    batch, channels, outputs = len(images), images.shape[-1], filters.shape[-1]
    count, run = outputs_per_product(xp, window, filters.shape), across.size * channels
    # [product, image, row, place in the window and channel, output]
    weights = filters.reshape(1, 1, down.size * run, -1, count).transpose(3, 0, 1, 2, 4).copy()
    height, width = padded_shape(window)
    parts = batch_parts(xp, batch, 2 * across.windows * height * run * images.itemsize)
    padded = xp.zeros((parts[0].stop, height, width, channels), images.dtype)
    strips = xp.empty((len(padded), across.windows, height, run), images.dtype)
    image, row, column, item = padded.strides
    source = strided(xp, padded, strips.shape, (image, across.stride * column, row, item))
    image, column, row, item = strips.strides
    shape = (len(padded), down.windows, across.windows, down.size * run)
    windows = strided(xp, strips, shape, (image, down.stride * row, column, item))
    result = xp.empty((batch, *shape[1:3], outputs), images.dtype)
    products = result.reshape(*result.shape[:3], -1, count).transpose(3, 0, 1, 2, 4)
    for part in parts:
        used = slice(part.stop - part.start)
        padded[used, *interior(window)] = images[part]
        copy_into(xp, strips[used], source[used])
        xp.matmul(windows[used], weights, out=products[:, part])
    return result
