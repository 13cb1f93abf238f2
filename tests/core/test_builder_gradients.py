"""Every gradient rule against finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import simcluster
from simcluster import graph as sg
from simcluster.graph.builder.gradient_rules import RULES

STEP = 1e-6
IDS = np.array([[2, 0], [2, 1]])

BROADCASTING = [
    *(f"x {operator} y" for operator in ["+", "-", "*", "/", "%", "**"]),
    "sg.op('Add', x, y)",
    "sg.maximum(x, y)",
    "sg.minimum(x, y)",
    "sg.where(x > 1, x * x, y)",
    "sg.broadcast_to(x, sg.shape(x + y))",
]
# For `x` and `y` of the shape (3, 4).
ON_MATRICES = [
    *(f"sg.{name}(x - 1.2)" for name in ["identity", "negative", "abs", "square", "exp", "log1p"]),
    *(f"sg.{name}(x - 1.2)" for name in ["sin", "cos", "tanh", "sigmoid", "relu", "softplus"]),
    "sg.softmax(x) + sg.log_softmax(y)",
    "sg.sqrt(x) * sg.log(y)",
    "(x - 3) ** 2",
    "sg.clip(x, 0.9, 1.5)",
    "x * x + sg.op('AddN', [x, y, x])",
    "sg.op('Cast', x, DstT='float64')",
    "sg.ensure_shape(x, (3, None))",
    *(
        f"sg.{name}(x{arguments})"
        for name in ["sum", "mean", "max", "min"]
        for arguments in ["", ", 0", ", -1", ", 1, keepdims=True", ", ()"]
    ),
    "sg.stack([x, y], 1).mean((0, 2))",
    "sg.stack([x, x]).max(0)",
    *(
        f"sg.op('MatMul', x{'.T' * a}, y{'.T' * (not b)}, transpose_a={a}, transpose_b={b})"
        for a in (False, True)
        for b in (False, True)
    ),
    "sg.stack([x, y]) @ y.T",
    "x[:, None, None] @ sg.stack([y.T, x.T])",
    "x @ y[0] + x[1] @ y.T",
    "sg.softmax_cross_entropy(x, [3, 0, 1])",
    "sg.softmax_cross_entropy(x, sg.softmax(y))",
    "sg.transpose(x.reshape(-1, 2, 2), (2, 0, 1))",
    "sg.squeeze(sg.expand_dims(x, 1), 1)",
    "sg.stack([x, y], -2)",
    "sg.concatenate([x, y[1:], x])",
    "sg.concatenate([x[:, :1], y], -1)",
    "x[::-2, None, 1] + y[-1, ..., :2]",
    "x[sg.constant(1, 'int64'), 1:]",
    "x[IDS]",
    "sg.take(x, IDS, -1)",
    "sg.take(sg.stack([x, y]), 1, 1)",
    "sg.gradients(sg.sin(x) @ y.T, [x])[0]",
]
ON_A_VARIABLE = [
    "w * w",
    "w[IDS]",
    "w[1]",
    "sg.take(w, 1)",
    "w[[0, 0]] * w[IDS]",
    "w[IDS] * w.sum(0)",
]


@pytest.fixture(scope="module")
def connect():
    with simcluster.Cluster("1w0c") as cluster:
        yield lambda graph: simcluster.Session(cluster.target, graph)


def build(expression, **tensors):
    # The sine makes the gradient that reaches the expression differ from item to item.
    return sg.sin(eval(expression, {"sg": sg, "IDS": IDS, **tensors})).sum()


def assert_slope(loss_at, point, grad, random):
    """One random direction tests every item of the gradient at once."""
    assert grad.shape == point.shape
    direction = random.normal(size=point.shape)
    rise = loss_at(point + STEP * direction) - loss_at(point - STEP * direction)
    assert np.sum(grad * direction) == pytest.approx(rise / (2 * STEP), rel=1e-5, abs=1e-6)


def check(connect, expression, shapes, data):
    random = np.random.default_rng(data.draw(st.integers(0, 2**16), label="seed"))
    with sg.Graph() as graph:
        feeds = {}
        for shape in shapes:
            stated = data.draw(st.tuples(*(st.sampled_from([size, None]) for size in shape)))
            feeds[sg.placeholder("float64", stated)] = random.uniform(0.5, 2, shape)
        x, y = feeds
        loss = build(expression, x=x, y=y)
        grads = sg.gradients(loss, [x, y])
    with connect(graph) as session:
        for source, grad in zip(feeds, grads, strict=True):
            assert_slope(
                lambda value, source=source: session.run(loss, feeds | {source: value}),
                feeds[source],
                np.zeros_like(feeds[source]) if grad is None else session.run(grad, feeds),
                random,
            )


@pytest.mark.parametrize("expression", BROADCASTING)
@given(hnp.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3), st.data())
def test_gradient_with_broadcasting(connect, expression, shapes, data):
    check(connect, expression, shapes.input_shapes, data)


@pytest.mark.parametrize("expression", ON_MATRICES)
@settings(max_examples=6)
@given(st.data())
def test_gradient(connect, expression, data):
    check(connect, expression, [(3, 4), (3, 4)], data)


@pytest.mark.parametrize("expression", ON_A_VARIABLE)
def test_gradient_of_a_variable(connect, expression):
    random = np.random.default_rng(0)
    with sg.Graph() as graph:
        value = sg.placeholder("float64", (3, 4))
        w = sg.variable(value)
        loss = build(expression, w=w)
        (grad,) = sg.gradients(loss, [w])
        is_sparse = isinstance(grad, sg.SparseGradient)
        dense = grad.dense(3) if is_sparse else grad
    assert is_sparse == (expression in ["w[IDS]", "sg.take(w, 1)", "w[[0, 0]] * w[IDS]"])
    with connect(graph) as session:

        def at(point, fetch=loss):
            session.run(w.initializer, {value: point})
            return session.run(fetch)

        point = random.normal(size=(3, 4))
        assert_slope(at, point, at(point, dense), random)


def test_gradient_through_a_change_of_type_and_an_unknown_rank(connect):
    with sg.Graph() as graph:
        x, scale = sg.placeholder("float32"), sg.constant(2.0, "float64")
        grads = sg.gradients(sg.mean(x.astype("float64") * scale), [x, scale])
    with connect(graph) as session:
        for_x, for_scale = session.run(grads, {x: [[1, 2], [3, 4]]})
    np.testing.assert_array_equal(for_x, np.full((2, 2), 0.5, "float32"), strict=True)
    assert for_scale == 2.5


def test_the_expressions_cover_every_rule():
    with sg.Graph():
        x, y, w = sg.zeros((3, 4)), sg.zeros((3, 4)), sg.variable(sg.zeros((3, 4)))
        for expression in BROADCASTING + ON_MATRICES + ON_A_VARIABLE:
            build(expression, x=x, y=y, w=w)
    assert set(RULES) <= {node.op for node in x.graph.nodes}
