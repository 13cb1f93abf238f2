"""A stock client meets the same faults as ours, with the same results."""

import contextlib
import sys
from xml.etree import ElementTree

import pytest
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

from simcluster import errors
from simcluster.faults import op, rpc, step
from simcluster.graph.graphdef import export_graph
from tests.core.test_link_faults import *  # noqa: F403
from tests.core.test_task_faults import *  # noqa: F403
from tests.fault_rig import PATHS, running_rig

v1 = tf.compat.v1
NO_SUMMARIES = {
    "save_summaries_steps": None,
    "save_summaries_secs": None,
    "log_step_count_steps": None,
}


@contextlib.contextmanager
def our_errors():
    try:
        yield
    except tf.errors.OpError as error:
        raise errors.from_code(error.error_code, error.message) from None


class StockSession:
    def __init__(self, target, graph, config):
        with tf.Graph().as_default() as imported:
            encoded = export_graph(graph.nodes).SerializeToString()
            tf.import_graph_def(v1.GraphDef.FromString(encoded), name="")
        self._session = v1.Session(target, imported, v1.ConfigProto(**config or {}))

    def run(self, fetches, feeds=None, timeout=0):
        with our_errors():
            options = v1.RunOptions(timeout_in_ms=round(timeout * 1000))
            return self._session.run(fetches, feeds, options)

    def close(self):
        with contextlib.suppress(tf.errors.OpError):
            self._session.close()


@pytest.fixture(params=PATHS)
def rig(request):
    with running_rig(PATHS[request.param], StockSession) as rig:
        yield rig


def test_a_duplicated_step(rig):
    """Unlike ours, a stock client numbers its steps."""
    rig.faults.duplicate("client", "chief:0", at=rpc("RunStep"))
    rig.run("bump")
    assert rig.run("count:0") == 1
    assert len(rig.history.events("reply", method="RunStep", status="ABORTED")) == 1


def test_a_session_outlives_a_step_that_timed_out(rig):
    rig.run()
    rig.faults.hold("ps:0", "worker:0")
    with pytest.raises(errors.DeadlineExceededError):
        rig.run(timeout=0.5)
    rig.faults.heal()
    rig.run()


def test_an_op_trigger_counts_the_turns_of_a_loop(cluster, faults):
    with tf.Graph().as_default(), tf.device("/job:worker/task:0"):
        with tf.device("/job:ps/task:0"):
            turns = v1.get_variable("turns", initializer=0, use_resource=True)

        def body(index):
            with tf.control_dependencies([turns.assign_add(1, name="turn", read_value=False)]):
                return index + 1

        loop = v1.while_loop(lambda index: index < 10, body, [0], parallel_iterations=1)
        with v1.Session(cluster.target) as session:
            session.run(turns.initializer)
            faults.kill("ps:0", at=op("*/turn", nth=4))
            with pytest.raises(tf.errors.UnavailableError):
                session.run(loop)
    assert len(cluster.history.events("update", name="turns")) == 1 + 3


def test_a_callable_is_a_step(cluster, faults):
    with tf.Graph().as_default(), v1.Session(cluster.target) as session:
        options = config_pb2.CallableOptions(fetch=[tf.constant(1).name])
        run = session._make_callable_from_options(options)
        with faults.fail("chief:0", code=tf.errors.INTERNAL, at=step(2)):
            assert run() == [1]
            with pytest.raises(tf.errors.InternalError):
                run()
        del run


def test_monitored_training_recovers_from_a_lost_ps(cluster, faults, tmp_path):
    with tf.Graph().as_default():
        with tf.device("/job:ps/task:0"):
            global_step = v1.train.get_or_create_global_step()
            train = global_step.assign_add(1, name="train")
        faults.kill("ps:0", at=op("train", nth=5), restart_after=0.05)
        with v1.train.MonitoredTrainingSession(
            cluster.target, checkpoint_dir=str(tmp_path), save_checkpoint_steps=3, **NO_SUMMARIES
        ) as session:
            assert [session.run(train) for _ in range(8)] == [1, 2, 3, 4, 4, 5, 6, 7]


HANGS = """
import pytest, tensorflow as tf
v1 = tf.compat.v1

@pytest.fixture
def train():
    with tf.Graph().as_default():
        with tf.device("/job:ps/task:0"):
            w = v1.get_variable("w", initializer=1.0, use_resource=True)
        with tf.device("/job:worker/task:0"):
            yield tf.square(w, name="y")

def test_paused_chief(cluster, faults, train):
    faults.pause("chief:0")
    v1.Session(cluster.target).run(train)

def test_lost_tensor(cluster, faults, train):
    faults.partition("ps:0", "worker:0")
    with v1.train.MonitoredTrainingSession(cluster.target) as session:
        session.run(train)

def test_dead_ps(cluster, faults, train):
    faults.kill("ps:0")
    v1.train.MonitoredTrainingSession(cluster.target)

def test_endless_retries(cluster, faults, train):
    faults.fail("chief:0")
    v1.train.MonitoredTrainingSession(cluster.target)

def test_endless_recovery(cluster, faults, train):
    faults.partition("ps:0", "worker:0", refuse=True)
    with v1.train.MonitoredTrainingSession(cluster.target) as session:
        session.run(train)
"""
REASONS = {
    "paused_chief": "chief:0 is paused",
    "lost_tensor": "RecvTensor call from worker:0 to ps:0 was lost by partition(",
    "dead_ps": "a session waits for ps:0 to answer",
    "endless_retries": "in force: fail('chief:0')",
    "endless_recovery": "in force: partition('ps:0', 'worker:0', refuse=True)",
}


def test_the_timeout_ends_and_explains_a_stock_clients_hangs(pytester, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    pytester.makepyfile(HANGS)
    arguments = ["--cluster-timeout=2", "--junitxml=out.xml", "--show-capture=no"]
    pytester.runpytest_subprocess(*arguments, timeout=240).assert_outcomes(failed=len(REASONS))
    for case in ElementTree.parse("out.xml").iter("testcase"):
        text = case.find("failure").text
        assert "so the cluster was stopped" in text
        assert "pybind11" not in text
        assert REASONS[case.get("name").removeprefix("test_")] in text


def test_a_forgotten_stock_session_does_not_hang_the_exit(pytester):
    script = pytester.makepyfile("""
        import simcluster, tensorflow as tf

        with simcluster.Cluster() as cluster, tf.Graph().as_default():
            session = tf.compat.v1.Session(cluster.target)
            print("answer", session.run(tf.constant(42)))
            cluster.faults.restart("chief:0")
    """)
    result = pytester.run(sys.executable, script, timeout=120)
    assert (result.ret, result.outlines) == (0, ["answer 42"])
