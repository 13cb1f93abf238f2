"""What sessions hold is given back, and a task that runs out of descriptors says so."""

import contextlib
import gc
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import simcluster
from simcluster import errors
from simcluster import graph as sg
from simcluster.faults import log
from simcluster.runtime.transport.frames import SHARED_FROM_BYTES
from tests.core.processes import eventually

SMALL, LARGE = np.ones(1, "float32"), np.ones(SHARED_FROM_BYTES, "float32")


def relay():
    """A feed goes to the worker, on to the ps, and back to the client."""
    with sg.device("worker:0"):
        x = sg.placeholder("float32", (None,))
        doubled = x * 2
    with sg.device("ps:0"):
        return x, doubled + 1


@contextlib.contextmanager
def out_of_descriptors(cluster, task):
    process = psutil.Process(cluster[task].pid)
    before = process.rlimit(resource.RLIMIT_NOFILE)
    process.rlimit(resource.RLIMIT_NOFILE, (3, before[1]))
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.parametrize("task", ["chief:0", "worker:0", "ps:0"])
def test_a_task_without_descriptors_fails_the_step_and_recovers(cluster, cluster_session, task):
    x, y = relay()
    cluster_session.run(y, {x: SMALL})
    cause = f"process {cluster[task].pid} cannot .* Too many open files"
    with out_of_descriptors(cluster, task):
        for _ in range(2):
            with pytest.raises(errors.ResourceExhaustedError, match=cause):
                cluster_session.run(y, {x: LARGE}, timeout=30)
    assert (cluster_session.run(y, {x: LARGE}) == 3).all()


def test_a_caller_waits_until_a_task_can_accept_it(cluster, cluster_session):
    with ThreadPoolExecutor() as pool:
        with out_of_descriptors(cluster, "chief:0"):
            devices = pool.submit(cluster_session.list_devices)
            cluster.history.wait_for(log("cannot accept a connection: Too many open files"))
        assert len(devices.result()) == 4


def test_a_closed_session_frees_its_shared_memory_without_a_collection(cluster):
    with sg.Graph() as graph:
        x, y = relay()

    def feed():
        with simcluster.Session(cluster.target, graph) as session:
            session.run(y, {x: LARGE})

    feed()
    gc.collect()
    gc.disable()
    try:
        before = psutil.Process().num_fds()
        feed()
        assert psutil.Process().num_fds() <= before
    finally:
        gc.enable()


def test_steps_that_fail_to_register_leave_one_graph(cluster, faults, cluster_session):
    x, y = relay()
    cluster_session.list_devices()
    with faults.partition("chief:0", "ps:0", refuse=True):
        for _ in range(3):
            with pytest.raises(errors.UnavailableError):
                cluster_session.run(y, {x: SMALL})
            eventually(lambda: cluster.history.events("reply", method="RegisterGraph"))
    assert cluster_session.run(y, {x: SMALL}) == 3
    assert cluster["worker:0"].live_counts()["graphs"] == 1


def test_concurrent_first_steps_register_one_graph(cluster, faults, cluster_session):
    x, y = relay()
    cluster_session.list_devices()
    with ThreadPoolExecutor(4) as pool, faults.hold("chief:0", "ps:0"):
        steps = [pool.submit(cluster_session.run, y, {x: SMALL}) for _ in range(4)]
        eventually(lambda: len(cluster.history.events("call", method="RunStep")) == 4)
    assert [step.result() for step in steps] == [3] * 4
    assert cluster["worker:0"].live_counts()["graphs"] == 1


def test_reset_leaves_no_session_counted_as_open(cluster, cluster_session):
    cluster_session.list_devices()
    simcluster.Session.reset(cluster.target)
    assert cluster.history.totals().open_sessions == 0
