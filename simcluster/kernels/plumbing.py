"""Ops that compute nothing: they bring values into a graph or pass them on."""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, Kernel, op, op_factory
from simcluster.wire.dtypes import DType, Shape


@op("NoOp", "->")
@op("ControlTrigger", "->", stateful=True)
def no_op() -> None:
    pass


@op_factory("Const HostConst", "-> output: dtype")
def const(*, value: Array, dtype: DType) -> Kernel:
    if not isinstance(value, np.ndarray | np.generic) or value.dtype != dtype.numpy:
        raise InvalidArgumentError(f"the value is not a tensor of type {dtype.name}")
    return lambda: value


@op("Placeholder", "-> output: dtype", stateful=True)
def placeholder(*, node: str, dtype: DType, shape: Shape = Shape()) -> NoReturn:
    raise InvalidArgumentError(
        f"You must feed a value for placeholder tensor '{node}' "
        f"with dtype {dtype.name} and shape {shape}"
    )


@op("PlaceholderWithDefault", "input: dtype -> output: dtype")
@op("RefIdentity", "input: &T -> output: &T")
@op("LoopCond", "input: bool -> output: bool", stateful=True)
@op("Identity StopGradient PreventGradient Snapshot", "input: T -> output: T")
def identity(x: Array) -> Array:
    """Programs know this kernel and do not call it."""
    return x


@op("IdentityN", "input: *T -> output: *T")
def identity_n(*values: Array) -> tuple[Array, ...]:
    return values


@op("EnsureShape", "input: T -> output: T")
def ensure_shape(x: Array, *, shape: Shape) -> Array:
    if not shape.admits(x.shape):
        raise InvalidArgumentError(f"shape {list(x.shape)} is not compatible with {shape}")
    return x
