import contextlib
import json
import os
import re
import signal
import socket

import pytest

import simcluster
from simcluster import graph as sg
from simcluster import system
from simcluster.errors import PermissionDeniedError, UsageError
from simcluster.services import task as task_service
from simcluster.testbed import standalone
from tests.core.processes import DEADLINE, eventually, is_running, python, run_python

COMMAND = ("-m", "simcluster")


def add_across(target, first, second):
    with sg.Graph() as graph:
        with sg.device(first):
            value = sg.placeholder("int32", ())
            doubled = value * 2
        with sg.device(second):
            total = doubled + 1
    with simcluster.Session(target, graph) as session:
        return session.run(total, {value: 20}, timeout=DEADLINE)


def tf_config(spec, job, index=0):
    return json.dumps({"cluster": spec, "task": {"type": job, "index": index}})


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGKILL, -9)]
)
def test_up_runs_until_a_signal(number, status):
    with python(*COMMAND, "up", "1w1ps", "--json") as up:
        ready = json.loads(up.stdout.readline())
        assert list(ready) == ["spec", "target", "data_target", "pids"]
        assert list(ready["pids"]) == ["chief:0", "worker:0", "ps:0"]
        assert ready["target"] == f"grpc://{ready['spec']['chief'][0]}"
        assert add_across(ready["target"], "ps:0", "worker:0") == 41
        up.send_signal(number)
        assert (up.communicate(timeout=DEADLINE), up.returncode) == (("", ""), status)
    eventually(lambda: not any(map(is_running, ready["pids"].values())))


def test_up_reports_deaths_and_ends_with_the_last_task():
    with python(*COMMAND, "up", "1w") as up:
        chief, worker = (int(up.stdout.readline().split()[-1]) for _ in range(2))
        assert up.stdout.readline().startswith("Ready at grpc://127.0.0.1:")
        os.kill(worker, signal.SIGKILL)
        assert "worker:0 died unplanned" in up.stderr.readline()
        os.kill(chief, signal.SIGKILL)
        assert up.wait(DEADLINE) == 1
        assert re.search(r"(?s)chief:0 died unplanned.*every task has exited", up.stderr.read())


def test_up_refuses_a_bad_topology():
    done = run_python(*COMMAND, "up", "2x")
    assert done.returncode == 2
    assert re.fullmatch(r"simcluster: bad topology '2x'.* such as 2w1ps.*\n", done.stderr)


def test_served_tasks_make_a_cluster():
    with contextlib.ExitStack() as stack:
        ports = [
            stack.enter_context(system.hold_port(host)).getsockname()[1]
            for host in ("127.0.0.1", "::1")
        ]
        spec = {"worker": {"37": f"localhost:{ports[0]}"}, "ps": [f"[::1]:{ports[1]}"]}
        servers = [
            stack.enter_context(python(*COMMAND, "serve", TF_CONFIG=tf_config(spec, *task)))
            for task in (("worker", 37), ("ps", 0))
        ]
        targets = [server.stdout.readline().split()[-1] for server in servers]
        assert targets == [f"grpc://localhost:{ports[0]}", f"grpc://[::1]:{ports[1]}"]
        for target in targets:
            assert add_across(target, "ps:0", "worker:37") == 41
        for server, number in zip(servers, (signal.SIGINT, signal.SIGTERM), strict=True):
            server.send_signal(number)
            assert (server.communicate(timeout=DEADLINE), server.returncode) == (("", ""), 0)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_serve_says_when_the_port_is_in_use(host):
    with socket.create_server(("127.0.0.1", 0)) as rival:
        address = f"{host}:{rival.getsockname()[1]}"
        with python(*COMMAND, "serve", TF_CONFIG=tf_config({"ps": [address]}, "ps")) as server:
            assert server.stdout.readline() == ""
            assert server.wait(DEADLINE) == 1
            assert re.search("cannot listen on .*; is it in use", server.stderr.read())


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "host.invalid"])
def test_serve_refuses_other_interfaces_before_it_binds(host, monkeypatch):
    monkeypatch.setattr(task_service, "GrpcServer", lambda *_: pytest.fail("it would listen"))
    monkeypatch.setattr(system, "keep_freed_memory", lambda: None)
    with pytest.raises(PermissionDeniedError, match="only loopback addresses"):
        standalone.serve(tf_config({"ps": [f"{host}:2222"]}, "ps"), ())


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" ", "it is not set"),
        ("{'cluster': {}}", "double quotes"),
        ("[]", "not a JSON object"),
        ('{"cluster": {"ps": ["localhost:1"]}}', "it has no 'task'"),
        (tf_config({"ps": ["localhost:1"]}, "ps", 1), "no task ps:1; the tasks are ps:0"),
        (tf_config({"ps": ["localhost"]}, "ps"), "malformed address 'localhost'"),
        (tf_config({"ps": "localhost:1"}, "ps"), "job ps needs a list of addresses"),
        (tf_config({"ps": 1}, "ps"), "job ps needs a list of addresses"),
    ],
)
def test_serve_explains_a_bad_tf_config(text, reason):
    with pytest.raises(UsageError, match=f"bad TF_CONFIG: .*{reason}.*A valid one is"):
        standalone.serve(text, ())


def test_demo(tmp_path):
    done = run_python(*COMMAND, "demo", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"(?s)Lost the ps.*restored step 30.*step  60.*accuracy", done.stdout)
    assert "ps:0" in (tmp_path / re.search("Report: (.*)", done.stdout)[1]).read_text()


def test_a_reader_may_leave_early():
    with python(*COMMAND, "ops") as ops:
        ops.stdout.close()
        assert ops.stderr.read() == ""


def test_ops(tmp_path):
    assert {"MatMul", "SaveV2"} < set(run_python(*COMMAND, "ops").stdout.split())
    graph = tmp_path / "graph.pbtxt"
    graph.write_text('node { name: "a" op: "NoOp" } node { name: "b" op: "Teleport" }')
    done = run_python(*COMMAND, "ops", graph)
    assert done.stdout == "Teleport is not supported (first used by node 'b')\n"
    assert done.returncode == 1
