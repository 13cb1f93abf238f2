"""Every hang ends, and says who waited for what."""

import pytest

import simcluster
from simcluster import errors
from simcluster.faults import tensor
from simcluster.testbed.watchdog import Retries
from tests.fault_rig import DEADLINE, PATHS, eventually, failure_of, running_rig

CHAIN = [
    "ps:0: op 'train' waits for tensor 'change:0' from worker:0",
    "worker:0: op 'y' waits for tensor 'w:0' from ps:0",
    "tensor 'w:0' from ps:0 to worker:0 was lost by drop('ps:0', 'worker:0', at=tensor('w'))",
]


@pytest.fixture(params=PATHS)
def rig(request):
    with running_rig(PATHS[request.param]) as rig:
        yield rig


@pytest.mark.parametrize("frozen", ["ps:0", "chief:0"])
def test_closing_a_session_needs_no_frozen_task(rig, frozen):
    rig.run()
    rig.faults.pause(frozen)
    rig.in_background(rig.session.close).result(DEADLINE)


def test_a_step_timeout_gives_the_chain(rig):
    rig.run("train")
    rig.faults.drop("ps:0", "worker:0", at=tensor("w"))
    with pytest.raises(errors.DeadlineExceededError) as caught:
        rig.run("train", timeout=1)
    for link in CHAIN:
        assert link in str(caught.value)


def test_a_diagnosis_lists_waiters_before_those_that_they_wait_for(rig):
    rig.run()
    rig.faults.pause("ps:0")
    rig.start()
    rig.await_diagnosis(CHAIN[1])
    assert rig.cluster.diagnose().splitlines() == [
        CHAIN[1],
        "ps:0 is paused",
        "in force: pause('ps:0')",
    ]


def test_a_bare_cluster_stops_itself_when_a_call_is_stuck():
    with running_rig(timeout=1.5) as rig:
        rig.faults.drop("ps:0", "worker:0", at=tensor("w"))
        assert failure_of(rig.run, "train") == "UNAVAILABLE"
        eventually(lambda: failure_of(rig.run) == "CANCELLED")
        with pytest.raises(
            errors.ClusterTimeoutError, match=r"Nothing happened for 1\.5 s"
        ) as caught:
            rig.cluster.check()
    for link in CHAIN:
        assert link in str(caught.value)
    assert list(rig.cluster.stacks) == ["chief:0", "worker:0", "ps:0"]
    assert all("Thread runtime" in stacks for stacks in rig.cluster.stacks.values())


def test_a_retry_loop_is_not_progress():
    with running_rig(timeout=1.5) as rig:
        rig.faults.partition("ps:0", "worker:0", refuse=True)
        eventually(lambda: failure_of(rig.run) and rig.cluster.is_closed)
        with pytest.raises(errors.ClusterTimeoutError, match=r"(?s)kept failing.*partition\("):
            rig.cluster.check()


@pytest.mark.parametrize(
    ("totals_at", "tolerance", "noticed_at"),
    [
        (lambda now: (0, now), 0, 5),
        (lambda now: (min(now, 10), now), 0, 15),
        (lambda now: (now, now), 0, None),
        (lambda now: (3 * now, now), 5, 5),
        (lambda now: (9 * now, now), 5, None),
        (lambda now: (0, min(now, 2)), 0, None),
        (lambda now: (0, now // 10), 0, None),
    ],
    ids=["failing", "later", "advancing", "restoring", "training", "gave up", "far apart"],
)
def test_what_counts_as_a_retry_loop(totals_at, tolerance, noticed_at):
    retries = Retries(tolerance, timeouts=1)
    noticed = (now for now in range(50) if retries.are_endless(*totals_at(now), now, timeout=3))
    assert next(noticed, None) == noticed_at


def test_an_idle_bare_cluster_is_left_alone():
    with (
        simcluster.Cluster("1ps", timeout=0.05) as idle,
        simcluster.Cluster("1ps", timeout=0.5) as clock,
    ):
        clock.faults.pause("ps:0")
        eventually(lambda: clock.is_closed)
        assert clock.problems()
        assert not idle.is_closed


def test_the_option_explains_a_hung_test(pytester, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    pytester.makepyfile(
        """
        from simcluster import graph as sg

        def test_hangs(cluster_session, faults):
            with sg.device("ps:0"):
                w = sg.variable(1.0, name="w")
            with sg.device("worker:1"):
                y = sg.square(w, name="y")
            cluster_session.run(w.initializer)
            faults.hold("ps:0", "worker:1")
            cluster_session.run(y)

        def test_after_it(cluster):
            assert all(task.alive for task in cluster)
        """
    )
    result = pytester.runpytest_subprocess("--cluster-timeout=2")
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(
        [
            "*Nothing happened for 2 s*",
            "*worker:1: op 'y' waits for tensor 'w:0' from ps:0",
            "*ps:0: * is held by hold('ps:0', 'worker:1')",
            *(f"*stacks of {task}*" for task in ("chief:0", "worker:0", "worker:1", "ps:0")),
        ]
    )
