"""Evenly spaced numbers."""

from __future__ import annotations

import math

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.numeric import INTEGERS
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.wire.dtypes import DType


@op("Range", "start: Tidx=int32, limit: Tidx, delta: Tidx -> output: Tidx")
def range_(start: Array, limit: Array, delta: Array, *, xp: Namespace, Tidx: DType) -> Array:
    if max(start.ndim, limit.ndim, delta.ndim) > 1:
        raise InvalidArgumentError("start, limit and delta must be scalars")
    first, end, step = start.item(), limit.item(), delta.item()
    if step == 0 or (first > end if step > 0 else first < end):
        raise InvalidArgumentError(f"steps of {step} do not lead from {first} to {end}")
    if Tidx in INTEGERS:
        return xp.arange(first, end, step, start.dtype)
    # The length depends on rounding, so it is worked out in the type of the inputs.
    length = math.ceil(abs((limit - start) / delta).item())
    return xp.arange(length).astype(start.dtype) * delta + start


@op("LinSpace", "start: T, stop: T, num: Tidx=int32 -> output: T")
def lin_space(start: Array, stop: Array, num: Array, *, xp: Namespace) -> Array:
    count = scalar(num, "num")
    if count <= 0:
        raise InvalidArgumentError(f"num must be positive, not {count}")
    return xp.linspace(scalar(start, "start"), scalar(stop, "stop"), count, dtype=start.dtype)
