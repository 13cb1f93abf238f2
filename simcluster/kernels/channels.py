"""Arithmetic with one value per channel, and the bias ops.

numpy pays for each run along the last axis, and channels are often few. Large inputs are therefore
seen as long rows that hold many positions each.
"""

from __future__ import annotations

import functools
import math

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, Kernel, Namespace, op
from simcluster.kernels.widening import widening

_MANY_POSITIONS = 512
_POSITIONS_PER_ROW = 256
_UNBUFFERED_ROW = 8192
"""numpy copies the operands of a ufunc into buffers when their rows are shorter."""


def per_channel(ufunc: Kernel, x: Array, vector: Array, out: Array = None) -> Array:
    """`ufunc(x, vector)`, for channels on the last axis. `out` must be contiguous."""
    channels = len(vector)
    if x.size <= _MANY_POSITIONS * channels or not x.flags.c_contiguous:
        return ufunc(x, vector, out)
    positions = x.size // channels
    # With only a few rows, repeating the vector would cost as much as the ufunc.
    repeats = _divisor_near(positions, min(-(-_UNBUFFERED_ROW // channels), positions // 8))
    row = vector[None].repeat(repeats, 0).ravel()
    rows = x.reshape(-1, row.size)
    return ufunc(rows, row, None if out is None else out.reshape(rows.shape)).reshape(x.shape)


def channel_sums(xp: Namespace, x: Array, factor: Array = None) -> Array:
    """Sum `x`, or `x * factor`, over every axis but the last."""
    positions, channels = math.prod(x.shape[:-1]), x.shape[-1]
    if positions > _MANY_POSITIONS and channels:
        # Adding in two stages also keeps the rounding error small.
        positions = math.gcd(positions, _POSITIONS_PER_ROW)
        rows = x.reshape(-1, positions * channels)
        if factor is None:
            x = xp.ones(len(rows), x.dtype) @ rows
        else:
            x = xp.einsum("ij,ij->j", rows, factor.reshape(rows.shape))
    elif factor is not None:
        x = x * factor
    return xp.add.reduce(x.reshape(positions, channels), 0, x.dtype)


@functools.lru_cache(maxsize=512)
def _divisor_near(number: int, wanted: int) -> int:
    """One that is `wanted` or a little more, or else the greatest below it."""
    candidates = (*range(wanted, 4 * wanted), *range(wanted, 0, -1))
    return next(candidate for candidate in candidates if number % candidate == 0)


@op("BiasAdd BiasAddV1", "value: T, bias: T -> output: T")
def bias_add(x: Array, bias: Array, *, xp: Namespace, data_format: str = "NHWC") -> Array:
    axis = 1 if data_format == "NCHW" else -1
    if x.ndim < 2 or bias.shape != (x.shape[axis],):
        raise InvalidArgumentError(
            f"a bias of shape {list(bias.shape)} does not fit the channels of {list(x.shape)}"
        )
    if axis == 1:
        return x + bias.reshape((len(bias),) + (1,) * (x.ndim - 2))
    return per_channel(xp.add, x, bias)


@op("BiasAddGrad", "out_backprop: T -> output: T")
@widening
def bias_add_grad(grad: Array, *, xp: Namespace, data_format: str = "NHWC") -> Array:
    if grad.ndim < 2:
        raise InvalidArgumentError(f"the gradient must be at least 2-D, not {list(grad.shape)}")
    if data_format == "NCHW":
        return grad.sum((0, *range(2, grad.ndim)), grad.dtype)
    return channel_sums(xp, grad)
