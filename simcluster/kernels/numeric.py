"""What the numeric kernels share: families of types, signatures and operand checks."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, Kernel
from simcluster.kernels.widening import widening
from simcluster.wire.dtypes import DType

HALVES = frozenset({DType.float16, DType.bfloat16})
FLOATS = HALVES | {DType.float32, DType.float64}
COMPLEXES = frozenset({DType.complex64, DType.complex128})
INTEGERS = frozenset(dtype for dtype in DType if "int" in dtype.name)

UNARY = "x: T -> y: T"
BINARY = "x: T, y: T -> z: T"


def widened(kernel: Kernel, dtype: DType) -> Kernel:
    """Like `widening`, at no cost per call where the type is wide already."""
    return widening(kernel) if dtype in HALVES else kernel


def require_same_shape(first: Array, *others: Array) -> None:
    """For the ops that do not broadcast."""
    for other in others:
        if other.shape != first.shape:
            raise InvalidArgumentError(
                f"the inputs must have one shape, not {list(first.shape)} and {list(other.shape)}"
            )


def scalar_of(value: Array, name: str) -> Array:
    """The Python number in an input that must have rank 0."""
    if value.ndim:
        raise InvalidArgumentError(f"{name} must be a scalar, not of shape {list(value.shape)}")
    return value.item()


def checked_axis(axis: int, rank: int) -> int:
    """The axis counted from the front."""
    if not -rank <= axis < rank:
        raise InvalidArgumentError(f"axis {axis} is out of range for an input of rank {rank}")
    return axis % rank
