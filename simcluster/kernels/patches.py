"""Convolution of any rank, as products with a matrix that has one row for each window.

Images are [batch, *space, channels] and filters [*window, channels of a group, outputs].
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from simcluster.kernels.registry import Array, Namespace
from simcluster.kernels.windows import Window, output_shape, taps, window_over

_CACHED_BYTES = 1 << 19
_SHORT_RUN = 16
_DEVICE_BYTES = 1 << 28


def convolve(xp: Namespace, window: Window, images: Array, filters: Array) -> Array:
    groups = images.shape[-1] // filters.shape[-2]
    result = xp.empty((len(images), *output_shape(window), filters.shape[-1]), images.dtype)
    weights = _by_group(filters, groups)
    for part, patches in patch_matrices(xp, window, images, groups):
        xp.matmul(patches, weights, out=_by_group(result[part], groups))
    return result


def filters_gradient(
    xp: Namespace, window: Window, images: Array, grad: Array, shape: tuple[int, ...]
) -> Array:
    groups = images.shape[-1] // shape[-2]
    result = xp.zeros(shape, images.dtype)
    total = _by_group(result, groups)
    for part, patches in patch_matrices(xp, window, images, groups):
        total += patches.swapaxes(1, 2) @ _by_group(grad[part], groups)
    return result


def images_gradient(
    xp: Namespace, window: Window, filters: Array, grad: Array, channels: int
) -> Array:
    depth = filters.shape[-2]
    groups = channels // depth
    mirrored = _mirrored(window)
    # Convolving copies the gradient once for each tap. Spreading makes three passes of the result.
    if mirrored and grad.shape[-1] <= 2 * channels:
        flipped = xp.flip(filters, tuple(range(len(window))))
        flipped = flipped.reshape(-1, depth, groups, grad.shape[-1] // groups).swapaxes(1, 3)
        return convolve(xp, mirrored, grad, flipped.reshape(len(flipped), -1, channels))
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
    batch, channels = len(images), images.shape[-1]
    depth = channels // groups
    counts, sizes = output_shape(window), [slide.size for slide in window]
    width = math.prod(sizes) * depth
    parts = batch_parts(xp, batch, math.prod(counts) * width * groups * images.itemsize)
    step = parts[0].stop

    # With few channels a row of a window is a short run to copy. A row of an image is longer.
    planar = depth * (sizes[-1] if groups == 1 else 1) < min(_SHORT_RUN, counts[-1])
    lengths = [
        max(s.padding + s.length, (s.windows - 1) * s.stride + (s.size - 1) * s.dilation + 1)
        for s in window
    ]
    if planar:
        padded = xp.moveaxis(xp.zeros((channels, step, *lengths), images.dtype), 0, -1)
        matrix = xp.empty((groups, width, step * math.prod(counts)), images.dtype).swapaxes(1, 2)
    else:
        padded = xp.zeros((step, *lengths, channels), images.dtype)
        matrix = xp.empty((groups, step * math.prod(counts), width), images.dtype)
    image_stride, *space_strides, channel_stride = padded.strides
    windows = xp.lib.stride_tricks.as_strided(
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
    interior = padded[:, *(slice(s.padding, s.padding + s.length) for s in window)]
    cells = matrix.reshape(windows.shape)
    for part in parts:
        count = part.stop - part.start
        interior[:count] = images[part]
        cells[:, :count] = windows[:, :count]
        yield part, matrix[:, : count * math.prod(counts)]


def _mirrored(window: Window) -> Window | None:
    """The window that leads from the outputs back to the inputs, if there is one."""
    paddings: list[int] = []
    for s in window:
        paddings += ((s.size - 1) * s.dilation - s.padding, s.length - s.windows + s.padding)
    _, sizes, strides, dilations, *_ = zip(*window, strict=True)
    if max(strides) > 1 or min(paddings) < 0:
        return None
    return window_over(output_shape(window), sizes, strides, dilations, "EXPLICIT", tuple(paddings))


def batch_parts(xp: Namespace, batch: int, bytes_per_image: int) -> list[slice]:
    """Cut a batch so that what is computed from each part stays in a CPU's cache."""
    budget = _CACHED_BYTES if xp.__name__ == "numpy" else _DEVICE_BYTES
    step = max(budget // bytes_per_image, 1)
    return [slice(start, min(start + step, batch)) for start in range(0, batch, step)]


def _by_group(x: Array, groups: int) -> Array:
    """See [..., channels] as one matrix for each group of channels."""
    return x.reshape(-1, groups, x.shape[-1] // groups).swapaxes(0, 1)
