"""The gradient of a convolution's input, as a convolution of the output's gradient.

With a stride, each phase of the input meets its own taps of the filter. The phases are computed
side by side as channels, and then interleaved. Layouts are those of `patches`.
"""

from __future__ import annotations

import math

from simcluster.kernels.blocks import packed
from simcluster.kernels.registry import Array, Namespace
from simcluster.kernels.windows import Window, output_shape, window_over


def mirrored(window: Window) -> Window | None:
    """The window that leads from the outputs back to the inputs, if there is one."""
    sizes, dilations = [], []
    paddings: list[int] = []
    for s in window:
        size = -(-s.size // s.stride)
        first, end = s.padding // s.stride, -(-(s.padding + s.length) // s.stride)
        paddings += ((size - 1) * s.dilation - first, end - s.windows)
        if min(paddings) < 0 or (s.stride > 1 and s.dilation > 1):
            return None
        sizes.append(size)
        dilations.append(s.dilation)
    ones = (1,) * len(window)
    return window_over(
        output_shape(window), tuple(sizes), ones, tuple(dilations), "EXPLICIT", tuple(paddings)
    )


def flipped(filters: Array, channels: int) -> Array:
    """The filters for the mirrored window, where there is no stride."""
    *sizes, depth, outputs = filters.shape
    by_group = filters.reshape(-1, depth, channels // depth, outputs * depth // channels)
    return by_group[::-1].swapaxes(1, 3).reshape(*sizes, -1, channels)


def by_phase(xp: Namespace, window: Window, filters: Array) -> Array:
    """2-D filters with the phases among their input channels. Missing taps are zero."""
    down, across = window
    rows, columns = (math.ceil(s.size / s.stride) for s in window)
    shape = (rows * down.stride, columns * across.stride, *filters.shape[2:])
    padded = xp.zeros(shape, filters.dtype)
    padded[: down.size, : across.size] = filters
    phases = padded.reshape(rows, down.stride, columns, -1).swapaxes(1, 2)
    return phases.reshape(rows, columns, -1, filters.shape[-1])


def interleaved(xp: Namespace, window: Window, phases: Array) -> Array:
    """The 2-D images whose phases these are."""
    down, across = window
    batch, rows, columns, _ = phases.shape
    images = packed(xp, phases.reshape(batch, rows, columns, down.stride, -1).swapaxes(2, 3))
    images = images.reshape(batch, rows * down.stride, columns * across.stride, -1)
    inside = (slice(s.padding % s.stride, s.padding % s.stride + s.length) for s in window)
    return xp.ascontiguousarray(images[:, *inside])
