"""Stock TensorFlow runs the builder's graphs, and its optimisers take the same steps."""

import numpy as np
import pytest
import tensorflow as tf

import simcluster
from simcluster import graph as sg
from simcluster.graph.graphdef import export_graph
from tests.core import test_builder_gradients as gradient_cases
from tests.core import test_builder_values as value_cases

v1 = tf.compat.v1
START = np.random.default_rng(0).normal(size=(6, 3)).astype("float32")
BATCHES = [[0, 2, 2], [5, 0], [1, 1, 1, 4], [2], [0, 5, 5]]

OPTIMIZERS = {
    "sgd": (lambda: sg.SGD(0.1), lambda: v1.train.GradientDescentOptimizer(0.1)),
    "momentum": (lambda: sg.SGD(0.1, 0.8), lambda: v1.train.MomentumOptimizer(0.1, 0.8)),
    "adam": (
        lambda: sg.Adam(0.1, 0.7, 0.9, 0.01),
        lambda: v1.train.AdamOptimizer(0.1, 0.7, 0.9, 0.01),
    ),
}
USES = {
    "dense": lambda w, rows: w * w,
    "sparse": lambda w, rows: rows(),
    "sparse twice": lambda w, rows: rows() * rows()[::-1],
    "sparse and dense": lambda w, rows: rows() * w[3],
}


def stock_session(graph):
    with tf.Graph().as_default() as imported:
        encoded = export_graph(graph.nodes).SerializeToString()
        tf.import_graph_def(v1.GraphDef.FromString(encoded), name="")
    return v1.Session(graph=imported)


ISOLATED = {"isolate_session_state": True}


@pytest.fixture(scope="module")
def running():
    with simcluster.Cluster("1w0c") as cluster:
        yield cluster


def build_ours(optimizer, use):
    with sg.Graph() as graph:
        w, ids = sg.variable(START, name="w"), sg.placeholder("int64", (None,), name="ids")
        OPTIMIZERS[optimizer][0]().minimize(sg.sin(USES[use](w, lambda: w[ids])).sum())
        sg.initializer()
        return graph, sg.Saver()


def build_stock(optimizer, use):
    with tf.Graph().as_default() as graph:
        w, ids = tf.Variable(START, name="w"), v1.placeholder(tf.int64, (None,), name="ids")
        loss = tf.reduce_sum(tf.sin(USES[use](w, lambda: tf.gather(w, ids))))
        OPTIMIZERS[optimizer][1]().minimize(loss, name="train")
        v1.global_variables_initializer()
        return graph, v1.global_variables()


@pytest.mark.parametrize("runtime", ["simcluster", "stock"])
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_training_equals_stock(running, optimizer, use, runtime, tmp_path):
    graph, saver = build_ours(optimizer, use)
    stock_graph, stock_variables = build_stock(optimizer, use)
    ours = (
        stock_session(graph)
        if runtime == "stock"
        else simcluster.Session(running.target, graph, ISOLATED)
    )
    with ours, v1.Session(graph=stock_graph) as stock:
        for session in (ours, stock):
            session.run("init")
            for batch in BATCHES:
                session.run("train", {"ids:0": batch})
        saved = tf.train.load_checkpoint(saver.save(ours, tmp_path / "model"))
        for variable in stock_variables:
            np.testing.assert_allclose(
                saved.get_tensor(variable.op.name), stock.run(variable), rtol=1e-4, atol=1e-6
            )


def test_stock_computes_the_values_of_numpy():
    for expression in value_cases.EXPRESSIONS:
        with sg.Graph() as graph:
            tensor = value_cases.build(expression, (None, 4))
        with stock_session(graph) as session:
            value = session.run(tensor.name, {"x:0": value_cases.X, "y:0": value_cases.Y})
        value_cases.assert_like_numpy(expression, value)


def test_stock_computes_the_same_gradients(running):
    with sg.Graph() as graph:
        x, y = sg.placeholder("float64", (None, 4)), sg.placeholder("float64", (None, None))
        names = [
            grad.name
            for expression in gradient_cases.BROADCASTING + gradient_cases.ON_MATRICES
            for grad in sg.gradients(gradient_cases.build(expression, x=x, y=y), [x, y])
            if grad is not None
        ]
    points = np.random.default_rng(0).uniform(0.5, 2, (2, 3, 4))
    feeds = {x.name: points[0], y.name: points[1]}
    with stock_session(graph) as stock, simcluster.Session(running.target, graph, ISOLATED) as ours:
        for name, a, b in zip(names, ours.run(names, feeds), stock.run(names, feeds), strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12, err_msg=name)
