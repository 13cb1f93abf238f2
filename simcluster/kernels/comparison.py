"""Ops that make, combine or choose by truth values."""

from __future__ import annotations

import operator

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.numeric import require_same_shape
from simcluster.kernels.registry import Array, Kernel, Namespace, op, op_factory

_COMPARISON = "x: T, y: T -> z: bool"
_PREDICATE = "x: T -> y: bool"
_CONNECTIVE = "x: bool, y: bool -> z: bool"
_SELECTION = "condition: bool, t: T, e: T -> output: T"

op("Less", _COMPARISON)(lambda x, y: x < y)
op("LessEqual", _COMPARISON)(lambda x, y: x <= y)
op("Greater", _COMPARISON)(lambda x, y: x > y)
op("GreaterEqual", _COMPARISON)(lambda x, y: x >= y)
op("LogicalAnd", _CONNECTIVE)(lambda x, y: x & y)
op("LogicalOr", _CONNECTIVE)(lambda x, y: x | y)
op("LogicalNot", "x: bool -> y: bool")(lambda x: ~x)
op_factory("IsNan", _PREDICATE)(lambda *, xp: xp.isnan)
op_factory("IsInf", _PREDICATE)(lambda *, xp: xp.isinf)
op_factory("IsFinite", _PREDICATE)(lambda *, xp: xp.isfinite)


@op_factory("Equal", _COMPARISON)
def equal(*, xp: Namespace, incompatible_shape_error: bool = True) -> Kernel:
    return operator.eq if incompatible_shape_error else _of_any_shapes(operator.eq, False, xp)


@op_factory("NotEqual", _COMPARISON)
def not_equal(*, xp: Namespace, incompatible_shape_error: bool = True) -> Kernel:
    return operator.ne if incompatible_shape_error else _of_any_shapes(operator.ne, True, xp)


@op("ApproximateEqual", _COMPARISON)
def approximate_equal(x: Array, y: Array, *, tolerance: float = 1e-5) -> Array:
    require_same_shape(x, y)
    return abs(x - y) <= tolerance


@op("Select", _SELECTION)
def select(condition: Array, then: Array, otherwise: Array, *, xp: Namespace) -> Array:
    require_same_shape(then, otherwise)
    if not condition.ndim:
        return then if condition else otherwise
    if condition.shape == then.shape[:1]:
        condition = condition.reshape(condition.shape + (1,) * (then.ndim - 1))
    else:
        require_same_shape(condition, then)
    return xp.where(condition, then, otherwise)


op_factory("SelectV2", _SELECTION)(lambda *, xp: xp.where)


@op("CheckNumerics CheckNumericsV2", "tensor: T -> output: T", stateful=True)
def check_numerics(x: Array, *, xp: Namespace, message: str) -> Array:
    if xp.isfinite(x).all():
        return x
    found = [name for name, test in (("Inf", xp.isinf), ("NaN", xp.isnan)) if test(x).any()]
    raise InvalidArgumentError(f"{message} : Tensor had {' and '.join(found)} values")


def _of_any_shapes(compare: Kernel, if_incompatible: bool, xp: Namespace) -> Kernel:
    def kernel(x: Array, y: Array) -> Array:
        try:
            return compare(x, y)
        except ValueError:
            return xp.asarray(if_incompatible)

    return kernel
