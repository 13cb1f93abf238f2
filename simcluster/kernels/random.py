"""Random ops that keep their place in a stream from one step to the next."""

from __future__ import annotations

import functools
import itertools
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from simcluster.kernels import distributions
from simcluster.kernels.arguments import scalar, vector
from simcluster.kernels.context import KernelContext
from simcluster.kernels.distributions import BLOCKS_PER_SAMPLE, Bits, Distribution, sample
from simcluster.kernels.philox import philox
from simcluster.kernels.registry import Array, Kernel, Namespace, op, op_factory
from simcluster.wire.dtypes import DType

Stream = Callable[[int], Bits]
"""Reserves a number of blocks, which no later call will see."""


def node_stream(context: KernelContext, node: str, seed: int, seed2: int) -> Stream:
    return context.node_state(node, lambda: new_stream(context, node, seed, seed2))


def new_stream(context: KernelContext, node: str, seed: int, seed2: int) -> Stream:
    """TensorFlow's own stream if the node has a seed. Otherwise any will do, so a quicker one."""
    if seed or seed2:
        return _philox_stream(seed, seed2)
    return _quick_stream(context.random_seed(node))


def words_of(stream: Stream) -> Iterator[int]:
    """The stream's 32-bit words, one by one."""
    offsets = np.arange(64, dtype=np.uint64)
    while True:
        yield from stream(len(offsets))(offsets).ravel().tolist()


def words_in(bits: Bits) -> Iterator[int]:
    """The words from the start of a reserved stretch onwards."""
    for start in itertools.count(0, 64):
        yield from bits(np.arange(start, start + 64, dtype=np.uint64)).ravel().tolist()


def _philox_stream(seed: int, seed2: int) -> Stream:
    counter = seed2 << 64
    lock = threading.Lock()

    def reserve(blocks: int) -> Bits:
        nonlocal counter
        with lock:
            counter += blocks
            return functools.partial(philox, seed, counter - blocks)

    return reserve


def _quick_stream(seed: int) -> Stream:
    generator = np.random.SFC64(seed % 2**64)

    def bits(offsets: Array) -> Array:
        return generator.random_raw((len(offsets), 2)).view(np.uint32)

    return lambda blocks: bits


def _draw(stream: Stream, distribution: Distribution, shape: Array, dtype: Any) -> Array:
    sizes = vector(shape, "shape")
    return sample(distribution, stream(math.prod(sizes) * BLOCKS_PER_SAMPLE), sizes, dtype)


def _define_real(name: str, distribution: Distribution) -> None:
    @op_factory(name, "shape: T -> output: dtype", stateful=True)
    def bind(
        *,
        xp: Namespace,
        context: KernelContext,
        node: str,
        dtype: DType,
        seed: int = 0,
        seed2: int = 0,
    ) -> Kernel:
        stream, numpy_dtype = node_stream(context, node, seed, seed2), dtype.numpy
        return lambda shape: xp.asarray(_draw(stream, distribution, shape, numpy_dtype))


_define_real("RandomUniform", distributions.uniform)
_define_real("RandomStandardNormal", distributions.normal)
_define_real("TruncatedNormal", distributions.truncated_normal)


@op_factory(
    "RandomUniformInt", "shape: T, minval: Tout, maxval: Tout -> output: Tout", stateful=True
)
def random_uniform_int(
    *, xp: Namespace, context: KernelContext, node: str, seed: int = 0, seed2: int = 0
) -> Kernel:
    stream = node_stream(context, node, seed, seed2)
    return lambda shape, minval, maxval: xp.asarray(
        _draw(stream, distributions.integers(minval, maxval), shape, minval.dtype)
    )


@op("Multinomial", "logits: T, num_samples: int32 -> output: output_dtype=int64", stateful=True)
def multinomial(
    logits: Array,
    num_samples: Array,
    *,
    context: KernelContext,
    node: str,
    output_dtype: DType,
    seed: int = 0,
    seed2: int = 0,
) -> Array:
    count = scalar(num_samples, "num_samples")
    words = 2 * 4 * math.ceil(max(count, 0) / 4)  # Two for a sample, in fours.
    bits = node_stream(context, node, seed, seed2)(len(logits) * words * BLOCKS_PER_SAMPLE)
    return distributions.categorical(bits, logits, count, output_dtype.numpy)


@op("RandomShuffle", "value: T -> output: T", stateful=True)
def random_shuffle(
    x: Array, *, context: KernelContext, node: str, seed: int = 0, seed2: int = 0
) -> Array:
    if x.size <= 1 or len(x) <= 1:
        return x
    length = len(x)
    bits = node_stream(context, node, seed, seed2)(math.ceil((length - 1) / 4))
    if not (seed or seed2):
        return x[sample(distributions.full_range, bits, [length], np.dtype(np.uint64)).argsort()]
    return distributions.shuffled(bits, x)


@op("RandomGamma", "shape: S, alpha: T -> output: T", stateful=True)
def random_gamma(
    shape: Array, alpha: Array, *, context: KernelContext, node: str, seed: int = 0, seed2: int = 0
) -> Array:
    sizes = vector(shape, "shape")
    bits = node_stream(context, node, seed, seed2)(
        math.prod(sizes) * alpha.size * BLOCKS_PER_SAMPLE
    )
    return distributions.gamma(bits, sizes, alpha)
