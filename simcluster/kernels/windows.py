"""The geometry of a window that slides over a tensor, for convolutions and pooling."""

from __future__ import annotations

import functools
import itertools
from typing import NamedTuple

from simcluster.errors import InvalidArgumentError


class Slide(NamedTuple):
    """How a window moves along one axis."""

    length: int
    size: int
    stride: int
    dilation: int
    padding: int
    """How far before the input the first window starts."""
    windows: int
    """How many there are, which is the length of the output."""
    taps: tuple[tuple[slice, slice], ...]
    """For each place in the window: the inputs it meets, and the windows in which it meets one."""


Window = tuple[Slide, ...]
Region = tuple[slice, ...]


@functools.lru_cache(maxsize=512)
def window_over(
    lengths: tuple[int, ...],
    sizes: tuple[int, ...],
    strides: tuple[int, ...],
    dilations: tuple[int, ...],
    padding: str,
    explicit_paddings: tuple[int, ...] = (),
) -> Window:
    """`explicit_paddings` holds the padding before and after each axis in turn."""
    rank = len(lengths)
    if any(len(steps) != rank or min(steps) < 1 for steps in (sizes, strides, dilations)):
        raise InvalidArgumentError(
            f"window sizes {list(sizes)}, strides {list(strides)} and dilations {list(dilations)} "
            f"must each be one positive number for each axis of {list(lengths)}"
        )
    expected = {"SAME": 0, "VALID": 0, "EXPLICIT": 2 * rank}.get(padding)
    if len(explicit_paddings) != expected or min(explicit_paddings, default=0) < 0:
        raise InvalidArgumentError(f"padding {padding} {list(explicit_paddings)} is not valid")
    pairs = explicit_paddings or (0, 0) * rank
    axes = zip(lengths, sizes, strides, dilations, pairs[::2], pairs[1::2], strict=True)
    return tuple(_slide(padding, *axis) for axis in axes)


def output_shape(window: Window) -> tuple[int, ...]:
    return tuple(slide.windows for slide in window)


def taps(window: Window, *parts: list[slice]) -> list[tuple[Region, Region]]:
    """`Slide.taps` for all axes at once, in row-major order. `parts` cut any axes before them."""
    inputs, outputs = zip(*[zip(*slide.taps, strict=True) for slide in window], strict=True)
    regions = itertools.product(*parts, *inputs), itertools.product(*parts, *outputs)
    return list(zip(*regions, strict=True))


def padded_shape(window: Window) -> list[int]:
    """Room for the input and for every window."""
    return [
        max(s.padding + s.length, (s.windows - 1) * s.stride + (s.size - 1) * s.dilation + 1)
        for s in window
    ]


def interior(window: Window) -> list[slice]:
    """Where the input lies in `padded_shape`."""
    return [slice(s.padding, s.padding + s.length) for s in window]


def channel_axis(data_format: str) -> int:
    return 1 if data_format.startswith("NC") else -1


def _slide(
    padding: str, length: int, size: int, stride: int, dilation: int, before: int, after: int
) -> Slide:
    extent = (size - 1) * dilation + 1
    if padding == "SAME":
        count = -(-length // stride)
        before = max((count - 1) * stride + extent - length, 0) // 2
    else:
        # TensorFlow rounds towards zero, so a window that is a little too large gives no output.
        count = int((before + length + after - extent + stride) / stride)
    if count < 0 or length < 0:
        raise InvalidArgumentError(f"a window of size {extent} does not fit in a size of {length}")
    spans = []
    for offset in range(-before, extent - before, dilation):
        first = max(-(offset // stride), 0)
        end = max(min(-((offset - length) // stride), count), first)
        spans.append(
            (slice(offset + first * stride, offset + end * stride, stride), slice(first, end))
        )
    return Slide(length, size, stride, dilation, before, count, tuple(spans))
