import errno
import os
import signal
import socket
import sys
import threading

import psutil
import pytest

import simcluster
from simcluster import graph as sg
from simcluster.errors import ClusterError, ClusterTimeoutError, TaskDiedError, UsageError
from simcluster.names import Address
from simcluster.testbed.launcher import launcher
from tests.core.processes import DEADLINE, is_running


def sum_across(cluster):
    with sg.Graph() as graph:
        total = sg.constant(0)
        for task in cluster.tasks:
            with sg.device(task.name):
                total = total + sg.placeholder("int32", (), name=f"{task.job}{task.index}")
    with cluster.session(graph=graph) as session:
        return session.run(total, {f"{task.job}{task.index}:0": task.index for task in cluster})


def test_every_public_name_loads():
    for name in simcluster.__all__:
        assert getattr(simcluster, name).__name__ == name
    assert set(simcluster.__all__) < set(dir(simcluster))
    assert not hasattr(simcluster, "Clutser")


def test_tasks_and_addresses(cluster_factory):
    cluster = cluster_factory("2w1ps1d")
    chief, first, second, ps, dispatcher, reader = cluster.tasks
    assert cluster.spec == {
        "chief": [chief.address],
        "worker": [first.address, second.address],
        "ps": [ps.address],
    }
    assert cluster.target == f"grpc://{chief.address}"
    assert cluster.data_target == f"grpc://{dispatcher.address}"
    assert cluster["worker:1"] is cluster["/job:worker/task:1"] is second
    assert second.tf_config == {"cluster": cluster.spec, "task": {"type": "worker", "index": 1}}
    assert reader.name == "data_worker:0"
    assert [name in cluster for name in (ps, "/job:ps/task:0", "ps:1")] == [True, True, False]
    for task in cluster.tasks:
        listening = [c.laddr for c in psutil.Process(task.pid).net_connections("tcp")]
        assert [(ip.removeprefix("::ffff:"), port) for ip, port in listening] == [
            Address.parse(task.address)
        ]
        assert task.address.startswith("127.0.0.1:")
    with pytest.raises(UsageError, match="several tasks, not one: worker:0, worker:1"):
        cluster["worker:*"]


@pytest.mark.parametrize("indices", [[0, 37], {"0": "a:1", "37": "b:1"}, {0: "a:1", 37: "b:1"}])
def test_sparse_indices_are_never_renumbered(cluster_factory, indices):
    cluster = cluster_factory({"worker": indices})
    assert cluster.spec == {"worker": {task.index: task.address for task in cluster.tasks}}
    assert (cluster.target, cluster.data_target) == (f"grpc://{cluster['worker:0'].address}", None)
    assert cluster.run(lambda task: task.name) == ["worker:0", "worker:37"]
    assert sum_across(cluster) == 37


@pytest.mark.parametrize("same_host", [True, False])
def test_each_address_keeps_its_family(cluster_factory, same_host):
    spec = {"worker": ["[::1]:1", "localhost:1", "127.0.0.1:1"]}
    cluster = cluster_factory(spec, same_host=same_host)
    addresses = [Address.parse(task.address) for task in cluster.tasks]
    assert [address.host for address in addresses] == ["::1", "127.0.0.1", "127.0.0.1"]
    for address in addresses:
        socket.create_connection(address).close()
    assert sum_across(cluster) == 3
    with simcluster.Session(f"localhost:{addresses[1].port}") as session:
        assert len(session.list_devices()) == 3


def test_the_port_is_held_while_its_task_is_down(cluster, faults):
    ps = cluster["ps:0"]
    address, pid = Address.parse(ps.address), ps.pid
    with pytest.raises(ClusterTimeoutError, match="ps:0 is still running"):
        ps.wait(0)
    with faults.kill("ps:0"):
        assert (ps.wait(), ps.alive, is_running(pid)) == (-signal.SIGKILL, False, False)
        with socket.socket() as rival, pytest.raises(OSError, match=str(errno.EADDRINUSE)):
            rival.bind(address)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
    assert (ps.alive, ps.pid != pid, ps.address) == (True, True, str(address))
    assert sum_across(cluster) == 1


def test_the_config_reaches_the_tasks(cluster_factory):
    with cluster_factory("1w0c", config={"device_count": {"CPU": 3}}).session() as session:
        assert len(session.list_devices()) == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sede": 1}, "seed.*sede|sede.*seed"),
        ({"seed": "7"}, "whole number"),
        ({"timeout": -1}, "timeout must be a number"),
        ({"device": "gpu"}, "numpy"),
        ({"file_roots": "/data"}, "takes a list"),
        ({"config": {"no_such_field": 1}}, "no_such_field"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(UsageError, match=message):
        simcluster.Cluster(**settings)


def test_a_task_that_cannot_start_says_why_and_leaves_nothing():
    server = psutil.Process(launcher().pid)
    before = server.children()
    with pytest.raises(ClusterError, match=r"(?s)chief:0 did not start.*device_count"):
        simcluster.Cluster(config={"device_count": {"CPU": 0}})
    assert server.children() == before


def test_a_death_is_raised_at_the_end_of_the_block():
    with (
        pytest.raises(TaskDiedError, match=r"ps:0 died unplanned: .* -15 \(SIGTERM\)"),
        simcluster.Cluster() as cluster,
    ):
        os.kill(cluster["ps:0"].pid, signal.SIGTERM)
    assert not any(is_running(task.pid) or task.alive for task in cluster.tasks)
    cluster.close()


def test_a_death_does_not_hide_the_blocks_own_error():
    def use():
        with simcluster.Cluster() as cluster:
            os.kill(cluster["ps:0"].pid, signal.SIGKILL)
            raise KeyError("mine")

    with pytest.raises(KeyError, match=r"(?s)mine.*ps:0 died unplanned"):
        use()


def test_a_task_that_is_seen_dead_has_been_reported(cluster, faults):
    ps = cluster["ps:0"]
    for _ in range(10):
        os.kill(ps.pid, signal.SIGKILL)
        while ps.alive:
            os.sched_yield()
        with pytest.raises(TaskDiedError):
            cluster.check()
        faults.restart("ps:0")


def test_a_task_may_leave_when_it_is_given_notice(cluster, faults):
    def handle_notice(task):
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0) if task.index else 1 / 0)

    cluster.run(handle_notice)
    faults.preempt("worker:1", notice=DEADLINE)
    assert cluster["worker:1"].wait(DEADLINE) == 0
    cluster.check()
    faults.preempt("worker:0", notice=DEADLINE)
    assert cluster["worker:0"].wait(DEADLINE) == 1
    with pytest.raises(TaskDiedError, match="ZeroDivisionError"):
        cluster.check()


def test_a_cluster_outlives_the_thread_that_made_it():
    made = []
    thread = threading.Thread(target=lambda: made.append(simcluster.Cluster()))
    thread.start()
    thread.join(DEADLINE)
    with made[0] as cluster:
        assert sum_across(cluster) == 1


def test_an_idle_cluster_does_not_spin(cluster):
    assert sum_across(cluster) == 1
    processes = [psutil.Process(pid) for pid in (launcher().pid, *(task.pid for task in cluster))]

    def cpu_seconds():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    def own_cpu_seconds():
        return sum(os.times()[:2])

    # However loaded the machine is, a process that spins gets as much CPU as this loop does.
    before, end = cpu_seconds(), own_cpu_seconds() + 0.6
    while own_cpu_seconds() < end:
        pass
    assert cpu_seconds() - before < 0.2
