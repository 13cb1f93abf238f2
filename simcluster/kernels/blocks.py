"""Cutting work on large arrays into the pieces that a CPU is quickest at."""

from __future__ import annotations

import functools

import numpy as np

from simcluster.kernels.registry import Array, Namespace

_CACHED_BYTES = 1 << 19
_DEVICE_BYTES = 1 << 28
_WORTH_A_VIEW = 10_000
_SMALL_PRODUCT = 100**3


def batch_parts(xp: Namespace, batch: int, bytes_per_item: int, least: int = 1) -> list[slice]:
    """Cut a batch so that what is computed from each part stays in a CPU's cache."""
    budget = _CACHED_BYTES if xp is np else _DEVICE_BYTES
    step = max(budget // max(bytes_per_item, 1), least)
    return [slice(start, min(start + step, batch)) for start in range(0, batch, step)]


def copy_into(xp: Namespace, target: Array, source: Array) -> None:
    """`target[...] = source` for one shape and type, but quick where the last axis is short."""
    if (
        target.size >= _WORTH_A_VIEW
        and xp is np
        and target.strides[-1] == source.strides[-1] == target.itemsize
    ):
        run = f"V{target.shape[-1] * target.itemsize}"  # The whole axis as one element.
        target.view(run)[...] = source.view(run)
    else:
        target[...] = source


def packed(xp: Namespace, x: Array) -> Array:
    """A large `x` in one piece. A ufunc takes longer to step through short rows than this copy."""
    if x.size < _WORTH_A_VIEW:
        return x
    result = xp.empty(x.shape, x.dtype)
    copy_into(xp, result, x)
    return result


def strided(xp: Namespace, x: Array, shape: tuple[int, ...], strides: tuple[int, ...]) -> Array:
    """`as_strided`, which takes longer to call than a tiny convolution takes to multiply."""
    if xp is np and x.flags.c_contiguous and x.dtype.kind == "f":
        return np.ndarray(shape, x.dtype, x, 0, strides)
    return xp.lib.stride_tricks.as_strided(x, shape, strides)


def is_small_product(xp: Namespace, rows: int, depth: int, columns: int) -> bool:
    """Whether BLAS multiplies such matrices where they lie, which beats packing larger ones."""
    return rows * depth * columns <= _SMALL_PRODUCT and xp is np and _has_small_kernels()


@functools.cache
def _has_small_kernels() -> bool:
    """OpenBLAS has them among its AVX-512 kernels."""
    import threadpoolctl

    in_use = {library.get("architecture") for library in threadpoolctl.threadpool_info()}
    return not in_use.isdisjoint({"SkylakeX", "Cooperlake", "SapphireRapids"})
