"""Ops on the bits of integers."""

from __future__ import annotations

from simcluster.kernels.numeric import BINARY, UNARY
from simcluster.kernels.registry import Array, Namespace, op

op("BitwiseAnd", BINARY)(lambda x, y: x & y)
op("BitwiseOr", BINARY)(lambda x, y: x | y)
op("BitwiseXor", BINARY)(lambda x, y: x ^ y)
op("Invert", UNARY)(lambda x: ~x)
op("LeftShift", BINARY)(lambda x, y, *, xp: x << _within_width(y, xp))
op("RightShift", BINARY)(lambda x, y, *, xp: x >> _within_width(y, xp))


@op("PopulationCount", "x: T -> y: uint8")
def population_count(x: Array, *, xp: Namespace) -> Array:
    # Of a signed number, numpy would count the bits of the magnitude.
    return xp.bitwise_count(x.view(f"u{x.itemsize}"))


def _within_width(shift: Array, xp: Namespace) -> Array:
    return xp.maximum(xp.minimum(shift, 8 * shift.itemsize - 1), 0)
