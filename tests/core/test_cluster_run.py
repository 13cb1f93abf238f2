import concurrent.futures
import ctypes
import dataclasses
import functools
import importlib
import json
import multiprocessing
import os
import random
import signal
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest

import simcluster
from simcluster import graph as sg
from simcluster.errors import (
    ClusterError,
    ClusterTimeoutError,
    NotFoundError,
    TaskDiedError,
    UsageError,
)
from tests.core.processes import DEADLINE, run_pytest, run_python, write

SEEN = []


@dataclasses.dataclass
class Point:
    x: int

    def note(self):
        SEEN.append(self.x)


class DivergedError(Exception):
    def __init__(self, step, *, loss):
        super().__init__(f"step {step}")
        self.loss = loss


def double(value):
    return 2 * value


def doubled_index(task, offset=0):
    return double(task.index) + offset


def throw(error):
    raise error


def test_results_are_in_task_order(cluster):
    names = cluster.run(lambda task: task.name, on=["ps:0", "worker:1", "chief:0"])
    assert names == ["chief:0", "worker:1", "ps:0"]
    assert cluster.run(lambda task: task.index) == [0, 1]
    assert cluster.run(lambda task: os.getpid(), on=cluster["ps:0"]) == [cluster["ps:0"].pid]


def test_tasks_run_at_once_and_the_last_may_finish_first(cluster, tmp_path):
    os.mkfifo(meeting := tmp_path / "meeting")

    def meet(task):
        return meeting.write_text("hello") if task.index else meeting.read_text()

    assert cluster.run(meet) == ["hello", 5]


def test_the_function_knows_its_task(cluster):
    def describe(task):
        return task.address, task.pid, task.tf_config, task.target, task.seed, sys.argv[1:]

    ps = cluster["ps:0"]
    assert cluster.run(describe, "ps:0") == [
        (ps.address, ps.pid, ps.tf_config, cluster.target, cluster.seed, [])
    ]
    assert cluster.run(lambda _: json.loads(os.environ["TF_CONFIG"]), "ps:0") == [ps.tf_config]


def test_state_lasts_until_a_restart(cluster, faults):
    cluster.run(lambda task: task.state.update(mine=task.index))
    faults.restart("worker:0")
    assert cluster.run(lambda task: task.state) == [{}, {"mine": 1}]


def test_functions_closures_and_partials(cluster):
    offset = 10
    assert cluster.run(doubled_index) == [0, 2]
    assert cluster.run(functools.partial(doubled_index, offset=1)) == [1, 3]
    assert cluster.run(lambda task: doubled_index(task) + offset) == [10, 12]


def test_a_class_of_the_test_module_comes_back_unchanged(cluster):
    method = Point.note
    cluster.run(lambda task: task.state.update(point=Point(task.index)))
    points = cluster.run(lambda task: task.state["point"])
    assert points == [Point(0), Point(1)]
    points[1].note()
    assert (Point.note, SEEN.pop()) == (method, 1)


def test_a_failure_has_its_type_its_traceback_and_its_task(cluster):
    def check(task):
        assert double(task.index) == 0

    with pytest.raises(AssertionError, match="assert 2 == 0") as caught:
        cluster.run(check)
    assert caught.value.__notes__ == ["raised in worker:1"]
    assert "in check\n    assert double(task.index) == 0" in str(caught.value.__cause__)


@pytest.mark.parametrize(
    "error",
    [
        DivergedError(3, loss=1.5),
        NotFoundError("no checkpoint"),
        FileNotFoundError(2, "missing", "a.txt"),
        json.JSONDecodeError("bad", "{", 1),
        subprocess.CalledProcessError(3, "train"),
        pytest.fail.Exception("failed"),
        pytest.skip.Exception("skipped"),
        pytest.xfail.Exception("expected"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_exceptions_arrive_whole(cluster, error):
    with pytest.raises(type(error)) as caught:
        cluster.run(lambda _: throw(error), "ps:0")
    assert str(caught.value) == str(error)
    assert vars(error).items() <= vars(caught.value).items()


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda _: pytest.fail("no good"), pytest.fail.Exception, "no good"),
        (lambda _: sys.exit(3), ClusterError, "SystemExit: 3"),
        (lambda _: throw(ValueError("a\nb", threading.Lock())), ClusterError, "ValueError: .'a"),
        (lambda _: threading.Lock(), UsageError, "result cannot be sent back: .*lock"),
        ("train", UsageError, "takes a function of the task"),
    ],
)
def test_tasks_survive_what_goes_wrong_in_a_call(cluster, function, kind, message):
    with pytest.raises(kind, match=message):
        cluster.run(function)
    assert cluster.run(doubled_index) == [0, 2]


def test_mistakes_are_explained(cluster, faults):
    with pytest.raises(UsageError, match=r"cannot name the cluster.*task\.target"):
        cluster.run(lambda _: cluster.target)
    with pytest.raises(UsageError, match="timeout must be a number"):
        cluster.run(doubled_index, timeout="1")
    faults.kill("worker:1")
    with pytest.raises(ClusterError, match=r"worker:1: it exited with status -9 \(SIGKILL\)"):
        cluster.run(doubled_index)
    cluster.close()
    with pytest.raises(ClusterError, match="the cluster is closed"):
        cluster.run(doubled_index)


def test_a_failure_does_not_wait_for_tasks_that_wait_for_it(cluster):
    with pytest.raises(ZeroDivisionError):
        cluster.run(lambda task: 1 / 0 if task.index else threading.Event().wait())


def test_a_death_in_the_function(cluster):
    def crash(task):
        print("last words", end="")
        os._exit(7)

    with pytest.raises(TaskDiedError, match=r"ps:0 exited with status 7 while .*\nlast words"):
        cluster.run(crash, "ps:0")
    with pytest.raises(TaskDiedError, match="ps:0 died unplanned"):
        cluster.check()


def test_large_arguments_and_results(cluster):
    array = np.arange(3_000_000)
    for index, result in enumerate(cluster.run(lambda task: array + task.index)):
        np.testing.assert_array_equal(result, array + index)


def test_calls_from_several_threads_overlap(cluster):
    cluster.run(lambda task: task.state.update(barrier=threading.Barrier(4)))

    def call(number):
        return cluster.run(lambda task: (task.state["barrier"].wait(DEADLINE), number)[1])

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(4))) == [[number] * 2 for number in range(4)]


def test_a_timeout_leaves_the_task_usable(cluster):
    with pytest.raises(ClusterTimeoutError, match=r"still running in ps:0 after 0\.05 s"):
        cluster.run(lambda _: threading.Event().wait(), "ps:0", timeout=0.05)
    assert cluster.run(lambda task: task.name, "ps:0") == ["ps:0"]


def test_the_timeout_covers_sending_to_a_frozen_task(cluster, faults):
    large = bytes(10_000_000)
    with faults.pause("ps:0"), pytest.raises(ClusterTimeoutError):
        cluster.run(lambda _: len(large), "ps:0", timeout=0.05)
    assert cluster.run(lambda _: len(large), "ps:0") == [len(large)]


def test_a_default_socket_timeout_does_not_reach_the_pipes(cluster_factory):
    socket.setdefaulttimeout(1e-6)
    try:
        assert cluster_factory().run(doubled_index) == [0, 2]
    finally:
        socket.setdefaulttimeout(None)


def test_the_function_sees_the_owners_present_surroundings(monkeypatch, tmp_path, cluster_factory):
    monkeypatch.setenv("SIMCLUSTER_OLD", "1")
    cluster = cluster_factory("1w")
    cluster.run(lambda _: os.environ.update(SIMCLUSTER_OWN="2"))
    monkeypatch.delenv("SIMCLUSTER_OLD")
    monkeypatch.setenv("SIMCLUSTER_NEW", "3")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(write(tmp_path / "lib/late.py", "VALUE = 4").parent)

    def look(task):
        values = [os.environ.get(f"SIMCLUSTER_{name}") for name in ("OLD", "OWN", "NEW")]
        return values, os.getcwd(), importlib.import_module("late").VALUE

    assert cluster.run(look) == [([None, "2", "3"], os.getcwd(), 4)]
    assert cluster_factory("1w").run(look) == [([None, None, "3"], os.getcwd(), 4)]


def test_tasks_share_no_random_stream(cluster):
    first, second = cluster.run(lambda _: {random.random(), np.random.rand()})
    assert first.isdisjoint(second)


def test_sessions_inside_tasks(cluster):
    def counter():
        with sg.Graph() as graph, sg.device("ps:0"):
            count = sg.variable(0, name="count")
            return graph, count, count.assign_add(1), sg.initializer()

    def add(task):
        graph, _, increment, _ = counter()
        with simcluster.Session(task.address, graph) as session:
            session.run(increment)

    graph, count, _, initialise = counter()
    with cluster.session(graph=graph) as session:
        session.run(initialise)
        cluster.run(add, "*")
        assert session.run(count) == 4


def test_each_call_in_a_row_can_handle_signals(cluster):
    def handle(task):
        caught = []
        signal.signal(signal.SIGUSR1, lambda number, _: caught.append(number))
        signal.raise_signal(signal.SIGUSR1)
        return caught

    for _ in range(50):
        assert cluster.run(handle) == [[signal.SIGUSR1]] * 2


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_inside_a_task(cluster, method):
    def work(task):
        with multiprocessing.get_context(method).Pool(1) as pool:
            return pool.map(abs, [-1, -2])

    assert cluster.run(work, "ps:0") == [[1, 2]]


def test_all_output_reaches_the_log(cluster, faults):
    def speak(task):
        print("python é")
        os.write(2, b"native \xff\n")
        ctypes.CDLL(None).puts(b"buffered C")
        return subprocess.run("echo child; cat; exit 3", shell=True).returncode

    assert cluster.run(speak, "ps:0") == [3]
    faults.restart("ps:0")
    cluster.run(lambda _: print("unfinished", end=""), "ps:0")
    cluster.close()
    assert cluster["ps:0"].log == "python é\nnative \ufffd\nbuffered C\nchild\nunfinished"
    assert cluster["worker:0"].log == ""


@pytest.mark.parametrize("mode", ["importlib", "prepend"])
def test_import_modes(tmp_path, mode):
    write(tmp_path / "suite/__init__.py", "")
    write(tmp_path / "suite/helpers.py", "def triple(x): return 3 * x")
    write(tmp_path / "suite/conftest.py", "def one(): return 1")
    source = """
        import pytest
        from . import helpers
        from .conftest import one

        class Box:
            def __init__(self, value): self.value = value

        def work(task):
            assert helpers.triple(task.index) == 0
            return Box(one())

        class TestRun:
            def method(self, task): return work(task)

            def test_it(self, cluster):
                (box,) = cluster.run(self.method, "worker:0")
                assert (type(box), box.value) == (Box, 1)
                with pytest.raises(AssertionError, match="assert 3 == 0"):
                    cluster.run(work)
    """
    write(tmp_path / "suite/test_user.py", source)
    run_pytest(tmp_path, f"--import-mode={mode}").assert_passed(1)


def test_a_script_needs_no_main_guard_and_imports_nothing_heavy(tmp_path):
    write(tmp_path / "neighbour.py", "def one(): return 1")
    source = """
        import sys, neighbour, simcluster
        print("once")
        class Box: pass
        def work(task): return Box, neighbour.one()
        with simcluster.Cluster("1w", seed=1) as cluster:
            print(cluster.run(work) == [(Box, 1)])
            cluster.faults.restart("worker:0")
        print({"numpy", "grpc", "google.protobuf", "faker"} & sys.modules.keys())
    """
    done = run_python("-W", "error", write(tmp_path / "script.py", source))
    assert (done.stdout, done.stderr) == ("once\nTrue\nset()\n", "")
