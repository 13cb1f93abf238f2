"""Our own client, on a cluster and in the caller's process."""

import collections
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import simcluster
from simcluster import errors
from simcluster import graph as sg
from simcluster.faults import op, rpc
from simcluster.graph.graphdef import export_graph
from tests.core.processes import run_python

both_paths = pytest.mark.parametrize("same_host", [True, False], ids=["same host", "grpc"])


def scaled():
    with sg.Graph() as graph:
        with sg.device("ps:0"):
            scale = sg.variable(np.float32(2), name="scale")
        with sg.device("worker:1"):
            x = sg.placeholder("float32", (None,), name="x")
            y = sg.identity(x * scale, name="y")
        return graph, x, y, sg.initializer()


@pytest.fixture
def model(cluster):
    graph, x, y, initialise = scaled()
    with cluster.session(graph=graph) as session:
        session.run(initialise)
        yield session, x, y


def test_results_have_the_form_of_the_fetches(model):
    session, x, y = model
    pair = collections.namedtuple("pair", "left right")
    with y.graph:
        nothing = sg.group(y)
    result = session.run({"a": [y, "y:0"], "b": pair(nothing, ("scale:0", "y"))}, {x: [1, 2]})
    assert [value.tolist() for value in result["a"]] == [[2, 4], [2, 4]]
    assert result["b"] == pair(None, (2, None))
    assert type(result["b"].right[0]) is np.float32


@pytest.mark.parametrize("scheme", ["grpc://", ""])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_serialized_graphs_run_by_name_at_any_spelling_of_the_target(cluster, scheme, host):
    graph, _, _, initialise = scaled()
    port = cluster["worker:0"].address.rpartition(":")[2]
    data = export_graph(graph.nodes).SerializeToString()
    with simcluster.Session(f"{scheme}{host}:{port}", data) as session:
        session.run(initialise.name)
        assert session.run("y:0", {"x:0": np.array([3.0])}).tolist() == [6]
    assert {event.task for event in cluster.history.events("step")} == {"worker:0"}


@pytest.mark.parametrize("target", ["", "local"])
def test_a_local_session_needs_no_cluster_and_leaves_no_thread(target):
    threads = set(threading.enumerate())
    with sg.Graph() as graph:
        total = sg.variable(np.zeros(2, "float32"))
        x = sg.placeholder("float32", (2,))
        with sg.device("/device:CPU:1"):
            doubled = x * 2
        assign, initialise = total.assign(x), sg.initializer()
    with simcluster.Session(target, graph, {"device_count": {"CPU": 2}}) as session:
        assert len(session.list_devices()) == 2
        fed = np.ones(2, "float32")
        session.run(initialise)
        assert session.run([assign, doubled], {x: fed})[1].tolist() == [2, 2]
        fed[:] = 5
        session.run(total)[:] = 7
        assert session.run(total).tolist() == [1, 1]
    assert set(threading.enumerate()) <= threads


def test_a_growing_graph_is_sent_as_it_grows(cluster_session, cluster):
    with sg.device("worker:0"):
        first = sg.constant(1.0) + 1
        assert cluster_session.run(first) == 2
        assert cluster_session.run(first * 3) == 6
    assert len(cluster.history.events("call", method="ExtendSession")) == 1


@pytest.mark.parametrize(
    ("value", "message"),
    [([[1.0]], r"shape \[\?\]"), ("text", "cannot feed"), ([[1], [1, 2]], "cannot feed")],
)
def test_a_bad_feed_names_the_tensor(model, value, message):
    session, x, y = model
    with pytest.raises(errors.InvalidArgumentError, match=message) as raised:
        session.run(y, {x: value})
    assert "x:0" in str(raised.value)


@pytest.mark.parametrize("value", [1.5, 2**40, np.array(2**40)])
def test_an_integer_feed_is_never_rounded_or_wrapped(cluster_session, value):
    x = sg.placeholder("int32", ())
    with pytest.raises(errors.InvalidArgumentError):
        cluster_session.run(x + 1, {x: value})


def test_misuse_is_refused_before_anything_is_sent(model):
    session, _, y = model
    with pytest.raises(errors.UsageError, match="not in this session's graph"):
        session.run(scaled()[2])
    with pytest.raises(errors.UsageError, match="expected a tensor"):
        session.run(3)
    with pytest.raises(errors.UsageError, match="GraphDef"):
        simcluster.Session(session.target, b"\xff\xff")
    with pytest.raises(errors.InvalidArgumentError, match=r"127\.0\.0\.1:2222"):
        simcluster.Session("nowhere")
    session.close()
    with pytest.raises(errors.UsageError, match="closed"):
        session.run(y)


@both_paths
def test_threads_share_a_session(cluster_factory, same_host):
    graph, x, y, initialise = scaled()
    with cluster_factory(same_host=same_host).session(graph=graph) as session:
        session.run(initialise)
        inputs = [np.full(size, size, "float32") for size in [1, 20_000, 7, 300_000] * 25]
        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(lambda fed: session.run(y, {x: fed}), inputs))
    for fed, result in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(result, 2 * fed)


@both_paths
def test_a_restarted_master_aborts_the_old_session_and_serves_a_new_one(cluster_factory, same_host):
    cluster = cluster_factory(same_host=same_host)
    graph, x, y, initialise = scaled()
    old = cluster.session(graph=graph)
    old.run(initialise)
    with cluster.faults.kill("chief:0"), pytest.raises(errors.UnavailableError):
        old.run(y, {x: [1]})
    with pytest.raises(errors.AbortedError):
        old.run(y, {x: [1]})
    new = cluster.session(graph=graph)
    assert new.run(y, {x: [1]}) == [2]
    assert cluster["ps:0"].live_counts()["sessions"] == 1, "the dead master's session is dropped"


@both_paths
@pytest.mark.parametrize(
    ("link", "method"), [(("ps:0", "worker:1"), "RecvTensor"), (("client", "chief:0"), "RunStep")]
)
def test_closing_cancels_a_running_step(cluster_factory, same_host, link, method):
    cluster = cluster_factory(same_host=same_host)
    graph, x, y, initialise = scaled()
    session = cluster.session(graph=graph)
    session.run(initialise)
    lost = cluster.faults.drop(*link, at=rpc(method))
    with ThreadPoolExecutor() as pool:
        step = pool.submit(session.run, y, {x: [1]})
        lost.wait()
        session.close()
        assert isinstance(step.exception(), errors.CancelledError)


def test_a_trigger_finds_an_op_that_would_be_optimised_away(faults, cluster_session):
    with sg.device("worker:0"):
        outer = sg.add(sg.add(1.0, 2.0, name="inner"), 3.0)
    assert cluster_session.run(outer) == 6
    faults.kill("worker:0", at=op("inner"))
    with pytest.raises(errors.UnavailableError):
        cluster_session.run(outer)


def test_reset_clears_variables_and_ends_sessions(cluster, model):
    session, x, y = model
    simcluster.Session.reset(cluster.target)
    with pytest.raises(errors.AbortedError):
        session.run(y, {x: [1]})
    with pytest.raises(errors.FailedPreconditionError, match="scale"):
        cluster.session(graph=y.graph).run(y, {x: [1]})


def test_the_default_path_and_plain_grpc_tell_the_same_story(cluster_factory):
    def calls(same_host):
        cluster = cluster_factory(same_host=same_host)
        graph, x, y, initialise = scaled()
        session = cluster.session(graph=graph)
        session.run(initialise)
        assert session.run(y, {x: [4]}) == [8]
        events = cluster.history.events("call")
        return sorted((e.source, e.task, e.method) for e in events)

    assert ("worker:1", "ps:0", "RecvTensor") in calls(True)
    assert calls(True) == calls(False)


def test_bfloat16_is_loaded_only_by_tasks_that_meet_it(cluster, cluster_session):
    with sg.device("worker:1"):
        x = sg.placeholder("float32", ())
        rounded = x.astype("bfloat16").astype("float32")
    assert cluster_session.run(rounded, {x: 257}) == 256
    assert cluster.run(lambda task: "ml_dtypes" in sys.modules) == [False, True]


def test_a_refused_extension_leaves_the_session_as_it_was(model):
    session, x, y = model
    with sg.Graph() as other:
        sg.placeholder("int32", (), name="x")
    with pytest.raises(errors.InvalidArgumentError, match="'x'"):
        session.extend(export_graph(other.nodes))
    assert session.run(y, {x: [1.5]}) == [3]


def test_a_cluster_def_cannot_name_one_task_twice(cluster):
    tasks = dict.fromkeys([0, 1], cluster["chief:0"].address)
    session = cluster.session({"cluster_def": {"job": [{"name": "w", "tasks": tasks}]}})
    with pytest.raises(errors.InvalidArgumentError, match="both w:0 and w:1"):
        session.list_devices()


def test_a_forked_process_gets_its_own_answers(cluster):
    script = """if True:
        import os, sys, simcluster
        from simcluster import graph as sg
        x = sg.placeholder("int32", ())
        y, session = x + 1, simcluster.Session(sys.argv[1])
        session.run(y, {x: 0})
        child = os.fork()
        assert all(session.run(y, {x: child}, timeout=10) == child + 1 for _ in range(200))
        sys.exit(child and os.waitstatus_to_exitcode(os.wait()[1]))
    """
    result = run_python("-c", script, cluster.target)
    assert result.returncode == 0, result.stderr


def test_a_cluster_def_can_borrow_a_task_whose_master_has_the_same_name(cluster, cluster_factory):
    other = cluster_factory("1w")
    tasks = {0: cluster["chief:0"].address, 1: other["worker:0"].address}
    with sg.Graph() as graph, sg.device("worker:1"):
        one = sg.constant(1)
    config = {"cluster_def": {"job": [{"name": "worker", "tasks": tasks}]}}
    borrower = cluster.session(config, graph=graph)
    assert borrower.run(one) == 1
    other.session().list_devices()
    assert borrower.run(one) == 1


@both_paths
def test_a_master_that_answers_is_not_blamed_for_a_dead_task(cluster_factory, same_host):
    cluster = cluster_factory(same_host=same_host)
    cluster.faults.kill("ps:0")
    with pytest.raises(errors.DeadlineExceededError, match="waits for ps:0"):
        cluster.session({"operation_timeout_in_ms": 400}).list_devices()
    with pytest.raises(errors.UnavailableError, match=r"^UNAVAILABLE: ps:0 at"):
        simcluster.Session.reset(cluster.target)
