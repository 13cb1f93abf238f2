"""Training as its authors run it: monitored sessions, savers, and one client for each worker."""

import functools
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

from tests.interop.programs.common import assert_equal_results, isolated, new_graph, replica, v1
from tests.interop.programs.training import Classifier, minimize

KINDS = pytest.mark.parametrize("resources", [True, False], ids=["resources", "references"])


def train_monitored(target, resources, last_step, directory=None, parts=1):
    partitioner = v1.fixed_size_partitioner(parts) if parts > 1 else None
    with new_graph(resources=resources):
        with replica():
            with v1.variable_scope("model", partitioner=partitioner):
                model = Classifier()
            train = minimize(v1.train.AdamOptimizer(0.01), model.loss)
        step, variables = v1.train.get_global_step(), v1.global_variables()
        with v1.train.MonitoredTrainingSession(
            target, checkpoint_dir=directory and str(directory), config=isolated()
        ) as session:
            steps_taken = []
            while (number := session.run(step)) < last_step:
                session.run(train, model.feeds(number))
                steps_taken.append(number)
            return steps_taken, session.run(variables)


@functools.cache
def uninterrupted(target, resources, parts=1):
    return train_monitored(target, resources, 2, parts=parts)


@KINDS
def test_monitored_training(any_cluster, stock_cluster, resources):
    results = train_monitored(any_cluster.target, resources, 2)
    assert_equal_results(results, uninterrupted(stock_cluster.target, resources))


@pytest.mark.parametrize(
    ("any_cluster", "resources", "parts", "ours_first"),
    [
        ("ours", True, 1, True),
        ("ours", False, 2, False),
        ("ours_over_grpc", True, 2, True),
        ("stock_ps", False, 1, True),
    ],
    indirect=["any_cluster"],
    scope="module",
)
def test_training_resumes_from_the_checkpoint_of_the_other_runtime(
    any_cluster, stock_cluster, resources, parts, ours_first, tmp_path
):
    clusters = [any_cluster, stock_cluster] if ours_first else [stock_cluster, any_cluster]
    for last_step, cluster in enumerate(clusters, 1):
        steps, variables = train_monitored(cluster.target, resources, last_step, tmp_path, parts)
        assert steps == [last_step - 1]
    assert_equal_results(variables, uninterrupted(stock_cluster.target, resources, parts)[1])
    assert tf.train.latest_checkpoint(tmp_path).endswith("model.ckpt-2")


@KINDS
def test_between_graph_replication(any_cluster, resources):
    container, steps = uuid.uuid4().hex, 20

    def build(index):
        with new_graph(resources=resources) as graph, graph.container(container):
            with replica(f"/job:worker/task:{index}"):
                w = v1.get_variable("w", initializer=tf.zeros(3))
                slope = v1.placeholder(tf.float32, (3,))
                optimizer = v1.train.GradientDescentOptimizer(1.0, use_locking=True)
                train = optimizer.minimize(tf.reduce_sum(w * slope))
            return graph, w, slope, train, v1.global_variables_initializer()

    def work(index):
        _, _, slope, train, _ = graphs[index]
        for _ in range(steps):
            sessions[index].run(train, {slope: [1, index, 0]})

    graphs = [build(index) for index in range(2)]
    first, second = sessions = [
        v1.Session(f"grpc://{address}", graph)
        for address, (graph, *_) in zip(any_cluster.spec["worker"], graphs, strict=True)
    ]
    with first, second, ThreadPoolExecutor(2) as pool:
        first.run(graphs[0][-1])
        list(pool.map(work, range(2)))
        for session, (_, w, *_) in zip(sessions, graphs, strict=True):
            np.testing.assert_array_equal(session.run(w), [-2 * steps, -steps, 0])
