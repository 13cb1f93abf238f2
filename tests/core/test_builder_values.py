"""The builder's functions against numpy's: values, types and inferred shapes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as hnp

import simcluster
from simcluster import graph as sg
from simcluster.wire.dtypes import Shape

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(0.5, 2, (3, 4)).astype("float32")
Y = RANDOM.normal(size=(3, 4)).astype("float32")

SIZED_BY_THE_STEP = ["x.reshape((m.shape(x)[0], 2, 2))", "x[: m.argmax(y[:, 0]) + 1]"]
# Each is evaluated twice: with `m` as numpy on arrays, and as the builder on placeholders.
EXPRESSIONS = [
    *(f"x {operator} y" for operator in ["+", "-", "*", "/", "//", "%", "<", "<=", ">", ">="]),
    *(f"2 {operator} x" for operator in ["+", "-", "*", "/", "//", "%", "**", "<", ">="]),
    *(f"Y[0] {operator} x" for operator in ["+", "-", "/", "<"]),
    *(f"m.{name}(x)" for name in ["sqrt", "log", "log1p", "zeros_like", "ones_like"]),
    *(f"m.{name}(y)" for name in ["exp", "sin", "cos", "tanh", "sign", "floor", "ceil", "square"]),
    *(f"m.{name}(x, y)" for name in ["maximum", "minimum", "power", "equal", "not_equal"]),
    *(
        f"m.{name}(y{arguments})"
        for name in ["sum", "mean", "max", "min", "prod"]
        for arguments in ["", ", 0", ", -1, keepdims=True", ", (0, 1)", ", ()"]
    ),
    "-x + abs(y) * +y",
    "x * np.float32(2)",
    "(x > 1) & ~(y > 0) | (y > 1)",
    "m.isnan(m.where(y > 0, np.nan, x)) & m.isfinite(x)",
    "m.any(y > 0, 1) | m.all(y > 0)",
    "(y > 0).sum() + 1",
    "(y > 0).mean()",
    "y.max(1) - y.min()",
    "(x * 4).astype('int32') / 3",
    "(x * 4).astype('int64') // -3",
    "(x * 4).astype('int32') * 3 % 5",
    "x.T @ y",
    "Y.T @ x",
    "x @ y[0]",
    "x[:, 0] @ y",
    "x[0] @ y[1]",
    "m.stack([x, y]) @ y.T",
    "x[:, 0] @ m.stack([x, y])",
    "m.where(y > 0, x, 0)",
    "m.clip(y, -0.5, 0.5)",
    "m.argmax(y) + m.argmax(y, 1) + m.argmin(y, -1)",
    "x.reshape(-1)",
    "x.reshape(2, -1, 2)",
    "x[0, 0].reshape(1).reshape(())",
    "m.transpose(x.reshape(-1, 2, 2), (1, -1, 0))",
    "m.squeeze(m.expand_dims(x, -2), 1)",
    "m.broadcast_to(x[0], (2, 4))",
    "m.concatenate([x, y, Y])",
    "m.concatenate([x, y[:, :1]], -1)",
    "m.concatenate([x])",
    "m.stack([x, y], -1)",
    "m.take(x, [[3, 0], [1, 1]], 1)",
    "x[m.argmax(y, 0)]",
    "x[[2, 0]]",
    "x[m.argmax(y[:, 0]), 1:]",
    *SIZED_BY_THE_STEP,
    "m.zeros((2, 3), 'int8')",
    "m.ones(2, 'float64')",
    "m.arange(5, dtype='int64')",
    "m.arange(1, 2, 0.3, dtype='float32')",
]


def build(expression, shape):
    x, y = sg.placeholder("float32", shape, name="x"), sg.placeholder("float32", shape, name="y")
    return eval(expression, {"m": sg, "x": x, "y": y, "Y": Y, "np": np})


def assert_like_numpy(expression, value):
    expected = eval(expression, {"m": np, "x": X, "y": Y, "Y": Y, "np": np})
    np.testing.assert_allclose(value, expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.fixture(scope="module")
def run():
    with simcluster.Cluster("1w0c") as cluster:

        def run(tensor, feeds=None):
            with simcluster.Session(cluster.target, tensor.graph) as session:
                return session.run(tensor, feeds)

        yield run


@pytest.mark.parametrize("shape", [(3, 4), (None, 4)], ids=["static", "any-batch"])
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression_equals_numpy(run, expression, shape):
    with sg.Graph():
        tensor = build(expression, shape)
    value = run(tensor, {"x:0": X, "y:0": Y})
    assert_like_numpy(expression, value)
    assert tensor.dtype == value.dtype
    assert Shape(tensor.dims).admits(value.shape)
    if None not in shape and expression not in SIZED_BY_THE_STEP:
        assert tensor.shape == value.shape


@given(hnp.basic_indices((3, 4, 2), allow_newaxis=True))
def test_basic_indexing_equals_numpy(run, key):
    array = np.arange(24).reshape(3, 4, 2)
    with sg.Graph():
        part = sg.constant(array)[key]
    assert part.shape == array[key].shape
    np.testing.assert_array_equal(run(part), array[key], strict=True)


def test_neural_network_functions(run):
    labels = [3, 0, 1]
    log_p = Y - np.log(np.exp(Y).sum(1, keepdims=True))
    with sg.Graph():
        pairs = [
            (sg.relu(Y), np.maximum(Y, 0)),
            (sg.sigmoid(Y), 1 / (1 + np.exp(-Y))),
            (sg.softplus(Y), np.log1p(np.exp(Y))),
            (sg.softmax(Y), np.exp(log_p)),
            (sg.log_softmax(Y), log_p),
            (sg.one_hot(labels, 4), np.eye(4, dtype="float32")[labels]),
            (sg.softmax_cross_entropy(Y, labels), -log_p[range(3), labels]),
            (sg.softmax_cross_entropy(Y, sg.one_hot(labels, 4)), -log_p[range(3), labels]),
        ]
    for tensor, expected in pairs:
        assert tensor.shape == expected.shape
        np.testing.assert_allclose(run(tensor), expected, rtol=1e-5, strict=True)


def test_random_numbers_have_their_range_and_follow_their_seed(run):
    with sg.Graph():
        uniform = sg.random_uniform(4000, -1, 3, seed=0)
        normal = sg.random_normal((40, 100), 5, 2, "float64", seed=1)
        dice = sg.random_uniform(200, 1, 7, "int64", seed=2)
        twin, stranger = (sg.random_uniform(4000, -1, 3, seed=seed) for seed in (0, 1))
    values = run(uniform)
    assert -1 <= values.min() < -0.9 < 2.9 < values.max() < 3
    assert np.array_equal(values, run(twin))
    assert not np.array_equal(values, run(stranger))
    assert (run(normal).mean(), run(normal).std()) == pytest.approx((5, 2), abs=0.15)
    assert set(run(dice)) == {1, 2, 3, 4, 5, 6}


def test_a_tensor_of_unknown_rank_can_be_reduced(run):
    with sg.Graph():
        x = sg.placeholder("float32")
        total = sg.mean(x * 2)
    assert total.shape == ()
    assert run(total, {x: X}) == pytest.approx(2 * X.mean())


def test_any_registered_op_can_be_added(run):
    with sg.Graph():
        values, indices = sg.op("TopKV2", Y[0], 2, name="best")
    assert (values.name, indices.name, indices.dtype) == ("best:0", "best:1", np.int32)
    assert run(indices).tolist() == np.argsort(-Y[0])[:2].tolist()
