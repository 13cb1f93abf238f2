"""Random ops whose result is a function of their inputs: a seed, or a key and a counter."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels import distributions
from simcluster.kernels.arguments import check_shape, scalar, vector
from simcluster.kernels.distributions import Bits, Distribution, sample
from simcluster.kernels.philox import philox
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.variable import Variable
from simcluster.kernels.variable_ops import existing
from simcluster.wire.dtypes import DType

_PHILOX, _THREEFRY, _AUTO_SELECT = 1, 2, 3
_SCRAMBLING_KEY = 0x02461E29_3EC8F720
_SEED = "seed: Tseed=int64"
_KEY = "key: uint64, counter: uint64, alg: int32"
_SHAPE_AND_KEY = f"shape: Tshape=int32, {_KEY}"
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


def _check_algorithm(alg: Array) -> None:
    if scalar(alg, "alg") == _THREEFRY:
        raise UnimplementedError("the ThreeFry algorithm is not supported")
    if alg.item() not in (_PHILOX, _AUTO_SELECT):
        raise InvalidArgumentError(f"Unsupported algorithm id: {alg}")


def _bits(*source: Array) -> Bits:
    """The stream of a seed, or of a key, a counter and an algorithm."""
    key, counter, alg = key_counter_and_algorithm(*source) if len(source) == 1 else source
    _check_algorithm(alg)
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


@op("StatelessShuffle", f"value: T, {_KEY} -> output: T")
def stateless_shuffle(x: Array, *source: Array) -> Array:
    return distributions.shuffled(_bits(*source), x)


@op(
    "StatelessRandomGammaV3",
    f"shape: shape_dtype=int32, {_KEY}, alpha: dtype -> output: dtype",
)
@op("StatelessRandomGammaV2", f"shape: T, {_SEED}, alpha: dtype -> output: dtype")
def stateless_gamma(shape: Array, *inputs: Array) -> Array:
    *source, alpha = inputs
    sizes = vector(shape, "shape")
    outer = len(sizes) - alpha.ndim
    check_shape(alpha, "alpha", sizes[max(outer, 0) :])
    return distributions.gamma(_bits(*source), sizes[:outer], alpha)


@op(
    "RngReadAndSkip", "resource: resource, alg: int32, delta: uint64 -> value: int64", stateful=True
)
def read_and_skip(variable: Variable, alg: Array, delta: Array) -> Array:
    """The state of a `tf.random.Generator` is a counter of two words, and a key."""
    state = existing(variable).read()
    _check_algorithm(alg)
    low, high, _ = vector(state.view(np.uint64), "the state", 3)
    counter = (high << 64) + low + scalar(delta, "delta") * distributions.BLOCKS_PER_SAMPLE
    words = np.array([counter % 2**64, (counter >> 64) % 2**64], np.uint64)
    variable.assign(np.concatenate([words.view(np.int64), state[2:]]))
    return state
