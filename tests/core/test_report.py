"""The report's data and files. What needs a browser is in tests/browser."""

import itertools
import json
import re
from collections import Counter, defaultdict
from html import escape

import pytest

from simcluster import Cluster
from simcluster.history.events import Event
from simcluster.history.journal import CAPACITY
from simcluster.history.layout import MAX_KEPT_NODES, Layout
from simcluster.names import long_name
from simcluster.testbed.report import Outcome, write_index, write_page
from simcluster.testbed.report.graphs import graphs_of
from simcluster.testbed.report.marks import marks_of, tracks_of
from simcluster.testbed.report.page import MAX_LOG_BYTES
from simcluster.wire.graph_pb2 import GraphDef
from tests.report_cases import HOSTILE, PASSED, run_with_faults, spread_hostile_text

END = 99.0


def call(time, method="RunGraph"):
    return Event(time, "ps:0", "call", {"method": method, "source": "client", "step_id": 0})


def reply(time, status="OK", method="RunGraph"):
    return Event(time, "ps:0", "reply", call(time, method).details | {"status": status})


def exited(time):
    return Event(time, "ps:0", "exit", {"pid": 1, "status": -9, "planned": True})


def spans(events, kind="call"):
    return [(m.start, m.end, m.state) for m in marks_of(events, {}, END) if m.kind == kind]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        pytest.param([call(1), reply(2, "ABORTED")], [(1, 2, "failed")], id="failed"),
        pytest.param(
            [call(1), call(2), reply(3), reply(4)], [(1, 3, ""), (2, 4, "")], id="overlapping"
        ),
        pytest.param(
            [call(1), call(2), reply(3)], [(1, END, "unanswered"), (2, 3, "")], id="one hangs"
        ),
        pytest.param(
            [call(1), exited(2), call(3), reply(4)], [(1, 2, "unanswered"), (3, 4, "")], id="killed"
        ),
        pytest.param([call(1), call(2), reply(2), reply(3)], [(1, 3, "")], id="a pushed tensor"),
        pytest.param([reply(1), call(2), reply(3)], [(2, 3, "")], id="its call was overwritten"),
    ],
)
def test_calls_are_paired_with_their_replies(events, expected):
    assert spans(events) == expected


def test_a_task_is_down_from_each_exit_to_its_next_start():
    events = [exited(1), Event(2, "ps:0", "start", {"pid": 2}), exited(3)]
    assert spans(events, "down") == [(1, 2, ""), (3, END, "")]


def test_overlapping_spans_share_as_few_tracks_as_they_can():
    events = [call(1, "A"), call(2, "B"), reply(3, method="A"), call(4, "C"), call(5, "D")]
    tracks = tracks_of(marks_of(events, {}, END))
    assert [[mark.name for mark in track] for track in tracks] == [["A", "C"], ["B"], ["D"]]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A closed cluster, its page and the events of its trace."""
    directory = tmp_path_factory.mktemp("report")
    with Cluster("1w1ps", seed=7) as cluster:
        run_with_faults(cluster, directory)
    page = write_page(cluster, directory / "new" / "run.1", PASSED)
    trace = json.loads(page.with_name("run.1.trace.json").read_text())
    return cluster, page, trace["traceEvents"]


def test_the_page_tells_what_became_of_each_fault(written):
    cluster, page, _ = written
    delay, kill, pause = re.findall(r"<li value=.*?</li>", page.read_text())
    assert page.name == "run.1.html"
    assert f"hit {len(cluster.history.events(kind='hit'))} messages" in delay
    assert f"healed at {cluster.history.events(kind='heal', fault=1)[0].time:.3f} s" in kill
    assert "never fired" in pause
    assert 'id="truncated"' not in page.read_text()


def lanes_of(trace):
    return {e["pid"]: e["args"]["name"] for e in trace if e["name"] == "process_name"}


def test_the_trace_has_a_process_for_each_task_and_names_every_thread(written):
    *_, trace = written
    assert list(lanes_of(trace).values()) == ["client", "chief:0", "worker:0", "ps:0"]
    named = {(e["pid"], e["tid"]) for e in trace if e["name"] == "thread_name"}
    assert {(e["pid"], e["tid"]) for e in trace if e["ph"] != "M"} == named
    assert len({tid for _, tid in named}) == len(named)


def test_slices_of_a_thread_never_overlap(written):
    *_, trace = written
    threads = defaultdict(list)
    for event in trace:
        if event["ph"] == "X":
            assert event["dur"] >= 0
            threads[event["tid"]].append((event["ts"], round(event["ts"] + event["dur"], 3)))
    for slices in threads.values():
        assert all(first[1] <= second[0] for first, second in itertools.pairwise(sorted(slices)))
    # The chief serves a RunGraph or a RegisterGraph of its own within a RunStep.
    assert "call 2" in {e["args"]["name"] for e in trace if e["name"] == "thread_name"}


def test_each_tensor_is_a_flow_between_two_slices(written):
    cluster, _, trace = written
    lanes = lanes_of(trace)
    slices = {(e["tid"], e["ts"]) for e in trace if e["ph"] == "X"}
    starts, ends = ({e["id"]: e for e in trace if e["ph"] == phase} for phase in "sf")
    assert starts.keys() == ends.keys()
    flows = Counter()
    for number, start in starts.items():
        end = ends[number]
        assert {(start["tid"], start["ts"]), (end["tid"], end["ts"])} <= slices
        assert (end["name"], end["cat"], end["bp"]) == (start["name"], start["cat"], "e")
        assert start["ts"] < end["ts"]
        if start["cat"] == "tensor":
            flows[lanes[start["pid"]], lanes[end["pid"]], start["name"]] += 1
    tensors = cluster.history.events(kind="tensor")
    assert tensors
    assert flows == Counter((e.task, e.receiver, e.name) for e in tensors)


def test_the_trace_shows_faults_steps_and_checkpoints(written):
    cluster, _, trace = written
    lanes = lanes_of(trace)

    def shown(category, phase):
        events = [e for e in trace if e.get("cat") == category and e["ph"] == phase]
        return [(lanes[e["pid"]], e["name"]) for e in events]

    delay, kill, _ = (str(handle.fault) for handle in cluster.injector.handles)
    assert set(shown("fault", "i")) == {("ps:0", delay), ("worker:0", delay), ("ps:0", kill)}
    assert len(shown("step", "X")) == len(cluster.history.events(kind="step"))
    assert [step for step in shown("step", "X") if "(" in step[1]] == [
        ("client", "step 8 (failed)")
    ]
    assert {lane for lane, _ in shown("checkpoint", "i")} == {"ps:0"}


def test_partitions_are_joined_at_their_sends_and_receives(written):
    cluster, *_ = written
    graphs = graphs_of(cluster.layout, [task.name for task in cluster.tasks])
    (step,) = (g for g in graphs if any(op == "Sum" for _, _, op, _ in g["nodes"]))
    nodes = step["nodes"]
    crossing = {(nodes[a][3], nodes[b][3]) for a, b in step["edges"] if nodes[a][0] != nodes[b][0]}
    assert crossing == {("to worker:0", "from ps:0"), ("to ps:0", "from worker:0")}


def keep_partition(layout, task, op, tensors, filler=0):
    graph = GraphDef()
    for tensor in tensors:
        node = graph.node.add(name=tensor, op=op)
        node.attr["send_device"].s = long_name("ps:0").encode()
        node.attr["recv_device"].s = long_name("worker:0").encode()
        node.attr["tensor_name"].s = tensor.encode()
    for number in range(filler):
        graph.node.add(name=f"filler{number}", op="NoOp")
    layout.keep_partition(task, graph)


def test_graphs_that_share_a_tensor_name_are_kept_apart(tmp_path):
    layout = Layout(tmp_path)
    for sent, received in (("a", "ab"), ("ab", "a")):
        keep_partition(layout, "ps:0", "_Send", sent)
        keep_partition(layout, "worker:0", "_Recv", received)
    graphs = graphs_of(layout, ["worker:0", "ps:0"])
    assert [(len(g["nodes"]), len(g["edges"])) for g in graphs] == [(4, 2), (2, 1)]


def test_a_partition_that_was_cut_short_is_still_joined(tmp_path):
    layout = Layout(tmp_path)
    keep_partition(layout, "ps:0", "_Send", "ab")
    keep_partition(layout, "worker:0", "_Recv", "a", filler=MAX_KEPT_NODES)
    (graph,) = graphs_of(layout, ["worker:0", "ps:0"])
    assert [part["omitted"] for part in graph["parts"]] == [1, 0]
    assert len(graph["edges"]) == 1


def test_no_text_becomes_markup(tmp_path):
    with Cluster("0c1w1ps") as cluster:
        page = write_page(cluster, tmp_path / "run", spread_hostile_text(cluster)).read_text()
    assert escape(HOSTILE) in page
    assert page.count("</script>") == 2
    assert "<!--" not in page
    assert "<img" not in page


def test_long_logs_and_histories_are_cut_and_the_page_says_so(tmp_path):
    with Cluster("0c1w") as cluster:
        cluster.run(
            lambda task: print("first words", "." * MAX_LOG_BYTES, "last words", flush=True)
        )
        name = "x" * 30_000
        for _ in range(CAPACITY // len(name) + 1):
            cluster.history.record("run", "worker:0", name)
        outcome = Outcome("test_it", "failed", "a lone \udc80", "")
        page = write_page(cluster, tmp_path / "run", outcome).read_text()
    assert "last words" in page
    assert "first words" not in page
    assert f"the last {MAX_LOG_BYTES:,} of" in page
    assert "The history is truncated" in page
    assert r"a lone \udc80" in page


def test_the_index_lists_failures_first(tmp_path):
    pages = {"a.html": ("test_a", "passed"), "b #.html": (HOSTILE, "failed")}
    index = write_index(tmp_path / "new", pages)
    assert index == tmp_path / "new" / "index.html"
    links = re.findall(r'<a href="(.*?)">(.*?)</a>', index.read_text())
    assert links == [("b%20%23.html", escape(HOSTILE)), ("a.html", "test_a")]
    assert "1 failed, 1 passed" in index.read_text()
