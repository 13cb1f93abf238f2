"""Draw the negative classes of sampled losses, in the order in which TensorFlow draws them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels.arguments import check_shape, vector
from simcluster.kernels.context import KernelContext
from simcluster.kernels.random import node_stream, words_in
from simcluster.kernels.registry import Array, Kernel, op, op_factory

_SAMPLER = (
    "true_classes: int64"
    " -> sampled_candidates: int64, true_expected_count: float32, sampled_expected_count: float32"
)
_BLOCKS_PER_CANDIDATE = 512
Words = Iterator[int]


class _Classes(NamedTuple):
    draw: Callable[[Words], int]
    probability: Callable[[Array], Array]


def _below(limit: int, words: Words, width: int) -> int:
    """Uniform, from `width` words at a time. The values that would bias it are drawn again."""
    while True:
        value = sum(next(words) << 32 * place for place in range(width))
        if value >= 2 ** (32 * width) % limit:
            return value % limit


def _uniform(size: int, weights: Array) -> _Classes:
    return _Classes(lambda words: _below(size, words, 2), lambda x: np.full(x.shape, 1 / size))


def _log_uniform(size: int, weights: Array) -> _Classes:
    scale = math.log1p(size)

    def draw(words: Words) -> int:
        fraction = (next(words) % 2**20 << 32 | next(words)) / 2**52
        return (int(math.exp(fraction * scale)) - 1) % size

    return _Classes(draw, lambda x: np.log((x + 2.0) / (x + 1.0)) / scale)


def _weighted(size: int, weights: Array) -> _Classes:
    """The alias method: each slot keeps a share for its class and gives the rest to another."""
    check_shape(weights, "unigrams with the reserved ids", (size,))
    total = weights.sum(dtype=np.float64)
    shares, others = (weights * size / total).tolist(), list(range(size))
    small = [slot for slot, share in enumerate(shares) if share < 1]
    large = [slot for slot, share in enumerate(shares) if share >= 1]
    while small and large:
        slot, other = small.pop(), large.pop()
        others[slot] = other
        shares[other] -= 1 - shares[slot]
        (small if shares[other] < 1 else large).append(other)

    def draw(words: Words) -> int:
        fraction, slot = next(words) % 2**23 / 2**23, _below(size, words, 1)
        return slot if fraction < shares[slot] else others[slot]

    return _Classes(draw, lambda x: weights[x] / total)


def _define(name: str, make_classes: Callable[[int, Array], _Classes]) -> None:
    @op_factory(name, _SAMPLER, stateful=True)
    def bind(
        *,
        context: KernelContext,
        node: str,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        unigrams: Sequence[float] = (),
        distortion: float = 1.0,
        num_reserved_ids: int = 0,
        num_shards: int = 1,
        vocab_file: str = "",
        seed: int = 0,
        seed2: int = 0,
    ) -> Kernel:
        if vocab_file or num_shards != 1:
            raise UnimplementedError("vocab_file and num_shards are not supported")
        weights = np.pad(np.array(unigrams, np.float32) ** distortion, (num_reserved_ids, 0))
        available = np.count_nonzero(weights) if weights.size else range_max
        if available < (num_sampled if unique else 1):
            raise InvalidArgumentError(f"cannot draw {num_sampled} of {available} classes")
        classes, stream = make_classes(range_max, weights), node_stream(context, node, seed, seed2)

        def kernel(true_classes: Array) -> tuple[Array, Array, Array]:
            check_shape(true_classes, "true_classes", (len(true_classes), num_true))
            if ((true_classes < 0) | (true_classes >= range_max)).any():
                raise InvalidArgumentError(f"true_classes must be in the range [0, {range_max})")
            words = words_in(stream(num_sampled * _BLOCKS_PER_CANDIDATE))
            # Keyed by class if repeats are dropped, and otherwise by try.
            drawn: dict[int, int] = {}
            tries = 0
            while len(drawn) < num_sampled:
                candidate = classes.draw(words)
                drawn[candidate if unique else tries] = candidate
                tries += 1

            def expected(x: Array) -> Array:
                p = classes.probability(x).astype(np.float32)
                return p * tries if tries == num_sampled else -np.expm1(tries * np.log1p(-p))

            sampled = np.array(list(drawn.values()), np.int64)
            return sampled, expected(true_classes), expected(sampled)

        return kernel


_define("UniformCandidateSampler", _uniform)
_define("LogUniformCandidateSampler", _log_uniform)
_define("FixedUnigramCandidateSampler", _weighted)


@op(
    "ComputeAccidentalHits",
    "true_classes: int64, sampled: int64 -> indices: int32, ids: int64, weights: float32",
)
def accidental_hits(
    true_classes: Array, sampled: Array, *, num_true: int
) -> tuple[Array, Array, Array]:
    check_shape(true_classes, "true_classes", (len(true_classes), num_true))
    places = {candidate: place for place, candidate in enumerate(vector(sampled, "sampled"))}
    is_hit = np.isin(true_classes, sampled)
    ids = np.array([places[hit] for hit in true_classes[is_hit].tolist()], np.int64)
    lowest = np.full(len(ids), np.finfo(np.float32).min, np.float32)
    return is_hit.nonzero()[0].astype(np.int32), ids, lowest
