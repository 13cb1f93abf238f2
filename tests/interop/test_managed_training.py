"""Training as its authors run it: monitored sessions, savers, and one client for each worker."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

from tests.interop.programs.common import assert_equal_results, isolated, new_graph, replica, v1
from tests.interop.programs.training import Classifier, minimize

KINDS = pytest.mark.parametrize("resources", [True, False], ids=["resources", "references"])


def train_monitored(target, resources, last_step, directory=None, partitioner=None):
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


@KINDS
def test_monitored_training(any_cluster, stock_cluster, resources):
    assert_equal_results(*(train_monitored(c.target, resources, 3) for c in (any_cluster, stock_cluster)))


@pytest.mark.parametrize(("resources", "parts"), [(True, 1), (False, 1), (True, 2)])
def test_training_resumes_from_the_checkpoints_of_either_runtime(
    any_cluster, stock_cluster, resources, parts, tmp_path
):
    partitioner = v1.fixed_size_partitioner(parts) if parts > 1 else None
    for last_step, cluster in enumerate([any_cluster, stock_cluster, any_cluster], 1):
        steps, variables = train_monitored(cluster.target, resources, last_step, tmp_path, partitioner)
        assert steps == [last_step - 1]
    _, uninterrupted = train_monitored(stock_cluster.target, resources, 3, None, partitioner)
    assert_equal_results(variables, uninterrupted)
    assert tf.train.latest_checkpoint(tmp_path).endswith("model.ckpt-3")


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
