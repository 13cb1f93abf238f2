"""Failures that people who run such clusters have reported."""

import itertools

import numpy as np
import pytest

import simcluster
from simcluster import errors
from simcluster import graph as sg
from simcluster.faults import op, rpc, step
from tests.fault_rig import DEADLINE, PATHS, START, failure_of, running_rig

either_path = pytest.mark.parametrize("same_host", PATHS.values(), ids=PATHS)


@either_path
def test_sgd_finishes_from_a_checkpoint_after_its_ps_is_killed(tmp_path, same_host):
    with sg.Graph() as graph:
        with sg.device("ps:0"):
            w = sg.variable(0.0)
        losses = []
        for index, target in enumerate([1.0, 3.0]):
            with sg.device(f"worker:{index}"):
                losses.append(sg.square(w - target))
        train, saver = sg.SGD(0.05).minimize(losses[0] + losses[1]), sg.Saver()
    with simcluster.Cluster("2w1ps", same_host=same_host) as cluster:
        old = cluster.session(graph=graph)
        old.run(w.initializer)
        for _ in range(3):
            old.run(train)
        saver.save(old, tmp_path / "model")
        old.run(train)
        with cluster.faults.kill("ps:0", at=step(1)):
            assert [failure_of(old.run, train) for _ in range(2)] == ["UNAVAILABLE"] * 2
        assert failure_of(old.run, train) == "ABORTED"
        new = cluster.session(graph=graph)
        saver.restore(new, tmp_path / "model")
        for _ in range(7):
            new.run(train)
        assert new.run(w) == pytest.approx(2 * (1 - 0.8**10))


@either_path
def test_the_first_runs_timeout_covers_finding_a_dead_ps(same_host):
    with running_rig(same_host) as rig:
        rig.faults.kill("ps:0")
        with pytest.raises(errors.DeadlineExceededError, match="ps:0"):
            rig.connect().run("init", timeout=1)


@either_path
def test_tasks_can_start_in_any_order(same_host):
    with running_rig(same_host) as rig:
        for order in itertools.permutations(["chief:0", "worker:0", "ps:0"]):
            down = {name: rig.faults.kill(name) for name in order}
            down[order[0]].heal()
            session = rig.connect(target=rig.cluster[order[0]].address)
            initialised = rig.in_background(session.run, "init")
            for name in order[1:]:
                rig.await_diagnosis(f"{order[0]}: a session waits for {name} to answer")
                down[name].heal()
            initialised.result(DEADLINE)
            np.testing.assert_array_equal(session.run("y:0", {"x:0": [1]}), START)


@either_path
def test_device_filters_let_a_worker_do_without_one_that_has_left(same_host):
    with sg.Graph() as graph, sg.device("ps:0"):
        w = sg.variable(1.0)
    with simcluster.Cluster("3w1ps", same_host=same_host) as cluster:
        cluster.faults.kill("worker:0")
        target = cluster["worker:2"].address
        filters = {"device_filters": ["/job:ps", "/job:worker/task:2"]}
        with simcluster.Session(target, graph, filters) as session:
            session.run(w.initializer)
        with (
            simcluster.Session(target, graph, {"operation_timeout_in_ms": 1000}) as session,
            pytest.raises(errors.DeadlineExceededError, match="worker:0"),
        ):
            session.run(w)


def send_and_save(cluster, size, prefix):
    """Bytes go from the client to the ps, into a checkpoint and back, to a worker and home."""
    with sg.Graph() as graph:
        with sg.device("ps:0"):
            fed = sg.placeholder("uint8", (size,), name="fed")
            big = sg.variable(fed, name="big")
            saver = sg.Saver()
        with sg.device("worker:0"):
            copy = sg.identity(big)
    data = np.resize(np.arange(251, dtype="uint8"), size)
    with cluster.session(graph=graph) as session:
        session.run(big.initializer, {fed: data})
        saver.save(session, prefix)
        saver.restore(session, prefix)
        assert np.array_equal(session.run(copy), data)


@either_path
def test_tensors_around_grpcs_default_limit_and_far_above_it(tmp_path, same_host):
    for size in [(4 << 20) - 1024, (4 << 20) + 1, 64 << 20]:
        with simcluster.Cluster("1w1ps", same_host=same_host) as cluster:
            send_and_save(cluster, size, tmp_path / "model")


def test_op_triggers_find_nodes_that_the_optimiser_would_remove(cluster, faults):
    with sg.Graph() as graph, sg.device("worker:0"):
        x = sg.placeholder("float32", ())
        folded = sg.add(sg.add(1.0, 2.0, name="inner"), 3.0, name="outer")
        twins = [sg.exp(sg.sin(x, name=f"sin{n}"), name=f"exp{n}") for n in range(2)]
    session = cluster.session(graph=graph)
    session.run([folded, twins], {x: 1})
    for name in ("outer", "exp0", "exp1", "inner", "sin1", "AddV2"):
        with faults.slow("ps:0", seconds=0, at=op(name)) as fault:
            session.run([folded, twins], {x: 1})
            assert fault.fired, name


def test_a_step_sends_one_run_graph_to_each_task_that_takes_part():
    with running_rig() as rig:
        faults = [
            rig.faults.slow(task, seconds=0, at=rpc("RunGraph", nth=3))
            for task in ("ps:0", "worker:0")
        ]
        for fetch, fired in [("train", 0), ("bump", 0), ("train", 1), ("y:0", 2)]:
            rig.run(fetch)
            assert sum(fault.fired for fault in faults) == fired
