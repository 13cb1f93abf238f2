"""Nothing outlives its owner."""

import gc
import json
import os
import signal
import threading

import psutil
import pytest

import simcluster
from simcluster.testbed.launcher import launcher
from tests.core.processes import DEADLINE, eventually, is_running, python, run_python, write

OWNER = """
    import json, os, signal, subprocess, sys
    import psutil, simcluster
    from simcluster import graph as sg
    from simcluster.testbed.launcher import launcher

    def start_children(task):
        sessions = [False, True] if "portable" not in sys.modules else [False]
        task.state["children"] = [
            subprocess.Popen(["sleep", "600"], start_new_session=new) for new in sessions
        ]

    signal.signal(signal.SIGINT, signal.default_int_handler)
    cluster = simcluster.Cluster("1w1ps")
    with sg.Graph() as graph:
        with sg.device("ps:0"):
            large = sg.random_uniform((500, 500))
        with sg.device("worker:0"):
            total = sg.sum(large)
    with cluster.session(graph=graph) as session:
        assert session.run(total) > 0
    cluster.faults.restart("ps:0")
    cluster.run(start_children, ["worker:0", "ps:0"])
    cluster.faults.pause("ps:0")
    pids = [process.pid for process in psutil.Process().children(recursive=True)]
    print(json.dumps({"server": launcher().pid, "all": pids}), flush=True)
    exec(sys.stdin.readline())
"""

# What can be shown of other systems here: the portable branches, except for their credentials call.
PORTABLE = """
    from simcluster import system
    system.LINUX = False
    system.peer_is_same_user = lambda connection: True
"""


@pytest.fixture
def temporary(tmp_path_factory):
    # Short enough for the names of socket files.
    return tmp_path_factory.mktemp("t")


def tell(owner, code):
    owner.stdin.write(f"{code}\n")
    owner.stdin.flush()


def assert_nothing_is_left(pids, temporary):
    eventually(lambda: not any(map(is_running, pids["all"])))
    assert list(temporary.iterdir()) == []


def fork_and_be_killed(owner, pids):
    # The fork lives until the owner's input is closed, which is after the checks.
    tell(owner, "os.kill(os.getpid(), 9) if os.fork() else sys.stdin.read()")


def terminate_all(owner, pids):
    for pid in (pids["server"], owner.pid):
        os.kill(pid, signal.SIGTERM)


ENDINGS = {
    "exit without closing": lambda owner, _: tell(owner, "pass"),
    "Ctrl-C": lambda owner, _: os.killpg(owner.pid, signal.SIGINT),
    "SIGKILL": lambda owner, _: owner.kill(),
    "SIGKILL of the group": lambda owner, _: os.killpg(owner.pid, signal.SIGKILL),
    "SIGTERM to the server too": terminate_all,
    "SIGKILL after a fork": fork_and_be_killed,
}


@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS)
def test_however_the_owner_ends(tmp_path, temporary, end):
    with python(write(tmp_path / "owner.py", OWNER), TMPDIR=temporary) as owner:
        pids = json.loads(owner.stdout.readline())
        assert len(pids["all"]) == 8
        for pid in pids["all"]:
            shared = [part.path for part in psutil.Process(pid).memory_maps()]
            assert not [path for path in shared if path.startswith("/dev/shm")]
        end(owner, pids)
        owner.wait(DEADLINE)
        assert_nothing_is_left(pids, temporary)
        errors = owner.communicate(timeout=DEADLINE)[1]
    assert errors.splitlines()[-1:] in ([], ["KeyboardInterrupt"]), errors


def test_on_other_systems(tmp_path, temporary):
    write(tmp_path / "portable.py", PORTABLE)
    write(tmp_path / "sitecustomize.py", "import portable")
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    with python(write(tmp_path / "owner.py", OWNER), TMPDIR=temporary, PYTHONPATH=path) as owner:
        pids = json.loads(owner.stdout.readline() or pytest.fail(owner.stderr.read()))
        assert sum(path.is_socket() for path in temporary.iterdir()) == 3
        owner.kill()
        assert_nothing_is_left(pids, temporary)


def test_a_fork_that_exits_leaves_the_cluster_alone(tmp_path, temporary):
    source = """
        import os, sys, simcluster
        with simcluster.Cluster("1w") as cluster:
            if not os.fork():
                sys.exit()
            cluster.faults.restart("worker:0") if os.wait()[1] == 0 else sys.exit(1)
            cluster.run(lambda task: print("still here"))
        print(cluster["worker:0"].log, end="")
    """
    done = run_python(write(tmp_path / "owner.py", source), TMPDIR=temporary)
    assert (done.stdout, done.stderr, list(temporary.iterdir())) == ("still here\n", "", [])


def test_a_killed_fork_server_is_reported_and_replaced(tmp_path, temporary):
    source = """
        import os, subprocess, simcluster
        from simcluster.testbed.launcher import launcher
        cluster = simcluster.Cluster("1w0c")
        (child,) = cluster.run(lambda _: subprocess.Popen(["sleep", "600"]).pid)
        print(child, cluster["worker:0"].pid)
        os.kill(launcher().pid, 9)
        cluster["worker:0"].wait()
        print(str(*cluster.problems()).splitlines()[0])
        cluster.faults.restart("worker:0")
        print(cluster.run(lambda task: task.name))
    """
    done = run_python(write(tmp_path / "owner.py", source), TMPDIR=temporary)
    pids, problem, names = done.stdout.splitlines()
    assert "the fork server exited with status -9" in problem
    assert (names, done.stderr) == ("['worker:0']", "")
    assert_nothing_is_left({"all": list(map(int, pids.split()))}, temporary)


def test_a_daemon_lives_as_long_as_its_task(cluster, faults):
    def start_daemon(task):
        return int(os.popen("setsid sleep 600 >/dev/null & echo $!").read())

    first, second = cluster.run(start_daemon)
    faults.kill("worker:0")
    assert (is_running(first), is_running(second)) == (False, True)


def test_fifty_clusters_leak_nothing():
    def use():
        with simcluster.Cluster("1w") as cluster:
            cluster.run(lambda task: task.name)
            cluster.faults.restart("worker:0")
            cluster.session().list_devices()
        return cluster

    def descriptors():
        return psutil.Process().num_fds(), server.num_fds()

    directory = use().layout.directory.parent
    server = psutil.Process(launcher().pid)
    gc.collect()
    before = descriptors(), set(threading.enumerate()), set(directory.iterdir()), server.children()
    # Closing must be enough, without the garbage collector.
    clusters = [use() for _ in range(50)]
    eventually(lambda: all(now <= then for now, then in zip(descriptors(), before[0], strict=True)))
    eventually(lambda: set(threading.enumerate()) <= before[1])
    assert server.children() == before[3]
    del clusters
    gc.collect()
    assert set(directory.iterdir()) <= before[2]


def test_a_low_soft_limit_on_descriptors_is_raised(tmp_path):
    source = """
        import resource, simcluster
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 512))
        with simcluster.Cluster("16w") as cluster:
            print(cluster.run(lambda _: resource.getrlimit(resource.RLIMIT_NOFILE), "worker:0"))
    """
    done = run_python(write(tmp_path / "owner.py", source))
    assert done.stdout == "[(512, 512)]\n", done.stderr
