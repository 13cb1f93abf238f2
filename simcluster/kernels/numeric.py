"""What the numeric kernels share: families of types, signatures and operand checks."""

from __future__ import annotations

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, Kernel, Namespace
from simcluster.kernels.widening import widening
from simcluster.wire.dtypes import DType

HALVES = frozenset({DType.float16, DType.bfloat16})
FLOATS = HALVES | {DType.float32, DType.float64}
COMPLEXES = frozenset({DType.complex64, DType.complex128})
INTEGERS = frozenset(dtype for dtype in DType if "int" in dtype.name)

UNARY = "x: T -> y: T"
BINARY = "x: T, y: T -> z: T"

BLOCK_SIZE = 32768
"""So many elements fit in a processor's cache several times."""


def widened(kernel: Kernel, dtype: DType) -> Kernel:
    """Like `widening`, at no cost per call where the type is wide already."""
    return widening(kernel) if dtype in HALVES else kernel


def in_blocks(function: Kernel, xp: Namespace) -> Kernel:
    """Apply a formula of many steps to vectors so short that its temporaries stay in the cache."""

    def kernel(x: Array) -> Array:
        flat = x.ravel()
        if x.size <= BLOCK_SIZE or xp is not np:
            return function(flat).reshape(x.shape)
        result = np.empty_like(flat)
        for start in range(0, x.size, BLOCK_SIZE):
            result[start : start + BLOCK_SIZE] = function(flat[start : start + BLOCK_SIZE])
        return result.reshape(x.shape)

    return kernel


def require_same_shape(first: Array, *others: Array) -> None:
    """For the ops that do not broadcast."""
    for other in others:
        if other.shape != first.shape:
            raise InvalidArgumentError(
                f"the inputs must have one shape, not {list(first.shape)} and {list(other.shape)}"
            )
