"""Sums and extremes of large arrays at the speed of memory.

numpy's reductions crawl when the innermost axis is short. Over any other axis they take one row
after another, so that a float32 total stops growing after 2**24 equal rows. Here each run of
adjacent axes becomes the middle one of three, and a long one is folded onto itself first.
"""

from __future__ import annotations

import math

import numpy as np

from simcluster.kernels.numeric import BLOCK_SIZE
from simcluster.kernels.registry import Array, Kernel, Namespace

_MIN_SIZE = 2048
_FOLDS = 256
_SHORT_ROW = 128
_LONG_ROW = 4096


def sum_floats(x: Array, axes: tuple[int, ...], xp: Namespace) -> Array:
    """Sum a float32 or float64 array over distinct axes in rising order."""
    if xp is not np:
        return x.sum(axes)
    if x.size < _MIN_SIZE:
        return np.add.reduce(x, axes)
    return _by_runs(x, axes, _sum_middle, np.add)


def extreme(x: Array, axes: tuple[int, ...], ufunc: np.ufunc) -> Array:
    """Reduce a numpy array with a ufunc that picks one of its operands, such as `maximum`."""
    if x.size < _MIN_SIZE:
        return ufunc.reduce(x, axes)
    return _by_runs(x, axes, _extreme_middle, ufunc)


def _by_runs(x: Array, axes: tuple[int, ...], reduce_middle: Kernel, ufunc: np.ufunc) -> Array:
    # In the order of memory, a transposed array can be reshaped without a copy.
    order = sorted(range(x.ndim), key=x.strides.__getitem__, reverse=True)
    x = x.transpose(order)
    while reduced := [place for place, axis in enumerate(order) if axis in axes]:
        start = stop = reduced[0]
        while stop in reduced:
            stop += 1
        before, after = x.shape[:start], x.shape[stop:]
        x = reduce_middle(x.reshape(math.prod(before), -1, math.prod(after)), ufunc)
        x = x.reshape(before + after)
        del order[start:stop]
    return x.transpose([order.index(axis) for axis in sorted(order)])


def _sum_middle(x: Array, ufunc: np.ufunc) -> Array:
    outer, count, inner = x.shape
    # BLAS keeps many partial sums along a row, so a long one stays accurate.
    if inner == 1 and count <= _LONG_ROW:
        return x.reshape(outer, count) @ np.ones(count, x.dtype)
    if count <= _FOLDS:
        return np.ones(count, x.dtype) @ x
    return _fold(x, _sum_middle, ufunc)


def _extreme_middle(x: Array, ufunc: np.ufunc) -> Array:
    outer, count, inner = x.shape
    if count * inner <= _SHORT_ROW:
        step = BLOCK_SIZE // (count * inner)
        blocks = (x[start : start + step] for start in range(0, outer, step))
        return np.concatenate([ufunc.reduce(block.T.copy(), 1).T for block in blocks])
    if count > _FOLDS and 1 < inner < _LONG_ROW:
        return _fold(x, _extreme_middle, ufunc)
    return ufunc.reduce(x, 1)


def _fold(x: Array, reduce_middle: Kernel, ufunc: np.ufunc) -> Array:
    outer, count, inner = x.shape
    whole = count - count % _FOLDS
    folded = reduce_middle(x[:, :whole].reshape(outer, _FOLDS, -1), ufunc)
    result = reduce_middle(folded.reshape(outer, -1, inner), ufunc)
    return ufunc(result, reduce_middle(x[:, whole:], ufunc)) if whole < count else result
