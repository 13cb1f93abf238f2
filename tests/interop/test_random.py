"""Stateful random ops: TensorFlow's stream with a seed, and its distribution without one."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from simcluster.errors import InvalidArgumentError
from simcluster.wire.dtypes import DType
from tests.interop.oracle import assert_same, assert_same_call, run_stock
from tests.kernel_runner import BareContext, run_kernel

REAL_OPS = ["RandomUniform", "RandomStandardNormal", "TruncatedNormal"]
SHAPES = [(), (3,), (0, 2), (5, 7), (70_001,), (2,)]


def assert_same_stream(op, calls, attrs, exact=True):
    tf.random.set_seed(None)  # Drops the cached kernels, which hold the counters.
    context = BareContext()
    for inputs in calls:
        outputs = run_kernel(op, inputs, attrs, context), run_stock(op, inputs, attrs)
        for ours, stock in zip(*outputs, strict=True):
            assert_same(ours, stock)
            assert not exact or ours.tolist() == stock.tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
@pytest.mark.parametrize("op", REAL_OPS)
@pytest.mark.parametrize(("seed", "seed2"), [(87654321, 0), (-5, -(2**40))])
def test_seeded_reals_follow_the_stock_stream(op, dtype, seed, seed2):
    attrs = {"dtype": DType[dtype], "seed": seed, "seed2": seed2}
    calls = [[np.int32(shape)] for shape in SHAPES]
    assert_same_stream(op, calls, attrs, exact=op == "RandomUniform")


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_seeded_integers_follow_the_stock_stream(dtype):
    ranges = [(-3, 10), (np.iinfo(dtype).min, np.iinfo(dtype).max)]
    calls = [[np.int64(shape), dtype(low), dtype(high)] for shape in SHAPES for low, high in ranges]
    assert_same_stream("RandomUniformInt", calls, {"seed": 0, "seed2": 9})


def test_an_empty_range_is_refused_only_when_sampled():
    bounds = [np.int32(2), np.int32(2)]
    assert_same_stream("RandomUniformInt", [[np.int32([0]), *bounds]], {"seed": 1})
    with pytest.raises(InvalidArgumentError, match="less than maxval"):
        run_kernel("RandomUniformInt", [np.int32([1]), *bounds])


@pytest.mark.parametrize("op", REAL_OPS)
def test_unseeded_samples_have_the_stock_distribution(op):
    inputs, attrs = [np.int32([200_000])], {"dtype": DType.float32}
    [stock], [ours] = run_stock(op, inputs, attrs | {"seed": 3}), run_kernel(op, inputs, attrs)
    levels = np.linspace(0.01, 0.99, 50)
    below = np.searchsorted(np.sort(ours), np.quantile(stock, levels)) / ours.size
    assert abs(below - levels).max() < 0.006


def test_unseeded_samples_advance_and_follow_the_context_seed():
    def two_steps(seed):
        context = BareContext()
        context.random_seed = lambda node: seed
        arguments = "RandomUniform", [np.int32([4])], {"dtype": DType.float32}, context
        return [run_kernel(*arguments)[0].tolist() for _ in range(2)]

    first, second = two_steps(1)
    assert first != second
    assert two_steps(1) == [first, second] != two_steps(2)


def test_seeded_shuffles_follow_the_stock_stream():
    values = [np.arange(10), np.int64(1), np.arange(12).reshape(6, 2), np.ones((3, 0), np.int64)]
    values += [np.arange(3), np.arange(1000)]
    assert_same_stream("RandomShuffle", [[value] for value in values], {"seed": 4, "seed2": 5})


def test_an_unseeded_shuffle_gives_every_order_equally_often():
    context = BareContext()
    orders = [run_kernel("RandomShuffle", [np.arange(3)], {}, context)[0] for _ in range(1200)]
    found, counts = np.unique(orders, axis=0, return_counts=True)
    assert found.tolist() == [list(order) for order in itertools.permutations(range(3))]
    assert abs(counts - 200).max() < 50


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_seeded_classes_follow_the_stock_stream(dtype):
    logits = np.array([[0, 1, -np.inf, 0.5], [2, 2, 2, np.nan]], dtype)
    calls = [[logits, np.int32(5)], [logits, np.int32(0)], [logits[:1], np.int32(999)]] * 2
    assert_same_stream("Multinomial", calls, {"seed": 4, "seed2": 5})


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("UniformCandidateSampler", {}),
        ("LogUniformCandidateSampler", {}),
        (
            "FixedUnigramCandidateSampler",
            {"unigrams": list(range(1, 29)), "distortion": 0.75, "num_reserved_ids": 2},
        ),
    ],
)
def test_seeded_candidates_follow_the_stock_stream(op, attrs, unique):
    sizes = {"num_true": 2, "num_sampled": 25, "range_max": 30}
    calls = [[np.int64([[0, 29], [7, 7]])]] * 3
    assert_same_stream(op, calls, {**attrs, **sizes, "unique": unique, "seed": 4}, exact=False)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_seeded_gamma_follows_the_stock_stream(dtype):
    alpha = np.array([[0.05, 0.7], [1, 3.5]], dtype)
    calls = [[np.int32(shape), alpha] for shape in [(), (0,), (300, 2), (1,)]]
    assert_same_stream("RandomGamma", calls, {"seed": 3}, exact=False)


def test_a_generator_skips_as_stock_does():
    state = np.int64([-300, 5, 77])
    stock, ours = tf.Variable(state), BareContext().variable("", "state")
    ours.assign(state)
    for delta in (1, 0, 2**40, 3):
        inputs = [np.int32(1), np.uint64(delta)]
        assert_same_call("RngReadAndSkip", [ours, *inputs], [stock.handle, *inputs])
