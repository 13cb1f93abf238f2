"""Maximum and average pooling. The window spans every axis, so the layout does not matter."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels.arguments import check_shape, vector
from simcluster.kernels.blocks import batch_parts, copy_into, packed
from simcluster.kernels.registry import Array, Kernel, Namespace, op
from simcluster.kernels.widening import widen, widening
from simcluster.kernels.windows import Slide, Window, output_shape, taps, window_over
from simcluster.wire.dtypes import limits_of

_Ints = Sequence[int]
_LARGE = 1 << 18
_FEW_TAPS = 4
_NEAR_MAXIMUM = 1e-5


@op("MaxPool", "input: T=float32 -> output: T")
@op("MaxPool3D", "input: T -> output: T")
def max_pool(
    x: Array,
    *,
    xp: Namespace,
    ksize: _Ints,
    strides: _Ints,
    padding: str,
    explicit_paddings: _Ints = (),
) -> Array:
    window = _window(x.shape, ksize, strides, padding, explicit_paddings)
    # As in TensorFlow, a NaN is passed over, and no result is below the lowest finite number.
    lowest = _lowest(x.dtype)
    # Over a few taps, one axis at a time saves no comparisons, and its halfway result is large.
    few_taps = x.size >= _LARGE and 1 < math.prod(ksize) <= _FEW_TAPS
    pool = _pool_by_taps if few_taps else _pool
    return pool(xp, window, widen(x), xp.fmax, lowest).astype(x.dtype, copy=False)


@op("MaxPoolV2", "input: T=float32, ksize: int32, strides: int32 -> output: T")
def max_pool_v2(x: Array, ksize: Array, strides: Array, *, xp: Namespace, padding: str) -> Array:
    return max_pool(
        x, xp=xp, ksize=vector(ksize, "ksize"), strides=vector(strides, "strides"), padding=padding
    )


@op("MaxPoolGrad", "orig_input: T=float32, orig_output: T, grad: T -> output: T")
@widening
def max_pool_grad(
    x: Array,
    y: Array,
    grad: Array,
    *,
    xp: Namespace,
    ksize: _Ints,
    strides: _Ints,
    padding: str,
    explicit_paddings: _Ints = (),
) -> Array:
    """The first maximum of each window takes its gradient."""
    window = _window(x.shape, ksize, strides, padding, explicit_paddings, y, grad)
    overlapping = any(slide.size > slide.stride for slide in window)
    result = (xp.empty if all(map(_is_tiling, window)) else xp.zeros)(x.shape, grad.dtype)
    unclaimed = xp.ones(y.shape, bool)
    # Multiplying the bits by a mask is a selection without branches, and exact for infinities.
    bits = grad.view(f"i{grad.itemsize}")
    for inputs, outputs in taps(window[1:], batch_parts(xp, len(x), y[:1].nbytes // 2)):
        claims, still_open = packed(xp, x[inputs]) == y[outputs], unclaimed[outputs]
        claims &= still_open
        still_open ^= claims
        share = claims.astype(bits.dtype)  # A product of mixed types would go through buffers.
        share *= bits[outputs]
        share = share.view(grad.dtype)
        if overlapping:
            share += packed(xp, result[inputs])
        copy_into(xp, result[inputs], share)
    return result


@op(
    "MaxPoolGradV2",
    "orig_input: T=float32, orig_output: T, grad: T, ksize: int32, strides: int32 -> output: T",
)
def max_pool_grad_v2(
    x: Array, y: Array, grad: Array, ksize: Array, strides: Array, *, xp: Namespace, padding: str
) -> Array:
    return max_pool_grad(
        x,
        y,
        grad,
        xp=xp,
        ksize=vector(ksize, "ksize"),
        strides=vector(strides, "strides"),
        padding=padding,
    )


@op(
    "MaxPool3DGrad", "orig_input: TInput=float32, orig_output: TInput, grad: T=float32 -> output: T"
)
def max_pool_3d_grad(
    x: Array, y: Array, grad: Array, *, xp: Namespace, ksize: _Ints, strides: _Ints, padding: str
) -> Array:
    """Unlike in two dimensions, every value close to the maximum takes the whole gradient."""
    window = _window(x.shape, ksize, strides, padding, (), y, grad)
    x, y, wide_grad = widen(x), widen(y), widen(grad)
    result = xp.zeros(x.shape, wide_grad.dtype)
    for inputs, outputs in taps(window):
        result[inputs] += xp.where(
            abs(x[inputs] - y[outputs]) < _NEAR_MAXIMUM, wide_grad[outputs], 0
        )
    return result.astype(grad.dtype, copy=False)


@op("AvgPool AvgPool3D", "value: T -> output: T")
@widening
def avg_pool(x: Array, *, xp: Namespace, ksize: _Ints, strides: _Ints, padding: str) -> Array:
    window = _window(x.shape, ksize, strides, padding)
    return _pool(xp, window, x, xp.add, 0) / _populations(xp, window, x.dtype)


@op("AvgPoolGrad AvgPool3DGrad", "orig_input_shape: int32, grad: T -> output: T")
def avg_pool_grad(
    shape: Array, grad: Array, *, xp: Namespace, ksize: _Ints, strides: _Ints, padding: str
) -> Array:
    window = _window(tuple(vector(shape, "shape")), ksize, strides, padding, (), grad)
    shares = widen(grad)
    shares = shares / _populations(xp, window, shares.dtype)
    for axis in reversed(_moving_axes(window)):
        slide, leading = window[axis], (slice(None),) * axis
        if _is_tiling(slide):
            shares = shares.repeat(slide.size, axis)
            continue
        spread = xp.zeros(_resized(shares.shape, axis, slide.length), shares.dtype)
        for inputs, outputs in slide.taps:
            target = spread[*leading, inputs]
            target += shares[*leading, outputs]
        shares = spread
    return shares.astype(grad.dtype, copy=False)


def _window(
    shape: tuple[int, ...],
    ksize: _Ints,
    strides: _Ints,
    padding: str,
    explicit_paddings: _Ints = (),
    *pooled: Array,
) -> Window:
    """`pooled` are the arrays that must have the shape of the output."""
    window = window_over(
        shape, tuple(ksize), tuple(strides), (1,) * len(shape), padding, tuple(explicit_paddings)
    )
    if (ksize[0], strides[0]) != (1, 1):
        raise UnimplementedError("ksize and strides must be 1 for the batch")
    if any(pad >= ksize[place // 2] for place, pad in enumerate(explicit_paddings)):
        raise InvalidArgumentError("explicit_paddings must be smaller than the window")
    for array in pooled:
        check_shape(array, "a pooled tensor", output_shape(window))
    return window


def _pool(xp: Namespace, window: Window, x: Array, ufunc: Kernel, identity: float) -> Array:
    """Reduce one axis at a time, outermost first, which keeps the runs long while x is large."""
    for axis in _moving_axes(window):
        slide, leading = window[axis], (slice(None),) * axis
        pooled = xp.full(_resized(x.shape, axis, slide.windows), identity, x.dtype)
        for inputs, outputs in slide.taps:
            target = pooled[*leading, outputs]
            ufunc(target, x[*leading, inputs], out=target)
        x = pooled
    return x


def _pool_by_taps(xp: Namespace, window: Window, x: Array, ufunc: Kernel, identity: float) -> Array:
    """Reduce all axes at once, into a part of the result that stays in the cache."""
    result = xp.full(output_shape(window), identity, x.dtype)
    for inputs, outputs in taps(window[1:], batch_parts(xp, len(x), 2 * result[0].nbytes)):
        target = result[outputs]
        ufunc(target, packed(xp, x[inputs]), out=target)
    return result


def _populations(xp: Namespace, window: Window, dtype: Any) -> Array:
    """How many inputs each window covers, padding aside, in a shape that broadcasts."""
    moving = _moving_axes(window)
    shape = [slide.length if axis in moving else 1 for axis, slide in enumerate(window)]
    return _pool(xp, window, xp.ones(shape, dtype), xp.add, 0)


@functools.cache
def _lowest(dtype: Any) -> Array:
    return limits_of(dtype).min


def _is_tiling(slide: Slide) -> bool:
    """Whether each input is in exactly one window, and no window has padding."""
    covered = slide.windows * slide.size
    return slide.size == slide.stride and not slide.padding and covered == slide.length


def _moving_axes(window: Window) -> list[int]:
    return [axis for axis, slide in enumerate(window) if slide.size > 1 or slide.stride > 1]


def _resized(shape: tuple[int, ...], axis: int, length: int) -> tuple[int, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])
