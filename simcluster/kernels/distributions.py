"""Turn random bits into samples, the way TensorFlow does, so that equal bits give equal samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.registry import Array

Bits = Callable[[Array], Array]
"""Maps uint64 offsets in a stream to the blocks there: rows of four uint32."""
Distribution = Callable[[Bits, Array, Any], Array]
"""Maps a stream, the numbers of some groups and a dtype to a row of samples for each group.

A group is as many samples as fit in a block: two of a 64-bit type, four of any other.
"""

BLOCKS_PER_SAMPLE = 256
"""How far a stateful op moves along its stream, whatever it has used."""
_CHUNK_GROUPS = 16384  # The intermediate arrays stay in the processor's cache.
_TRUNCATION = 2
_MIN_RADIAL = 1e-7


def sample(distribution: Distribution, bits: Bits, shape: Sequence[int], dtype: Any) -> Array:
    result = np.empty(shape, dtype)
    flat = result.reshape(-1)
    group_size = _group_size(dtype)
    for start in range(0, flat.size, _CHUNK_GROUPS * group_size):
        chunk = flat[start : start + _CHUNK_GROUPS * group_size]
        first = start // group_size
        groups = np.arange(first, first + math.ceil(chunk.size / group_size), dtype=np.uint64)
        chunk[:] = distribution(bits, groups, dtype).reshape(-1)[: chunk.size]
    return result


def uniform(bits: Bits, groups: Array, dtype: Any) -> Array:
    """In [0, 1), from as many low bits as the type has in its mantissa."""
    words = bits(groups)
    if dtype.itemsize == 8:
        high, low = words[:, ::2] & (2**20 - 1), words[:, 1::2]
        return (high * 2.0**32 + low) * 2.0**-52
    precision = 23 if dtype.itemsize == 4 else 10 if dtype == np.float16 else 7
    words &= 2**precision - 1
    values = words.view(np.int32).astype(np.float32)
    values *= 2.0**-precision
    return values


def normal(bits: Bits, groups: Array, dtype: Any) -> Array:
    """The Box-Muller transform, in single precision for the narrower types too."""
    values = uniform(bits, groups, np.dtype(np.float64 if dtype.itemsize == 8 else np.float32))
    pairs = values.reshape(-1, 2)
    radius = np.sqrt(-2 * np.log(np.maximum(pairs[:, 0], _MIN_RADIAL)))
    angle = (pairs[:, 1] * np.float64(math.tau)).astype(values.dtype)
    np.multiply(np.sin(angle), radius, out=pairs[:, 0])
    np.multiply(np.cos(angle), radius, out=pairs[:, 1])
    return values


def truncated_normal(bits: Bits, groups: Array, dtype: Any) -> Array:
    """Each group takes the first samples in range from a stretch of the stream of its own."""
    size = _group_size(dtype)
    starts = groups * (size * BLOCKS_PER_SAMPLE // 4)
    values = normal(bits, starts, dtype)
    # Reading a row of flags as one integer is much quicker than `any` along a short axis.
    pending = (abs(values) >= _TRUNCATION).view(f"u{size}").nonzero()[0]
    candidates = values[pending]
    while pending.size:
        more = normal(bits, starts[pending] + candidates.shape[1] // size, dtype)
        candidates = np.concatenate([candidates, more], 1)
        in_range = abs(candidates) < _TRUNCATION
        found = in_range.cumsum(1, np.int16)
        done = found[:, -1] >= size
        chosen = in_range & (found <= size) & done[:, None]
        values[pending[done]] = candidates[chosen].reshape(-1, size)
        pending, candidates = pending[~done], candidates[~done]
    return values


def full_range(bits: Bits, groups: Array, dtype: Any) -> Array:
    return bits(groups).view(dtype)


def integers(minval: Array, maxval: Array) -> Distribution:
    """In [minval, maxval). The range may be empty as long as no sample is drawn."""
    low, high = scalar(minval, "minval"), scalar(maxval, "maxval")

    def distribution(bits: Bits, groups: Array, dtype: Any) -> Array:
        if low >= high:
            raise InvalidArgumentError(f"minval {low} must be less than maxval {high}")
        return (bits(groups).view(f"u{dtype.itemsize}") % (high - low)).view(dtype) + low

    return distribution


def categorical(bits: Bits, logits: Array, count: int, dtype: Any) -> Array:
    """Draw `count` classes for each row of logits. Those that are not finite are never drawn."""
    if logits.ndim != 2 or logits.shape[1] == 0:
        raise InvalidArgumentError(f"logits must be a matrix with columns, not {logits.shape}")
    logits = logits.astype(np.float64)
    finite = np.isfinite(logits)
    shifted = logits - logits.max(1, keepdims=True, initial=-np.inf, where=finite)
    totals = np.where(finite, np.exp(shifted), 0).cumsum(1)
    targets = sample(uniform, bits, (len(logits), count), totals.dtype) * totals[:, -1:]
    classes = np.empty(targets.shape, dtype)
    for row, running_total in enumerate(totals):
        classes[row] = running_total.searchsorted(targets[row], "right")
    return classes


def shuffled(bits: Bits, x: Array) -> Array:
    if x.size <= 1:
        return x
    words = sample(full_range, bits, [len(x) - 1], np.dtype(np.uint32))
    order = list(range(len(x)))
    for i, word in enumerate(words.tolist()):
        other = i + word % (len(x) - i)
        order[i], order[other] = order[other], order[i]
    return x.take(order, 0)


def gamma(bits: Bits, shape: Sequence[int], alpha: Array) -> Array:
    """Marsaglia and Tsang's method. Each sample reads a stretch of the stream of its own."""
    count = math.prod(shape)
    alphas = alpha.astype(np.float64).ravel().repeat(count)
    normals, uniforms = _pairwise(bits, len(alphas))
    result = np.full(len(alphas), np.nan)
    is_exponential = abs(alphas - 1) < np.finfo(np.float64).eps
    result[is_exponential] = -np.log1p(-uniforms(is_exponential.nonzero()[0]))
    pending = ((alphas > -2 / 3) & np.isfinite(alphas) & ~is_exponential).nonzero()[0]
    while pending.size:
        scale = alphas[pending] + np.where(alphas[pending] < 1, 2 / 3, -1 / 3)
        x = normals(pending)
        cube = (1 + x / (3 * np.sqrt(scale))) ** 3
        u = np.full(len(pending), np.inf)
        u[cube > 0] = uniforms(pending[cube > 0])
        done = np.log(u) < x * x / 2 + scale * (1 - cube + np.log(cube))
        result[pending[done]] = (scale * cube)[done]
        pending = pending[~done]
    small = ((alphas < 1) & ~is_exponential).nonzero()[0]
    result[small] *= uniforms(small) ** (1 / alphas[small])
    return result.reshape(alpha.size, count).T.reshape((*shape, *alpha.shape)).astype(alpha.dtype)


def _pairwise(bits: Bits, count: int) -> list[Callable[[Array], Array]]:
    """Sources of normal and uniform float64 values for the numbered samples.

    The two take blocks from the sample's stretch as they need them, and use each back to front.
    """
    offsets = np.arange(count, dtype=np.uint64) * BLOCKS_PER_SAMPLE

    def source(distribution: Distribution) -> Callable[[Array], Array]:
        pairs, left = np.empty((count, 2)), np.zeros(count, int)

        def take(samples: Array) -> Array:
            empty = samples[left[samples] == 0]
            pairs[empty], left[empty] = distribution(bits, offsets[empty], pairs.dtype), 2
            offsets[empty] += 1
            left[samples] -= 1
            return pairs[samples, left[samples]]

        return take

    return [source(normal), source(uniform)]


def _group_size(dtype: Any) -> int:
    return 2 if dtype.itemsize == 8 else 4
