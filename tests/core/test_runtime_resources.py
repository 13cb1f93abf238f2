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
from simcluster.faults import log, rpc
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


def stop_collecting(task):
    gc.collect()
    gc.disable()


def large_arrays(task):
    """The collector does not track arrays, only what holds them."""
    held = gc.get_referents(*gc.get_objects())
    held += gc.get_referents(*(item for item in held if not gc.is_tracked(item)))
    return sum(isinstance(item, np.ndarray) and item.size == SHARED_FROM_BYTES for item in held)


@pytest.mark.parametrize("same_host", [True, False], ids=["same host", "grpc"])
@pytest.mark.parametrize("ending", ["bad op", "bad op in time", "timeout", "close", "dead task"])
def test_a_failed_step_frees_its_tensors_without_a_collection(cluster_factory, same_host, ending):
    cluster = cluster_factory("1w1ps", same_host=same_host)
    x, y = relay()
    with sg.device("worker:0"):
        bad = sg.reshape(x, (7,))
    session = cluster.session()
    session.run(y, {x: SMALL})
    cluster.run(stop_collecting, on=["chief:0", "worker:0"])
    if ending in ("timeout", "close"):
        lost = cluster.faults.drop("worker:0", "ps:0", at=rpc("RecvTensor"))
    if ending == "dead task":
        cluster.faults.kill("ps:0")
    timeout = {"bad op in time": 30, "timeout": 0.2}.get(ending)
    with ThreadPoolExecutor() as pool:
        step = pool.submit(session.run, bad if "bad" in ending else y, {x: LARGE}, timeout=timeout)
        if ending == "close":
            lost.wait()
            session.close()
        assert isinstance(step.exception(), errors.StatusError)
    eventually(lambda: cluster.run(large_arrays, on=["chief:0", "worker:0"]) == [0, 0])
