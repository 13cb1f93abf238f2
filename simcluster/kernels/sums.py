"""Sums of large float arrays, as products with a vector of ones.

numpy's own sum crawls when the innermost axis is short. Over any other axis it adds one row after
another, so that a float32 total stops growing after 2**24 equal rows.
"""

from __future__ import annotations

import math

from simcluster.kernels.registry import Array, Namespace

_MIN_SIZE = 2048
_MAX_ROW = 4096
"""BLAS keeps many partial sums along a row, so rows may be longer than columns."""
_MAX_COLUMN = 256


def sum_floats(x: Array, axes: tuple[int, ...], xp: Namespace) -> Array:
    """Sum a float32 or float64 array over distinct axes in rising order, which are dropped."""
    if x.size < _MIN_SIZE or not x.flags.c_contiguous:
        return x.sum(axes)
    remaining = list(axes)
    while remaining:
        first = last = remaining.pop(0)
        while remaining and remaining[0] == last + 1:
            last = remaining.pop(0)
        before, after = x.shape[:first], x.shape[last + 1 :]
        x = _sum_middle(x.reshape(math.prod(before), -1, math.prod(after)), xp)
        x = x.reshape(before + after)
        remaining = [axis - (last + 1 - first) for axis in remaining]
    return x


def _sum_middle(x: Array, xp: Namespace) -> Array:
    outer, count, inner = x.shape
    if inner == 1 and count <= _MAX_ROW:
        return x.reshape(outer, count) @ xp.ones(count, x.dtype)
    if count <= _MAX_COLUMN:
        return xp.ones(count, x.dtype) @ x
    whole = count - count % _MAX_COLUMN
    folded = _sum_middle(x[:, :whole].reshape(outer, _MAX_COLUMN, -1), xp)
    total = _sum_middle(folded.reshape(outer, -1, inner), xp)
    if whole < count:
        total += _sum_middle(x[:, whole:], xp)
    return total
