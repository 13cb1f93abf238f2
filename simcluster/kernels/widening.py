"""Compute on 16-bit floats in float32, which is faster and rounds only once."""

from __future__ import annotations

import functools
from typing import Any

from simcluster.kernels.registry import Array, Kernel

_NARROW = "eE"  # The type characters of float16 and bfloat16.


def widen(x: Array) -> Array:
    return x.astype("float32") if x.dtype.char in _NARROW else x


def widening(kernel: Kernel) -> Kernel:
    """For a kernel whose outputs all have the type of its first input."""

    @functools.wraps(kernel)
    def run(*inputs: Array, **settings: Any) -> Any:
        dtype = inputs[0].dtype
        if dtype.char not in _NARROW:
            return kernel(*inputs, **settings)
        result = kernel(*map(widen, inputs), **settings)
        if isinstance(result, tuple):
            return tuple(output.astype(dtype) for output in result)
        return result.astype(dtype)

    return run
