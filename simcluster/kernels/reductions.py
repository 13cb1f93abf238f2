"""Ops that combine the elements along some axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import axis_index, scalar
from simcluster.kernels.arithmetic import divide_toward_zero
from simcluster.kernels.folding import extreme, sum_floats
from simcluster.kernels.numeric import BLOCK_SIZE, COMPLEXES, FLOATS, HALVES, INTEGERS, widened
from simcluster.kernels.registry import Array, Kernel, Namespace, op_factory
from simcluster.wire.dtypes import DType

_Axes = tuple[int, ...]
_Reducer = Callable[[Array, _Axes], Array]
_MakeReducer = Callable[[Namespace, DType], _Reducer]


def _reduction(name: str, element: str = "T") -> Callable[[_MakeReducer], _MakeReducer]:
    """Define an op by a maker of reducers, which get valid axes in rising order and drop them."""
    signature = f"input: {element}, reduction_indices: Tidx=int32 -> output: {element}"

    def define(make_reducer: _MakeReducer) -> _MakeReducer:
        @op_factory(name, signature)
        def factory(*, xp: Namespace, T: DType = DType.bool, keep_dims: bool = False) -> Kernel:
            reducer = make_reducer(xp, T)

            def kernel(x: Array, indices: Array) -> Array:
                axes, kept_shape = _plan(x.shape, *indices.ravel().tolist())
                result = reducer(x, axes)
                return result.reshape(kept_shape) if keep_dims else result

            return kernel

        return make_reducer

    return define


@functools.lru_cache(maxsize=4096)
def _plan(shape: tuple[int, ...], *indices: int) -> tuple[_Axes, tuple[int, ...]]:
    axes = {axis_index(index, len(shape)) for index in indices}
    if len(axes) < len(indices):
        raise InvalidArgumentError(f"the axes {list(indices)} contain a duplicate")
    kept_shape = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(sorted(axes)), kept_shape


def _in_float32(reducer: _Reducer, dtype: DType) -> _Reducer:
    if dtype not in HALVES:
        return reducer
    return lambda x, axes: reducer(x.astype("float32"), axes).astype(x.dtype)


@_reduction("Sum")
def sum_(xp: Namespace, dtype: DType) -> _Reducer:
    if dtype in FLOATS:
        return _in_float32(lambda x, axes: sum_floats(x, axes, xp), dtype)
    return lambda x, axes: x.sum(axes, x.dtype)


@_reduction("Mean")
def mean(xp: Namespace, dtype: DType) -> _Reducer:
    def of_integers(x: Array, axes: _Axes) -> Array:
        total = x.sum(axes)  # In 64 bits.
        return divide_toward_zero(total, _count(x, axes) or 1, xp).astype(x.dtype)

    if dtype in INTEGERS:
        return of_integers
    if dtype in COMPLEXES:
        # As for integers, the mean of nothing is 0.
        return lambda x, axes: x.sum(axes) / (_count(x, axes) or 1)
    add_up = sum_(xp, DType.float32 if dtype in HALVES else dtype)
    return _in_float32(lambda x, axes: add_up(x, axes) / _count(x, axes), dtype)


@_reduction("EuclideanNorm")
def euclidean_norm(xp: Namespace, dtype: DType) -> _Reducer:
    add_up = sum_(xp, DType.float32 if dtype in HALVES else dtype)
    return _in_float32(
        lambda x, axes: xp.sqrt(add_up(x * x.conj(), axes)).astype(x.dtype, copy=False), dtype
    )


@_reduction("Prod")
def prod(xp: Namespace, dtype: DType) -> _Reducer:
    return _in_float32(lambda x, axes: x.prod(axes, x.dtype), dtype)


@_reduction("Max")
def max_(xp: Namespace, dtype: DType) -> _Reducer:
    lowest = np.iinfo(dtype.numpy).min if dtype in INTEGERS else -math.inf
    return _extreme(xp, "max", np.maximum, lowest)


@_reduction("Min")
def min_(xp: Namespace, dtype: DType) -> _Reducer:
    highest = np.iinfo(dtype.numpy).max if dtype in INTEGERS else math.inf
    return _extreme(xp, "min", np.minimum, highest)


@_reduction("All", "bool")
def all_(xp: Namespace, dtype: DType) -> _Reducer:
    return _extreme(xp, "all", np.logical_and, True)


@_reduction("Any", "bool")
def any_(xp: Namespace, dtype: DType) -> _Reducer:
    return _extreme(xp, "any", np.logical_or, False)


def _extreme(xp: Namespace, method: str, ufunc: np.ufunc, identity: float) -> _Reducer:
    def reducer(x: Array, axes: _Axes) -> Array:
        if not x.size:
            shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
            return xp.full(shape, identity, x.dtype)
        return extreme(x, axes, ufunc) if xp is np else getattr(x, method)(axes)

    return reducer


def _count(x: Array, axes: _Axes) -> int:
    count = 1
    for axis in axes:
        count *= x.shape[axis]
    return count


_POSITION = "input: T, dimension: Tidx=int32 -> output: output_type=int64"


@op_factory("ArgMax", _POSITION)
def arg_max(*, xp: Namespace, T: DType, output_type: DType) -> Kernel:
    return _position("argmax", xp.fmax, -1, T, output_type)


@op_factory("ArgMin", _POSITION)
def arg_min(*, xp: Namespace, T: DType, output_type: DType) -> Kernel:
    return _position("argmin", xp.fmin, 1, T, output_type)


def _position(method: str, better: Kernel, sign: int, dtype: DType, index_type: DType) -> Kernel:
    # In numpy a NaN always wins. In TensorFlow it ties with the worst finite number.
    number = dtype.numpy.type
    worst = np.nextafter(number(sign * math.inf), number(0)) if dtype in FLOATS else None
    target = index_type.numpy

    def kernel(x: Array, dimension: Array) -> Array:
        axis = axis_index(scalar(dimension, "dimension"), x.ndim)
        if worst is not None and (x.size < BLOCK_SIZE or not _is_finite(x)):
            x = better(x, worst)
        return getattr(x, method)(axis).astype(target, copy=False)

    return kernel


def _is_finite(x: Array) -> bool:
    return math.isfinite(x.min()) and math.isfinite(x.max())


@op_factory("L2Loss", "t: T -> output: T")
def l2_loss(*, xp: Namespace, T: DType) -> Kernel:
    return widened(lambda x: sum_floats((x * x).ravel(), (0,), xp) / 2, T)


def _define_scan(name: str, identity: float, accumulate: Kernel) -> None:
    @op_factory(name, "x: T, axis: Tidx=int32 -> out: T")
    def factory(*, xp: Namespace, exclusive: bool = False, reverse: bool = False) -> Kernel:
        def kernel(x: Array, axis_input: Array) -> Array:
            axis = axis_index(scalar(axis_input, "axis"), x.ndim)
            leading = (slice(None),) * axis
            order = (*leading, slice(None, None, -1 if reverse else 1))
            x = x[order]
            if exclusive:
                shifted = xp.full(x.shape, identity, x.dtype)
                shifted[*leading, 1:] = x[*leading, :-1]
                x = shifted
            return accumulate(x, axis, xp)[order]

        return kernel


_define_scan("Cumsum", 0, lambda x, axis, xp: x.cumsum(axis, x.dtype))
_define_scan("Cumprod", 1, lambda x, axis, xp: x.cumprod(axis, x.dtype))
_define_scan("CumulativeLogsumexp", -math.inf, lambda x, axis, xp: xp.logaddexp.accumulate(x, axis))
