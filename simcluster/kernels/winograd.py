"""The gradients of a wide convolution with a fraction of the multiplications, after Winograd.

A tile of an image and a filter are taken as polynomials and evaluated at a few points, where their
convolution is one product. Layouts are those of `patches`, and strides and dilations are 1.

Rounding then depends on the place in the tile, which would break the ties and the exact zeros that
pooling and ReLU branch on. So the forward convolution is never computed this way.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from simcluster.kernels.blocks import batch_parts, copy_into, strided
from simcluster.kernels.registry import Array, Namespace
from simcluster.kernels.windows import Window, output_shape

_TILE = 4
"""Outputs along each side of a tile. Larger tiles lose too much precision."""
_POINTS = {3: (0, 2 / 3, -2 / 3, 1.5, -1.5), 5: (0, 1, -1, 0.5, -0.5, 2, -2)}
"""By the size of the filter. Infinity is one more."""
_MIN_TILES = 160
"""So many rows make a matrix product efficient."""
# Measured in multiplications: transforming a value of a tile or of a filter, and the set-up.
_TILE_COST, _FILTER_COST, _CALL_COST = 24, 24, 2_000_000


def pays(window: Window, batch: int, filters: tuple[int, ...]) -> bool:
    """Whether the method applies, and saves more multiplications than its transforms cost."""
    size, other_size, channels, outputs = filters
    if size != other_size or size not in _POINTS or any(slide.stride > 1 for slide in window):
        return False
    tiles, pairs = batch * math.prod(_tile_counts(window)), channels * outputs
    per_point = tiles * (pairs + _TILE_COST * (channels + outputs)) + _FILTER_COST * pairs
    direct = batch * math.prod(output_shape(window)) * size**2 * pairs
    return (_TILE + size - 1) ** 2 * per_point + _CALL_COST < direct


def convolve(xp: Namespace, window: Window, images: Array, filters: Array) -> Array:
    to_points, from_filter, from_outputs = _transforms(xp, window[0].size, images.dtype)
    (height, width), (rows, columns) = output_shape(window), _tile_counts(window)
    points, outputs = len(to_points), filters.shape[-1]
    weights = from_filter @ filters.reshape(from_filter.shape[1], -1)
    weights = weights.reshape(points, points, -1, outputs)
    result = xp.empty((len(images), height, width, outputs), images.dtype)
    corner = [slide.padding for slide in window]
    for part in _parts(xp, window, images):
        products = _evaluate(xp, window, to_points, images[part], corner) @ weights
        products = products.reshape(points, points, rows * columns, -1).swapaxes(1, 2)
        across = (from_outputs.T @ products).reshape(points, rows, -1).swapaxes(0, 1)
        tiled = (from_outputs.T @ across).reshape(rows * _TILE, columns * _TILE, -1, outputs)
        copy_into(xp, result[part], tiled[:height, :width].transpose(2, 0, 1, 3))
    return result


def filters_gradient(xp: Namespace, window: Window, images: Array, grad: Array) -> Array:
    to_points, from_filter, from_outputs = _transforms(xp, window[0].size, images.dtype)
    total: Array = None
    corner = [slide.padding for slide in window]
    for part in _parts(xp, window, images):
        inputs = _evaluate(xp, window, to_points, images[part], corner)
        share = inputs.swapaxes(2, 3) @ _evaluate(xp, window, from_outputs, grad[part], (0, 0))
        total = share if total is None else xp.add(total, share, total)
    return from_filter.T @ total.reshape(len(from_filter), -1)


def _evaluate(
    xp: Namespace, window: Window, transform: Array, images: Array, corner: Sequence[int]
) -> Array:
    """Transform the tiles along both sides, into [point, point, tile and image, channel].

    `corner` is where the images start in the first tile.
    """
    (rows, columns), (points, span) = _tile_counts(window), transform.shape
    (batch, height, width, channels), (top, left) = images.shape, corner
    # With the batch inside, each product below has long rows.
    shape = ((rows - 1) * _TILE + span, (columns - 1) * _TILE + span, batch, channels)
    padded = (xp.empty if shape[:2] == (height, width) else xp.zeros)(shape, images.dtype)
    copy_into(xp, padded[top : top + height, left : left + width].transpose(2, 0, 1, 3), images)
    down = xp.empty((points, rows, shape[1], batch * channels), images.dtype)
    tiles = _tiles(xp, padded.reshape(len(padded), -1), span)
    xp.matmul(transform, tiles, out=down.reshape(points, rows, -1).swapaxes(0, 1))
    result = xp.empty((points, points, rows, columns, batch * channels), images.dtype)
    xp.matmul(transform, _tiles(xp, down, span), out=result.transpose(0, 2, 3, 1, 4))
    return result.reshape(points, points, -1, channels)


def _tiles(xp: Namespace, x: Array, span: int) -> Array:
    """See [..., row, column] as [..., tile, row of the tile, column]."""
    *outer, rows, columns = x.shape
    return strided(
        xp,
        x,
        (*outer, (rows - span) // _TILE + 1, span, columns),
        (*x.strides[:-2], _TILE * x.strides[-2], *x.strides[-2:]),
    )


def _tile_counts(window: Window) -> list[int]:
    return [-(-slide.windows // _TILE) for slide in window]


def _parts(xp: Namespace, window: Window, images: Array) -> list[slice]:
    least = -(-_MIN_TILES // math.prod(_tile_counts(window)))
    return batch_parts(xp, len(images), 8 * images[0].nbytes, least)


@functools.cache
def _transforms(xp: Namespace, size: int, dtype: Any) -> tuple[Array, ...]:
    """Matrices that lead to the points from: a side of a tile, a filter, and a side of outputs."""

    def powers(count: int) -> Array:
        return np.vstack([np.vander(_POINTS[size], count, increasing=True), np.eye(count)[-1]])

    to_points = np.linalg.inv(powers(_TILE + size - 1)).T
    matrices = to_points, np.kron(powers(size), powers(size)), powers(_TILE)
    return tuple(xp.ascontiguousarray(xp.asarray(matrix, dtype)) for matrix in matrices)
