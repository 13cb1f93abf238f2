"""How cases are declared, and strategies that many of them share."""

from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

CASES = {}

FLOATS = ["float32", "float64", "float16", ml_dtypes.bfloat16]
SIGNED = ["int32", "int64", "int16", "int8"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
COMPLEX = ["complex64", "complex128"]
INDICES = ["int32", "int64"]


@dataclass
class Call:
    """One input per argument of the op, a list where it takes a list.

    Attributes that follow from the inputs, such as T and N, are left out.
    """

    inputs: list
    attrs: dict = field(default_factory=dict)
    slack: float = 1.0
    """Multiplies the tolerance, for sums and other results that depend on the order of rounding."""


def case(names):
    """Declare `function(draw, op) -> Call` as the source of inputs for the named ops."""

    def declare(function):
        for name in names.split():
            assert name not in CASES, f"{name} has two cases"
            CASES[name] = st.composite(function)(name)
        return function

    return declare


def shapes(min_rank=0, max_rank=4, min_size=0, max_size=4):
    sizes = st.sampled_from(sorted(range(min_size, max_size + 1), key=lambda size: size == 0))
    return st.lists(sizes, min_size=min_rank, max_size=max_rank).map(tuple)


@st.composite
def arrays(draw, dtype, shape, low=-4, high=4, special=False):
    """Values in [low, high], with ties. `special` mixes in zeros, NaN, infinities and extremes."""
    dtype = np.dtype(dtype)
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    if dtype.kind == "O":
        words = np.array([b"", b"a", b"ab", b"Bc d", b"\xc3\xa9\x00"], object)
        return np.array(rng.choice(words, shape), object)
    if dtype.kind == "b":
        return np.array(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = np.array(rng.integers(max(low, limits.min), high + 1, shape), dtype)
        extremes = [0, limits.min, limits.max]
    else:
        values = np.array(rng.uniform(low, high, shape))
        values = np.where(rng.random(shape) < 0.2, np.clip(np.round(values), low, high), values)
        if dtype.kind == "c":
            values = values + 1j * rng.uniform(low, high, shape)
        values = np.array(values).astype(dtype)
        extremes = [0.0, -0.0] if dtype.kind == "c" else [0.0, -0.0, np.nan, np.inf, -np.inf]
    if special and draw(st.booleans()):
        chosen = rng.choice(np.array(extremes, dtype), shape)
        values = np.where(rng.random(shape) < 0.3, chosen, values)
    return values
