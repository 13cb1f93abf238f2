"""Random ops whose result is a function of their inputs: a seed, or a key and a counter."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels import distributions
from simcluster.kernels.arguments import scalar, vector
from simcluster.kernels.distributions import Bits, Distribution, sample
from simcluster.kernels.philox import philox
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.wire.dtypes import DType

_PHILOX, _THREEFRY, _AUTO_SELECT = 1, 2, 3
_SCRAMBLING_KEY = 0x02461E29_3EC8F720
_SEED = "seed: Tseed=int64"
_SHAPE_AND_KEY = "shape: Tshape=int32, key: uint64, counter: uint64, alg: int32"
_RANGE = "minval: dtype, maxval: dtype -> output: dtype"


@op("StatelessRandomGetKeyCounter", f"{_SEED} -> key: uint64, counter: uint64")
def key_and_counter(seed: Array) -> tuple[Array, Array]:
    """One block of a fixed stream scrambles the seed, so that close seeds are unrelated."""
    low, high = vector(seed, "seed", 2)
    block = philox(_SCRAMBLING_KEY, (high << 64) + low % 2**64, np.zeros(1, np.uint64))
    key, counter = block.view(np.uint64)[0]
    return np.array([key]), np.array([0, counter], np.uint64)


@op("StatelessRandomGetAlg", "-> alg: int32", stateful=True)
def algorithm() -> Array:
    return np.int32(_PHILOX)


@op("StatelessRandomGetKeyCounterAlg", f"{_SEED} -> key: uint64, counter: uint64, alg: int32")
def key_counter_and_algorithm(seed: Array) -> tuple[Array, Array, Array]:
    return *key_and_counter(seed), algorithm()


def _bits(*source: Array) -> Bits:
    """The stream of a seed, or of a key, a counter and an algorithm."""
    key, counter, alg = key_counter_and_algorithm(*source) if len(source) == 1 else source
    if scalar(alg, "alg") == _THREEFRY:
        raise UnimplementedError("the ThreeFry algorithm is not supported")
    if alg.item() not in (_PHILOX, _AUTO_SELECT):
        raise InvalidArgumentError(f"Unsupported algorithm id: {alg}")
    low, high = vector(counter[:2], "counter", 2)
    return functools.partial(philox, vector(key, "key", 1)[0], (high << 64) + low)


def _draw(distribution: Distribution, dtype: Any, shape: Array, *source: Array) -> Array:
    return sample(distribution, _bits(*source), vector(shape, "shape"), dtype)


def _define(name: str, distribution: Distribution, default_dtype: str) -> None:
    @op(name, f"shape: T=int32, {_SEED} -> output: dtype={default_dtype}")
    @op(f"{name}V2", f"{_SHAPE_AND_KEY} -> output: dtype={default_dtype}")
    def kernel(*inputs: Array, xp: Namespace, dtype: DType) -> Array:
        return xp.asarray(_draw(distribution, dtype.numpy, *inputs))


_define("StatelessRandomUniform", distributions.uniform, "float32")
_define("StatelessRandomNormal", distributions.normal, "float32")
_define("StatelessTruncatedNormal", distributions.truncated_normal, "float32")
_define("StatelessRandomUniformFullInt", distributions.full_range, "uint64")


@op("StatelessRandomUniformInt", f"shape: T, {_SEED}, {_RANGE}")
@op("StatelessRandomUniformIntV2", f"{_SHAPE_AND_KEY}, {_RANGE}")
def stateless_uniform_int(*inputs: Array, xp: Namespace) -> Array:
    *shape_and_source, minval, maxval = inputs
    distribution = distributions.integers(minval, maxval)
    return xp.asarray(_draw(distribution, minval.dtype, *shape_and_source))


@op("StatelessMultinomial", f"logits: T, num_samples: int32, {_SEED} -> output: output_dtype=int64")
def stateless_multinomial(
    logits: Array, num_samples: Array, seed: Array, *, output_dtype: DType
) -> Array:
    count = scalar(num_samples, "num_samples")
    return distributions.categorical(_bits(seed), logits, count, output_dtype.numpy)
