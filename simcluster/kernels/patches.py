"""Convolution of any rank, as products with a matrix that has one row for each window.

Images are [batch, *space, channels] and filters [*window, channels of a group, outputs].
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from simcluster.kernels.blocks import batch_parts, is_small_product, strided
from simcluster.kernels.registry import Array, Namespace
from simcluster.kernels.windows import Window, interior, output_shape, padded_shape, taps

_SHORT_RUN = 16
_MANY_WINDOWS = 192


def convolve(xp: Namespace, window: Window, images: Array, filters: Array) -> Array:
    groups = images.shape[-1] // filters.shape[-2]
    result = xp.empty((len(images), *output_shape(window), filters.shape[-1]), images.dtype)
    weights = _by_group(filters, groups)
    by_image = _is_quicker_by_image(xp, result, weights)
    for part, patches in patch_matrices(xp, window, images, groups):
        rows = _by_group(result[part], groups)
        if by_image:
            count = len(result[part])
            patches, rows = _by_image(patches, count), _by_image(rows, count)
        xp.matmul(patches, weights, out=rows)
    return result


def filters_gradient(
    xp: Namespace, window: Window, images: Array, grad: Array, shape: tuple[int, ...]
) -> Array:
    groups = images.shape[-1] // shape[-2]
    result = xp.zeros(shape, images.dtype)
    total = _by_group(result, groups)
    by_image = _is_quicker_by_image(xp, grad, total)
    for part, patches in patch_matrices(xp, window, images, groups):
        rows = _by_group(grad[part], groups)
        if by_image:
            count = len(grad[part])
            total += (_by_image(patches, count).swapaxes(2, 3) @ _by_image(rows, count)).sum(0)
        else:
            total += patches.swapaxes(1, 2) @ rows
    return result


def images_gradient(
    xp: Namespace, window: Window, filters: Array, grad: Array, channels: int
) -> Array:
    depth = filters.shape[-2]
    groups = channels // depth
    shape = (len(grad), *(slide.length for slide in window), channels)
    regions = taps(window)
    weights = filters.reshape(len(regions), depth, groups, -1).transpose(0, 2, 3, 1).copy()
    result = xp.zeros(shape, grad.dtype)
    for part in batch_parts(xp, len(grad), grad[0].nbytes + 2 * result[0].nbytes):
        rows = _by_group(grad[part], groups)
        share = xp.empty((*grad[part].shape[:-1], shape[-1]), grad.dtype)
        share_rows = _by_group(share, groups)
        for (inputs, outputs), tap_weights in zip(regions, weights, strict=True):
            xp.matmul(rows, tap_weights, out=share_rows)
            target = result[part, *inputs]
            target += share[:, *outputs]
    return result


def patch_matrices(
    xp: Namespace, window: Window, images: Array, groups: int
) -> Iterator[tuple[slice, Array]]:
    """Parts of the batch, each with its [group, window, place in the window and channel] matrix.

    A matrix is overwritten by the next one.
    """
    if all(s.size == s.stride == 1 and s.windows == s.length for s in window):
        yield slice(None), _by_group(images, groups)
        return
    batch, channels = len(images), images.shape[-1]
    depth = channels // groups
    counts, sizes = output_shape(window), [slide.size for slide in window]
    width = math.prod(sizes) * depth
    parts = batch_parts(xp, batch, math.prod(counts) * width * groups * images.itemsize)
    step = parts[0].stop

    # With few channels a row of a window is a short run to copy. A row of an image is longer.
    planar = depth * (sizes[-1] if groups == 1 else 1) < min(_SHORT_RUN, counts[-1])
    lengths = padded_shape(window)
    if planar:
        padded = xp.moveaxis(xp.zeros((channels, step, *lengths), images.dtype), 0, -1)
        matrix = xp.empty((groups, width, step * math.prod(counts)), images.dtype).swapaxes(1, 2)
    else:
        padded = xp.zeros((step, *lengths, channels), images.dtype)
        matrix = xp.empty((groups, step * math.prod(counts), width), images.dtype)
    image_stride, *space_strides, channel_stride = padded.strides
    windows = strided(
        xp,
        padded,
        (groups, step, *counts, *sizes, depth),
        (
            depth * channel_stride,
            image_stride,
            *(s.stride * stride for s, stride in zip(window, space_strides, strict=True)),
            *(s.dilation * stride for s, stride in zip(window, space_strides, strict=True)),
            channel_stride,
        ),
    )
    inside = padded[:, *interior(window)]
    cells = matrix.reshape(windows.shape)
    for part in parts:
        count = part.stop - part.start
        inside[:count] = images[part]
        cells[:, :count] = windows[:, :count]
        yield part, matrix[:, : count * math.prod(counts)]


def _is_quicker_by_image(xp: Namespace, outputs: Array, weights: Array) -> bool:
    windows = math.prod(outputs.shape[1:-1])
    is_wide = windows >= _MANY_WINDOWS and weights.shape[-1] >= _SHORT_RUN
    return is_wide and is_small_product(xp, windows, *weights.shape[1:])


def _by_image(matrices: Array, count: int) -> Array:
    """See the matrices of the groups as [image, group, window, column]."""
    return matrices.reshape(len(matrices), count, -1, matrices.shape[-1]).swapaxes(0, 1)


def _by_group(x: Array, groups: int) -> Array:
    """See [..., channels] as one matrix for each group of channels."""
    return x.reshape(-1, groups, x.shape[-1] // groups).swapaxes(0, 1)
