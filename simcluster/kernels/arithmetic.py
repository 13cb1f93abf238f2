"""Arithmetic on each element. Python's operators are much quicker than ufuncs on numpy scalars."""

from __future__ import annotations

import functools
import operator

import numpy as np

from simcluster.errors import InternalError, InvalidArgumentError, StatusError
from simcluster.kernels.numeric import (
    BINARY,
    COMPLEXES,
    INTEGERS,
    UNARY,
    require_same_shape,
    widened,
)
from simcluster.kernels.registry import Array, Kernel, Namespace, op, op_factory
from simcluster.wire.dtypes import DType

op("AddV2", BINARY, symbol="+")(lambda x, y: x + y)
op("Sub", BINARY, symbol="-")(lambda x, y: x - y)
op("Mul", BINARY, symbol="*")(lambda x, y: x * y)
op("RealDiv", BINARY, symbol="/")(lambda x, y: x / y)
op("Neg", UNARY)(lambda x: -x)
op("Abs", UNARY)(lambda x: abs(x))
op("Square", UNARY)(lambda x: x * x)
op_factory("Maximum", BINARY)(lambda *, xp: xp.maximum)
op_factory("Minimum", BINARY)(lambda *, xp: xp.minimum)
op_factory("Sign", UNARY)(lambda *, xp: xp.sign)
op_factory("Floor", UNARY)(lambda *, xp: xp.floor)
op_factory("Ceil", UNARY)(lambda *, xp: xp.ceil)


@op_factory("Add", BINARY)
def add(*, T: DType) -> Kernel:
    if T is DType.string:
        return lambda x, y: np.asarray(x + y, object)
    return operator.add


@op("AddN AccumulateNV2", "inputs: N*T -> sum: T")
def add_n(first: Array, *others: Array) -> Array:
    if not others:
        return first
    require_same_shape(first, *others)
    total = first + others[0]
    for other in others[1:]:
        total += other
    return total


@op_factory("SquaredDifference", BINARY)
def squared_difference(*, T: DType) -> Kernel:
    is_complex = T in COMPLEXES

    def kernel(x: Array, y: Array) -> Array:
        difference = x - y
        difference *= difference.conj() if is_complex else difference
        return difference

    return kernel


@op_factory("Round Rint", UNARY)
def round_to_even(*, xp: Namespace, T: DType) -> Kernel:
    return operator.pos if T in INTEGERS else xp.rint


@op_factory("Reciprocal Inv", UNARY)
def reciprocal(*, T: DType) -> Kernel:
    return functools.partial(operator.truediv, T.numpy.type(1))


@op("Pow", BINARY)
def power(x: Array, y: Array, *, xp: Namespace) -> Array:
    if not y.ndim:
        # Losses square and GELU cubes. The general routine takes many times as long.
        exponent = y.item()
        if exponent == 2:
            return x * x
        if exponent == 3:
            return x * x * x
    return xp.power(x, y)


@op_factory("Div", BINARY)
def div(*, xp: Namespace, T: DType) -> Kernel:
    if T in INTEGERS:
        return _refusing_zero(functools.partial(divide_toward_zero, xp=xp))
    return operator.truediv


@op_factory("TruncateDiv", BINARY)
def truncate_div(*, xp: Namespace, T: DType) -> Kernel:
    if T in INTEGERS:
        # In the two Truncate ops, TensorFlow reports a zero divisor as an internal error.
        return _refusing_zero(functools.partial(divide_toward_zero, xp=xp), InternalError)
    return lambda x, y: xp.trunc(x / y)


@op_factory("FloorDiv", BINARY)
def floor_div(*, xp: Namespace, T: DType) -> Kernel:
    if T in INTEGERS:
        return _refusing_zero(operator.floordiv)
    # Not `//`, which floors the exact quotient: 1 // 0.1 is 9.
    return lambda x, y: xp.floor(x / y)


@op_factory("FloorMod", BINARY)
def floor_mod(*, T: DType) -> Kernel:
    return _refusing_zero(operator.mod) if T in INTEGERS else widened(operator.mod, T)


@op_factory("TruncateMod", BINARY)
def truncate_mod(*, xp: Namespace, T: DType) -> Kernel:
    return _refusing_zero(xp.fmod, InternalError) if T in INTEGERS else xp.fmod


@op_factory("Mod", BINARY)
def mod(*, xp: Namespace, T: DType) -> Kernel:
    return _refusing_zero(xp.fmod) if T in INTEGERS else xp.fmod


@op("DivNoNan", BINARY)
def div_no_nan(x: Array, y: Array, *, xp: Namespace) -> Array:
    return zero_with(y, x / y, xp)


@op("MulNoNan", BINARY)
def mul_no_nan(x: Array, y: Array, *, xp: Namespace) -> Array:
    return zero_with(y, x * y, xp)


@op("Xdivy", BINARY)
def xdivy(x: Array, y: Array, *, xp: Namespace) -> Array:
    return zero_with(x, x / y, xp)


@op("ClipByValue", "t: T, clip_value_min: T, clip_value_max: T -> output: T")
def clip_by_value(x: Array, low: Array, high: Array, *, xp: Namespace) -> Array:
    require_same_shape(x, *[bound for bound in (low, high) if bound.ndim])
    return xp.maximum(xp.minimum(x, high), low)


def divide_toward_zero(x: Array, y: Array, xp: Namespace) -> Array:
    return (x - xp.fmod(x, y)) // y


def zero_with(operand: Array, result: Array, xp: Namespace) -> Array:
    """The result, but zero wherever the operand is, even in place of a NaN."""
    if _has_zero(operand):
        return xp.where(operand == 0, result.dtype.type(0), result)
    return result


def _has_zero(x: Array) -> bool:
    return not (x.all() if x.ndim else x)


def _refusing_zero(divide: Kernel, error: type[StatusError] = InvalidArgumentError) -> Kernel:
    def kernel(x: Array, y: Array) -> Array:
        if _has_zero(y) and x.size:
            raise error("Integer division by zero")
        return divide(x, y)

    return kernel
