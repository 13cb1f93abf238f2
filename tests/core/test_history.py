"""The record of a cluster: its events, queries, waits, bounds and live counts."""

import collections
import pickle
import subprocess
import sys

import numpy as np
import pytest

from simcluster import errors
from simcluster import graph as sg
from simcluster.faults import after, log, op, rpc, step, tensor, write
from simcluster.history.events import KINDS
from simcluster.history.journal import Journal, read_journal
from tests.fault_rig import DEADLINE, PATHS, eventually, failure_of, running_rig

SMALL_RING = 4 << 16


@pytest.fixture(params=PATHS)
def rig(request):
    with running_rig(PATHS[request.param]) as rig:
        yield rig


def save(rig, prefix):
    with rig.graph:
        return sg.Saver().save(rig.session, prefix)


def test_causes_come_before_their_effects_across_tasks(rig):
    for _ in range(20):
        rig.run("train")
    events = rig.history.events(["step", "tensor", "update"])[3:]
    assert [(event.kind, event.task, event.details.get("name")) for event in events] == 20 * [
        ("step", "chief:0", None),
        ("tensor", "ps:0", "w:0"),
        ("tensor", "worker:0", "change:0"),
        ("update", "ps:0", "w"),
    ]
    assert len({event.step_id for event in events if event.kind != "step"}) == 20


def test_a_call_is_found_by_the_name_of_its_trigger(rig):
    call = rig.history.wait_for(rpc("RunStep"), timeout=None)
    assert rig.history.events("rpc", method="RunStep") == [call]


def test_every_kind_is_recorded_and_outlives_the_cluster(rig, tmp_path):
    rig.run("train")
    save(rig, tmp_path / "model")
    rig.cluster.run(lambda task: None)
    with rig.faults.fail("ps:0"):
        failure_of(rig.run)
    rig.cluster.close()
    events = rig.history.events()
    assert {event.kind for event in events} == set(KINDS)
    assert [event.time for event in events] == sorted(event.time for event in events)
    assert pickle.loads(pickle.dumps(events)) == events
    for tasks in ("chief:0", "worker:0", "ps:0"):
        own = rig.history.events(task=tasks)
        assert (own[0].kind, own[-1].kind) == ("start", "exit")


def test_queries(rig):
    rig.run("train")
    events = rig.history.events
    (sent,) = events("tensor", "/job:ps/task:0")
    assert (sent.receiver, sent.variable, sent.bytes) == ("worker:0", "w", 16)
    assert events("tensor", receiver="/job:worker/task:0") == [sent]
    calls = events("call", ["ps:*", "worker:*"], method="RunGraph", step_id=sent.step_id)
    assert collections.Counter(call.source for call in calls) == {"chief:0": 2}
    assert "ps:0 tensor receiver=worker:0 name=w:0" in str(sent)
    with pytest.raises(AttributeError, match="only receiver, step_id"):
        _ = sent.size
    for query, valid in [
        ({"kind": "calls"}, "call, reply"),
        ({"task": "ps:1"}, "ps:0"),
        ({"kind": "call", "metod": "RunGraph"}, "method, source"),
        ({"method": "Rungraph"}, "RunGraph"),
        ({"source": "chef:0"}, "chief:0"),
    ]:
        with pytest.raises(errors.UsageError, match=valid):
            events(**query)


def test_a_killed_task_keeps_its_events_and_its_successor_adds_to_them(rig):
    rig.faults.kill("ps:0", at=rpc("RunGraph", nth=3, when="after"), restart_after=0)
    assert [failure_of(rig.run, "bump") for _ in range(3)] == ["OK", "OK", "UNAVAILABLE"]
    rig.connect().run("init")
    events = rig.history.events(["start", "update", "fault", "exit"], "ps:0")
    kinds = ["start", *["update"] * 5, "fault", "exit", "start", "update", "update"]
    assert [event.kind for event in events] == kinds


def test_wait_for_finds_what_has_happened(rig, tmp_path):
    wait_for = rig.history.wait_for
    rig.run("train")
    save(rig, tmp_path / "model")
    rig.cluster.run(lambda task: print("loss 0.25"))
    assert wait_for(step(2)) == rig.history.events("step")[1]
    assert wait_for(rpc("RecvTensor", when="after", source="ps:0")).task == "worker:0"
    assert wait_for(tensor("change")).receiver == "ps:0"
    assert wait_for(write("model.index")).path == str(tmp_path / "model.index")
    assert wait_for(log("loss")).line == "loss 0.25"
    assert wait_for(lambda event: event.kind == "checkpoint").action == "save"
    began = rig.history.now
    assert wait_for(after(0.02)).time >= began + 0.02


@pytest.mark.parametrize("trigger", [step(5), op("y", nth=3), tensor("w", nth=3)], ids=str)
def test_wait_for_waits(rig, trigger):
    waiting = rig.in_background(rig.history.wait_for, trigger)
    eventually(lambda: rig.run() is not None and waiting.done())
    assert waiting.result().kind == trigger.kind


def test_wait_for_has_a_deadline(rig):
    with pytest.raises(errors.ClusterTimeoutError, match=r"step\(3\) .* 1 of 3 matched"):
        rig.history.wait_for(step(3), timeout=0.01)
    for trigger in [rpc("Reset"), tensor("y"), op("y"), write("*"), log("x"), after(99), callable]:
        with pytest.raises(TimeoutError, match="No task is waiting"):
            rig.history.wait_for(trigger, timeout=0.01)
    with pytest.raises(errors.UsageError, match="takes a trigger"):
        rig.history.wait_for("step")


def await_counts(rig, expected):
    eventually(lambda: rig.history.counts() == expected, rig.history.counts)


def test_closing_a_session_frees_all_that_it_held(rig):
    baseline = rig.history.counts()
    with rig.connect(config={"isolate_session_state": True}) as session:
        session.run("init")
        session.run("train", {"x:0": np.ones(4)})
        ps = rig.history.counts("ps:0")["ps:0"]
        assert (ps["sessions"], ps["handles"]) == (2, 4)
    await_counts(rig, baseline)


def test_a_cancelled_step_frees_what_it_held(rig):
    baseline = rig.history.counts()
    rig.faults.hold("worker:0", "ps:0", at=tensor("change"))
    with rig.connect() as session:
        stuck = rig.in_background(session.run, "train", {"x:0": np.ones(4)})
        rig.await_diagnosis("tensor 'change:0' from worker:0 to ps:0 is held")
        assert rig.history.counts()["ps:0"]["steps"] == 1
    assert failure_of(stuck.result, DEADLINE) == "CANCELLED"
    await_counts(rig, baseline)
    assert "is held" not in rig.cluster.diagnose()


def test_steps_that_time_out_or_fail_free_what_they_held(rig):
    rig.run("train")
    baseline, faults = rig.history.counts(), rig.faults
    for arm, code in [
        (lambda: faults.partition("ps:0", "worker:0"), "DEADLINE_EXCEEDED"),
        (lambda: faults.hold("chief:0", "worker:0"), "DEADLINE_EXCEEDED"),
        (lambda: faults.partition("chief:0", "worker:0"), "DEADLINE_EXCEEDED"),
        (lambda: faults.pause("worker:0"), "DEADLINE_EXCEEDED"),
        (lambda: faults.partition("ps:0", "worker:0", refuse=True), "UNAVAILABLE"),
        (lambda: faults.partition("chief:0", "worker:0", refuse=True), "UNAVAILABLE"),
        (lambda: faults.fail("worker:0", code="INTERNAL"), "INTERNAL"),
        (lambda: faults.out_of_memory("worker:0"), "RESOURCE_EXHAUSTED"),
    ]:
        with arm() as fault:
            timeout = 0.1 if code == "DEADLINE_EXCEEDED" else None
            assert failure_of(rig.run, "train", timeout=timeout) == code
        eventually(
            lambda: rig.history.counts() == baseline,
            lambda fault=fault: (fault, rig.history.counts()),
        )


def test_the_ring_keeps_the_newest_records_in_a_fixed_size(tmp_path):
    path = tmp_path / "journal"
    for start in range(0, 50_000, 10_000):
        journal = Journal(path, SMALL_RING)
        for number in range(start, start + 10_000):
            journal.add("count", number)
        journal.close()
    records, end, lost = read_journal(path)
    assert lost
    assert 4000 < len(records) < 10_000
    assert [record[2] for record in records] == list(range(50_000 - len(records), 50_000))
    assert path.stat().st_size < SMALL_RING + 100
    assert read_journal(path, end) == ([], end, False)


def test_a_huge_text_is_cut(tmp_path):
    journal = Journal(tmp_path / "journal", SMALL_RING)
    journal.add("reply", "\N{SNOWMAN}" * 100_000, 7)
    assert read_journal(tmp_path / "journal")[0][0][2:] == ("\N{SNOWMAN}" * 2000, 7)


WRITER = f"""
import itertools, pathlib, sys
from simcluster.history.journal import Journal
journal = Journal(pathlib.Path(sys.argv[1]), {SMALL_RING})
for number in itertools.count():
    journal.add("count", number, "x" * (number % 200))
"""


def test_a_ring_can_be_read_while_it_wraps_and_after_its_writer_is_killed(tmp_path):
    path, position, last, may_skip = tmp_path / "journal", 0, -1, False

    def read_on():
        nonlocal position, last, may_skip
        records, position, lost = read_journal(path, position)
        may_skip |= lost
        for _, _, number, text in records:
            assert number > last if may_skip else number == last + 1
            assert len(text) == number % 200
            last = number
        may_skip = lost or (may_skip and not records)
        return position > 40 * SMALL_RING

    with subprocess.Popen([sys.executable, "-c", WRITER, path]) as writer:
        try:
            eventually(read_on)
        finally:
            writer.kill()
    read_on()
