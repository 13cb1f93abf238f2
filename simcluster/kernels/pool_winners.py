"""Ops that need to know which element won each window of a maximum pooling."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simcluster.errors import UnimplementedError
from simcluster.kernels.arguments import check_shape
from simcluster.kernels.convolution import extract_image_patches
from simcluster.kernels.registry import Array, op
from simcluster.kernels.rows import checked_rows
from simcluster.kernels.widening import widen
from simcluster.wire.dtypes import DType

_Ints = Sequence[int]


def _winners(x: Array, ksize: _Ints, strides: _Ints, padding: str) -> Array:
    """The place in the flat input of each window's first maximum."""
    # Counting from 1 leaves 0, with which patches are padded, to stand for the lowest value.
    numbers = np.arange(1, x.size + 1).reshape(x.shape)
    patches = extract_image_patches(
        numbers, xp=np, ksizes=ksize, strides=strides, rates=[1] * 4, padding=padding
    )
    windows = patches.reshape(*patches.shape[:3], ksize[1] * ksize[2], x.shape[3])
    best = np.append(-np.inf, widen(x))[windows].argmax(3, keepdims=True)
    first = (windows > 0).argmax(3, keepdims=True)
    return np.take_along_axis(windows, np.maximum(best, first), 3)[:, :, :, 0] - 1


def _batch_offsets(x: Array, include_batch_in_index: bool) -> Array:
    return np.arange(len(x)).reshape(-1, 1, 1, 1) * (0 if include_batch_in_index else x[:1].size)


@op("MaxPoolWithArgmax", "input: T -> output: T, argmax: Targmax=int64")
def max_pool_with_argmax(
    x: Array,
    *,
    Targmax: DType,
    ksize: _Ints,
    strides: _Ints,
    padding: str,
    include_batch_in_index: bool = False,
) -> tuple[Array, Array]:
    winners = _winners(x, ksize, strides, padding)
    places = winners - _batch_offsets(x, include_batch_in_index)
    return x.take(winners), places.astype(Targmax.numpy)


@op("MaxPoolGradWithArgmax", "input: T, grad: T, argmax: Targmax -> output: T")
def max_pool_grad_with_argmax(
    x: Array, grad: Array, places: Array, *, include_batch_in_index: bool = False
) -> Array:
    check_shape(places, "argmax", grad.shape)
    winners = places + _batch_offsets(x, include_batch_in_index)
    result = np.zeros(x.size, x.dtype)
    np.add.at(result, checked_rows(np, winners.ravel(), x.size), grad.ravel())
    return result.reshape(x.shape)


@op("MaxPoolGradGrad", "orig_input: T, orig_output: T, grad: T -> output: T")
def max_pool_grad_grad(
    x: Array,
    y: Array,
    grad: Array,
    *,
    ksize: _Ints,
    strides: _Ints,
    padding: str,
    data_format: str = "NHWC",
) -> Array:
    if data_format != "NHWC":
        raise UnimplementedError(f"data_format {data_format} is not supported")
    winners = _winners(x, ksize, strides, padding)
    check_shape(y, "orig_output", winners.shape)
    check_shape(grad, "grad", x.shape)
    return grad.take(winners)
