"""Arming, healing and misusing faults, and faults that overlap on one process."""

import itertools
import re
from pathlib import Path

import grpc
import numpy as np
import pytest

import simcluster
from simcluster import errors
from simcluster import graph as sg
from simcluster.faults import after, log, op, rpc, step, tensor, write
from simcluster.faults.triggers import Moment
from tests.fault_rig import PATHS, failure_of, running_rig


@pytest.fixture(scope="module")
def shared():
    with simcluster.Cluster("2w1ps") as cluster:
        yield cluster


@pytest.fixture
def rig():
    with running_rig() as rig:
        yield rig


LINK = ("ps:0", "worker:0")
MISTAKES = {
    "task": (lambda f: f.kill("ps:7"), "'ps:7'.*chief:0, worker:0, worker:1, ps:0"),
    "client": (lambda f: f.pause("client"), "'client' names no task"),
    "no tasks": (lambda f: f.kill([]), "names no task"),
    "peer": (lambda f: f.drop("ps:0", "workr:0"), "'workr:0'.*worker:1.*client"),
    "one end": (lambda f: f.hold("ps:0", "/job:ps/task:0"), "two different tasks"),
    "missing end": (lambda f: f.hold("ps:0"), "'b'; it takes a, b"),
    "source": (lambda f: f.kill("ps:0", at=rpc("RunGraph", source="w:0")), "'w:0'.*worker:0"),
    "method": (lambda f: rpc("Rungraph"), "'Rungraph'.*RunGraph, RecvTensor"),
    "when": (lambda f: rpc("RunGraph", when="during"), "before, after"),
    "keyword": (lambda f: f.kill("ps:0", restart_afer=1), "restart_afer.*restart_after, at="),
    "required keyword": (lambda f: f.delay(*LINK, second=1), "'second'.*seconds, jitter, one_way="),
    "shape keyword": (lambda f: f.isolate("ps:0", refused=True), "refused.*refuse="),
    "trigger keyword": (lambda f: rpc("RunGraph", n=2), "'n'.*method, nth, when, source"),
    "count": (lambda f: step(0), "1 or more"),
    "fraction": (lambda f: op("y", nth=1.5), "whole number"),
    "not a trigger": (lambda f: f.kill("ps:0", at=5), r"such as step\(3\)"),
    "regex": (lambda f: log("("), "not a regular expression"),
    "no name": (lambda f: tensor(""), "needs a name"),
    "no path": (lambda f: write(None), "needs a name"),
    "negative": (lambda f: after(-1), "0 or more"),
    "nan": (lambda f: f.slow("ps:0", seconds=float("nan")), "must be a number"),
    "probability": (lambda f: f.drop(*LINK, probability=10), "from 0 to 1"),
    "flag": (lambda f: f.partition(*LINK, one_way="no"), "true or false"),
    "rate": (lambda f: f.throttle(*LINK, bytes_per_second=0), "above 0"),
    "code": (lambda f: f.fail("ps:0", code="OK"), "'OK'.*UNAVAILABLE"),
    "late": (lambda f: f.start_late("ps:0"), "either seconds= or at="),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_fails_at_the_call_and_arms_nothing(shared, mistake):
    call, message = MISTAKES[mistake]
    armed = shared.history.events("arm")
    with pytest.raises(errors.UsageError, match=message) as caught:
        call(shared.faults)
    assert {entry.path.name for entry in caught.traceback.filter(caught)} == {Path(__file__).name}
    assert shared.history.events("arm") == armed


def test_a_misspelt_fault_lists_the_faults(shared):
    with pytest.raises(AttributeError, match=r"'kil'.*kill, restart.*bridge"):
        shared.faults.kil("ps:0")


@pytest.mark.parametrize(
    "code",
    [
        *("data_loss", "DataLoss", 15, errors.Code.DATA_LOSS, grpc.StatusCode.DATA_LOSS),
        *(errors.DataLossError, type("DataLossError", (Exception,), {})),
    ],
)
def test_codes_in_every_form(shared, code):
    with shared.faults.fail("ps:0", code=code) as handle:
        assert handle.fault.code == "DATA_LOSS"


@pytest.mark.parametrize(
    ("kind", "targets", "settings"),
    [
        ("kill", ["ps:0"], {"restart_after": 1}),
        ("preempt", ["ps:0"], {"notice": 1, "restart_after": 2}),
        ("fail", ["ps:0"], {"code": "ABORTED"}),
        ("slow", ["ps:0"], {"seconds": 2, "jitter": 1}),
        ("delay", LINK, {"seconds": 2, "jitter": 1}),
        ("throttle", LINK, {"bytes_per_second": 9}),
    ],
)
def test_the_main_settings_can_be_positional(shared, kind, targets, settings):
    arm = getattr(shared.faults, kind)
    with arm(*targets, *settings.values(), at=step(1), must_fire=False) as handle:
        assert settings.items() <= handle.fault.settings().items()


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("/run/**/*.index", True),
        ("./ckpt/**/m.index", True),
        ("/run/**/ckpt/m.*", True),
        ("kpt/*", False),
    ],
)
def test_a_path_pattern_is_read_as_a_glob(pattern, matches):
    assert write(pattern).matches(Moment("write", "ps:0", "/run/ckpt/m.index")) is matches


def test_arguments_can_be_tasks_numpy_numbers_and_compiled_patterns(shared):
    at = log(re.compile("x", re.IGNORECASE), np.int64(2), shared["worker:1"])
    with shared.faults.slow(shared["ps:0"], seconds=np.float32(2), at=at, must_fire=False) as slow:
        assert str(slow.fault) == (
            "slow('ps:0', at=log('(?i)x', nth=2, source='worker:1'), seconds=2.0, must_fire=False)"
        )


def test_a_fault_that_never_fired_is_an_error_even_if_healed(rig):
    rig.faults.kill("ps:0", at=step(9), must_fire=False)
    with rig.faults.kill("ps:0", at=step(2)) as kill:
        rig.run()
    rig.run()
    with pytest.raises(errors.ClusterTimeoutError, match="never fired"):
        kill.wait(None)
    with pytest.raises(errors.FaultNotFiredError, match=r"step\(2\).*matched 1 of the 2"):
        rig.cluster.check()


def test_a_write_that_was_never_torn_did_not_fire(rig):
    rig.faults.torn_write("ps:0")
    with pytest.raises(errors.FaultNotFiredError, match="torn_write"):
        rig.cluster.check()


def test_waits_end_with_the_cluster(rig):
    kill = rig.faults.kill("ps:0", at=step(1), must_fire=False)
    waits = [
        rig.in_background(kill.wait, None),
        rig.in_background(rig.history.wait_for, step(9), 3600),
    ]
    rig.cluster.close()
    for wait in waits:
        assert isinstance(wait.exception(60), errors.ClusterTimeoutError)
    with pytest.raises(errors.UsageError, match="closed"):
        rig.faults.kill("ps:0")


def test_heal_ends_every_kind_and_disarms_the_rest(rig):
    handles = [
        rig.faults.kill("ps:0", restart_after=3600),
        rig.faults.pause("worker:0"),
        rig.faults.fail("chief:0"),
        rig.faults.isolate("client"),
        rig.faults.kill("chief:0", at=step(1), must_fire=False),
    ]
    rig.faults.heal()
    rig.connect().run(["init", "echo:0"], {"other:0": [1]})
    assert [(h.fired, h.healed) for h in handles] == [(True, True)] * 4 + [(False, True)]


def test_a_task_runs_when_the_last_fault_lets_go(rig):
    ps, faults = rig.cluster["ps:0"], rig.faults
    for take, is_out in [(faults.kill, lambda: not ps.alive), (faults.pause, lambda: ps.paused)]:
        first, second = take("ps:0"), take("ps:0")
        first.heal()
        first.heal()
        assert is_out()
        second.heal()
        assert not is_out()


def test_death_ends_a_pause_and_a_restart_ends_both(rig):
    ps, worker = rig.cluster["ps:0"], rig.cluster["worker:0"]
    pause = rig.faults.pause(["ps:0", "worker:0"])
    with rig.faults.kill("ps:0"):
        rig.faults.resume("ps:0")
        assert not ps.alive
    assert (ps.alive, ps.paused, worker.paused, pause.healed) == (True, False, True, False)
    kill = rig.faults.kill("ps:0")
    rig.faults.restart(["ps:0", "worker:0"])
    assert (ps.alive, worker.paused, pause.healed, kill.healed) == (True, False, True, True)


def test_healing_a_late_start_starts_the_task(rig):
    with rig.faults.start_late("ps:0", seconds=3600, must_fire=False):
        assert not rig.cluster["ps:0"].alive
        assert "in force: start_late('ps:0'" in rig.cluster.diagnose()
    assert rig.cluster["ps:0"].alive


@pytest.mark.parametrize("path", PATHS)
def test_shapes_cut_the_links_that_they_name(path):
    with simcluster.Cluster("2w1ps", same_host=PATHS[path]) as cluster:
        names, links = [task.name for task in cluster], {}
        for a, b in itertools.combinations(names, 2):
            with sg.Graph() as graph, sg.device(b):
                fetch = sg.random_normal(())
            session = simcluster.Session(cluster[a].address, graph)
            session.run(fetch)
            links[a, b] = session, fetch

        def cut_by(shape):
            with shape:
                return {
                    link
                    for link, (session, fetch) in links.items()
                    if failure_of(session.run, fetch) != "OK"
                }

        chief, first, second, ps = names
        faults = cluster.faults
        assert cut_by(faults.isolate(ps, refuse=True)) == {(chief, ps), (first, ps), (second, ps)}
        assert cut_by(faults.halves(refuse=True)) == {
            *itertools.product([chief, first], [second, ps])
        }
        assert cut_by(faults.bridge(first, refuse=True)) == {(chief, second), (chief, ps)}


def test_a_seed_fixes_which_messages_are_hit_on_either_path():
    def outcomes(path, seed):
        with running_rig(PATHS[path], seed=seed) as rig:
            with rig.faults.corrupt("ps:0", "worker:0", probability=0.5):
                values = [rig.run().tobytes() for _ in range(20)]
            with rig.faults.duplicate("client", "chief:0", probability=0.5):
                for _ in range(20):
                    rig.run("bump")
            assert 20 < rig.run("count:0") < 40
            return values, rig.run("count:0")

    assert outcomes("same host", 1) == outcomes("grpc", 1) != outcomes("same host", 2)
