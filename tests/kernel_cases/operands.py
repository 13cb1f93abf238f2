"""Operands for the cases of numeric ops."""

import numpy as np
from hypothesis import strategies as st

from tests.kernel_cases.table import COMPLEX, FLOATS, SIGNED, UNSIGNED, arrays, shapes

WIDE_FLOATS = ["float32", "float64"]
INEXACT = FLOATS + COMPLEX
INTEGERS = SIGNED + UNSIGNED
REAL = FLOATS + INTEGERS
NUMBERS = REAL + COMPLEX


def one_of(draw, *choices):
    return draw(st.sampled_from(choices))


def rarely(draw):
    return draw(st.integers(0, 7)) == 7


def flags(draw, names):
    return {name: draw(st.booleans()) for name in names.split()}


def broadcastable(draw, shape):
    """A shape that stretches to the given one, except now and then."""
    if rarely(draw):
        return draw(shapes(max_rank=2))
    tail = shape[draw(st.integers(0, len(shape))) :]
    return tuple(one_of(draw, size, size, 1) for size in tail)


def mostly(draw, shape):
    return draw(shapes(max_rank=2)) if rarely(draw) else shape


def operand(draw, dtype, shape=None, special=True, **limits):
    shape = draw(shapes(max_rank=3)) if shape is None else shape
    return draw(arrays(dtype, shape, special=special and dtype not in COMPLEX, **limits))


def pair(draw, dtypes, other_shape=broadcastable, **options):
    dtype, shape = one_of(draw, *dtypes), draw(shapes(max_rank=3))
    both = draw(st.permutations([shape, other_shape(draw, shape)]))
    return [operand(draw, dtype, shape, **options) for shape in both]


def axis_of(draw, x):
    """An axis of the array, except now and then."""
    rank = x.ndim + 1 if rarely(draw) or not x.ndim else x.ndim
    return np.array(draw(st.integers(-rank, rank - 1)), one_of(draw, "int32", "int64"))
