"""Schedules as files, and running them again."""

import json
import re
import shlex
from pathlib import Path

import pytest

from simcluster import errors
from simcluster.faults import after, log, op, rpc, step, tensor, write
from simcluster.faults.model import LINK_KINDS, SETTINGS, Fault
from simcluster.faults.schedule import Entry, Schedule
from simcluster.testbed.replay import Replay, schedule_of
from tests.fault_rig import DEADLINE, failure_of, running_rig

VERSION_1 = Path(__file__).parent / "data" / "schedule-v1.json"


def test_a_version_1_file_always_loads():
    at = rpc("RunGraph", 5, "after", "chief:0")
    link = ("worker:0",), ("ps:0", "chief:0")
    assert Schedule.load(VERSION_1) == Schedule(
        (
            Entry(Fault("kill", ("ps:0",), at=at, restart_after=0.1)),
            Entry(Fault("drop", *link, one_way=True, probability=0.25, must_fire=False), 2, 4, 0.5),
        ),
        "1w1ps",
        7,
        "test_training.py::test_recovery",
    )


def test_every_fault_and_trigger_survives_a_file(tmp_path):
    values = {"one_way": True, "refuse": True, "code": "ABORTED", "limit_bytes": 3}
    triggers = [step(2), rpc("Reset"), tensor("Ü", 2), op(" y"), write("*"), log(r"\d"), after(1)]
    faults = [
        Fault(kind, ("ps:0",), ("client",) * (kind in LINK_KINDS), at, **settings)
        for kind, names in SETTINGS.items()
        for settings in [{name: values.get(name, 0.5) for name in names}]
        for at in triggers
    ]
    schedule = Schedule(tuple(map(Entry, faults)), "2w1ps", 0)
    schedule.save(tmp_path / "all.json")
    assert Schedule.load(tmp_path / "all.json") == schedule


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    text = VERSION_1.read_text().replace("\n", " \r\n").replace('["ps:0"]', '" ps:0 "')
    text = text.replace('"kind"', '" Kind"').replace('"kill"', '"KILL ", "peers": null')
    text = text.replace("RunGraph", "rungraph ").replace('"after"', '"After"')
    (tmp_path / "my schedule.JSON").write_bytes(text.encode(encoding))
    assert Schedule.load(tmp_path / "my schedule.JSON") == Schedule.load(VERSION_1)


def with_fault(**fields):
    return json.dumps({"version": 1, "faults": [{"kind": "kill", "tasks": "ps:0"} | fields]})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "line 1 column 1"),
        ("[]", "a schedule is a JSON object"),
        pytest.param("[" * 100_000, "recursion", id="deep"),
        ("{}", '"version": 1, and has None'),
        ('{"version": 2, "novelty": 1}', '"version": 1, and has 2'),
        ('{"version": 1, "fault": []}', "'fault'.*faults, topology"),
        ('{"version": 1, "seed": "7"}', "seed must be of type int"),
        (with_fault(kind="explode"), "in fault 1: .*'explode'.*kill, restart"),
        (with_fault(kind="watch"), "'watch'"),
        (with_fault(tasks=None), "needs the field 'tasks'"),
        (with_fault(kind="drop"), "both ends"),
        (with_fault(peers="chief:0"), "kill takes no peers"),
        (with_fault(seconds=1), "setting of kill cannot be 'seconds'.*restart_after"),
        (with_fault(must_fire="no"), "true or false"),
        (with_fault(at="step(3)"), "a trigger is a JSON object"),
        (with_fault(at={"kind": "rpc", "pattern": "Run"}), "'Run'.*RunGraph"),
        (with_fault(armed_after_step=3, healed_after_step=2), "3 or more"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(errors.UsageError, match=f"bad.json.*{cause}"):
        Schedule.load(tmp_path / "bad.json")


def test_a_missing_file_names_the_cause(tmp_path):
    with pytest.raises(errors.UsageError, match="No such file"):
        Schedule.load(tmp_path / "missing.json")


def eventful(rig, *, arms):
    """Steps that faults stop at the door count as much as any."""
    plan = [
        lambda: rig.faults.fail("chief:0", code="INTERNAL"),
        lambda: rig.faults.corrupt("ps:0", "worker:0", probability=0.5),
        lambda: rig.faults.fail("ps:0", code="ABORTED", at=rpc("RunGraph", nth=3)),
        lambda: rig.faults.kill("worker:0"),
    ]
    outcomes = []
    for arm in plan:
        if arms:
            arm()
        for _ in range(6):
            try:
                outcomes.append(rig.run().tolist())
            except errors.StatusError as error:
                outcomes.append(error.code.name)
        if arms:
            rig.faults.heal()
    return outcomes


def replay_on(rig, schedule, *, is_same_test):
    # The rig has run its initializer, which the replay has not seen.
    shifted = [
        Entry(e.fault, e.armed_after_step - 1, e.healed_after_step - 1, e.healed_after_seconds)
        if e.healed_after_step
        else Entry(e.fault, e.armed_after_step - 1)
        for e in schedule.faults
    ]
    Replay(rig.cluster, Schedule(tuple(shifted)), is_same_test=is_same_test)


@pytest.mark.parametrize("arms", [True, False], ids=["same test", "a test that arms nothing"])
def test_a_replay_has_the_same_outcomes(arms):
    with running_rig() as rig:
        expected = eventful(rig, arms=True)
        schedule = schedule_of(rig.cluster)
    assert {"INTERNAL", "ABORTED", "UNAVAILABLE"} < set(map(str, expected))
    with running_rig() as rig:
        replay_on(rig, schedule, is_same_test=arms)
        assert eventful(rig, arms=arms) == expected
        assert len(rig.history.events("fault")) == 4


def test_a_replay_heals_a_fault_that_blocks_its_last_step():
    with running_rig() as rig:
        hold = Entry(Fault("hold", ("chief:0",), ("ps:0",)), 0, 1, 0.01)
        Replay(rig.cluster, Schedule((hold,)), is_same_test=False)
        assert failure_of(rig.start("bump").result, DEADLINE) == "OK"
        assert rig.history.events("hit")


def test_a_scheduled_fault_whose_step_never_comes_is_an_error():
    with running_rig() as rig:
        Replay(rig.cluster, Schedule((Entry(Fault("kill", ("ps:0",)), 9),)), is_same_test=False)
        with pytest.raises(errors.FaultNotFiredError, match=r"kill\('ps:0'\).*after step 9"):
            rig.cluster.check()


USER_TESTS = """
from simcluster import graph as sg
from simcluster.faults import step

def count(session):
    with sg.device("ps:0"):
        total = sg.variable(0)
    session.run(total.initializer)
    bump = total.assign_add(1)
    for _ in range(60):
        session.run(bump)
    assert session.run(total) == 60, f"counted {session.run(total)}"

def test_unlucky(cluster, cluster_session, faults):
    if len(cluster.tasks) == 4:
        faults.duplicate("client", "chief:0", probability=0.5, at=step(3))
    count(cluster_session)

def test_plain(cluster_session):
    count(cluster_session)
"""


def test_the_printed_command_reproduces_the_failure(pytester, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    pytester.makepyfile(test_user=USER_TESTS)
    first = pytester.runpytest_subprocess("--cluster=1w1ps,2w1ps", "-k", "unlucky")
    first.assert_outcomes(passed=1, failed=1)
    counted = re.search(r"counted \d+", first.stdout.str())[0]
    _, *arguments = shlex.split(re.search("^replay: (.*)", first.stdout.str(), re.MULTILINE)[1])
    for command in (arguments, ["test_user.py::test_plain", arguments[-1]]):
        again = pytester.runpytest_subprocess(*command)
        again.assert_outcomes(failed=1)
        assert re.search(r"counted \d+", again.stdout.str())[0] == counted
