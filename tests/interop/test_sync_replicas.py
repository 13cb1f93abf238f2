"""SyncReplicasOptimizer between graphs: each worker has its own client, graph and master."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf

import simcluster
from tests.interop.sessions import v1

_NEEDED = 3
_CONFIG = v1.ConfigProto(operation_timeout_in_ms=20_000)


def _master(cluster, index):
    return f"grpc://{cluster.tasks[index].address}"


def _devices(index):
    return v1.device(v1.train.replica_device_setter(1, worker_device=f"/job:worker/task:{index}"))


class Replica:
    """Its loss is linear, so the gradient that it sends is its input."""

    def __init__(self, cluster, index, workers, *, sparse, resource):
        with tf.Graph().as_default(), _devices(index):
            self.step = v1.train.get_or_create_global_step()
            self.weights = v1.Variable(tf.zeros(4), use_resource=resource)
            self.input = v1.placeholder(tf.float32, ())
            used = tf.gather(self.weights, [index, 3]) if sparse else self.weights
            optimizer = v1.train.SyncReplicasOptimizer(
                v1.train.GradientDescentOptimizer(1.0), _NEEDED, workers
            )
            self.train = optimizer.minimize(tf.reduce_sum(used * self.input), self.step)
            self.aggregate = optimizer.get_chief_queue_runner().enqueue_ops[0]
            nodes = self.step.graph.get_operations()
            self.applies = [op for op in nodes if op.type.endswith("AccumulatorApplyGradient")]
            self.initializers = [optimizer.local_step_init_op]
            if index == 0:
                self.initializers = [v1.global_variables_initializer(), optimizer.chief_init_op]
            self.session = v1.Session(_master(cluster, index), config=_CONFIG)

    def run(self, fetches, value=0.0, **options):
        return self.session.run(fetches, {self.input: value}, v1.RunOptions(**options))


@pytest.fixture(scope="module")
def cluster():
    with simcluster.Cluster("4w1ps") as running:
        yield running


@contextlib.contextmanager
def replicas(cluster, workers, *, sparse=False, resource=True):
    """The pool runs the steps that block."""
    team = [Replica(cluster, i, workers, sparse=sparse, resource=resource) for i in range(workers)]
    with ThreadPoolExecutor(workers) as pool:
        try:
            for replica in team:
                for initializer in replica.initializers:
                    replica.run(initializer)
            yield team, pool
        finally:
            for replica in team:
                replica.session.close()
            v1.Session.reset(cluster.target)


def train_once(pool, chief, workers, values):
    steps = [pool.submit(w.run, w.train, value) for w, value in zip(workers, values, strict=True)]
    chief.run(chief.aggregate)
    for step in steps:
        step.result()


@pytest.mark.parametrize("resource", [True, False], ids=["resource", "reference"])
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_each_step_applies_the_mean_of_three_gradients(cluster, sparse, resource):
    with replicas(cluster, 3, sparse=sparse, resource=resource) as (team, pool):
        chief = team[0]
        train_once(pool, chief, team, [1, 2, 6])
        train_once(pool, chief, team, [10, 20, 60])
        step, weights = chief.run([chief.step, chief.weights])
    assert step == 2
    # A sparse row is averaged over the gradients that have it.
    assert weights.tolist() == ([-11, -22, -66, -33] if sparse else [-33] * 4)


@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_a_worker_out_of_input_is_a_timeout_that_counts_the_gradients(cluster, sparse):
    with replicas(cluster, 3, sparse=sparse) as (team, _):
        chief = team[0]
        for worker in team[:2]:
            worker.run(worker.applies, 3)
        with pytest.raises(tf.errors.DeadlineExceededError, match="2 of 3 gradients have arrived"):
            chief.run(chief.aggregate, timeout_in_ms=1000)
        assert chief.run(chief.step) == 0
        team[2].run(team[2].applies, 6)
        chief.run(chief.aggregate)
        assert chief.run(chief.weights)[3] == -4


def test_a_backup_worker_keeps_training_going_and_stale_gradients_are_dropped(cluster):
    with replicas(cluster, 4) as (team, pool):
        chief, out_of_input, others = team[0], team[2], [team[0], team[1], team[3]]
        train_once(pool, chief, others, [1, 2, 6])
        # Its gradient is for step 0. It takes the spare token, and with it the current step.
        out_of_input.run(out_of_input.train, 1000)
        train_once(pool, chief, others, [10, 20, 60])
        step, weights = chief.run([chief.step, chief.weights])
    assert (step, weights.tolist()) == (2, [-33] * 4)


# The hook's thread is still waiting for gradients when its session closes, and raises Cancelled.
@pytest.mark.filterwarnings("ignore:Exception in thread QueueRunnerThread")
def test_monitored_sessions_and_the_stock_hook(cluster):
    def work(index):
        with tf.Graph().as_default(), _devices(index):
            weight = v1.get_variable("weight", initializer=8.0)
            step = v1.train.get_or_create_global_step()
            optimizer = v1.train.SyncReplicasOptimizer(v1.train.GradientDescentOptimizer(1.0), 3)
            train = optimizer.minimize(weight * (index + 1.0), step)
            hook = optimizer.make_session_run_hook(index == 0, num_tokens=0)
            if index:
                chief_is_ready.wait(20)
            with v1.train.MonitoredTrainingSession(
                _master(cluster, index),
                index == 0,
                hooks=[hook],
                config=_CONFIG,
                stop_grace_period_secs=0,
            ) as monitored:
                chief_is_ready.set()
                in_step.wait()
                for _ in range(3):
                    monitored.run(train)
                    in_step.wait()
                result = monitored.run([step, weight])
                in_step.wait()
        return result

    chief_is_ready, in_step = threading.Event(), threading.Barrier(3, timeout=20)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(3))) == [[3, 2.0]] * 3
    for thread in threading.enumerate():
        if thread.name.startswith("QueueRunnerThread"):
            thread.join(20)
            assert not thread.is_alive()
    v1.Session.reset(cluster.target)


def test_a_worker_that_waits_for_a_token_hears_why_none_comes(cluster):
    with replicas(cluster, 3) as (team, pool):
        chief = team[0]
        chief.run(chief.applies, 3)
        pool.submit(chief.run, chief.aggregate)
        with pytest.raises(tf.errors.DeadlineExceededError, match="2 of 3 gradients have arrived"):
            team[1].run(team[1].train, 3, timeout_in_ms=2000)
