"""Faults on a task, and the moments of triggers. A stock client runs these tests too."""

import signal
import time

import numpy as np
import pytest

from simcluster import errors
from simcluster.faults import after, log, op, rpc, step, tensor
from tests.fault_rig import DEADLINE, ONES, PATHS, START, failure_of, running_rig


@pytest.fixture(params=PATHS)
def rig(request):
    with running_rig(PATHS[request.param]) as rig:
        yield rig


def updates(rig, name):
    """Without the initializer's."""
    return len(rig.history.events("update", "ps:0", name=name)) - 1


@pytest.mark.parametrize(
    ("at", "applied"),
    [
        (step(3), 2),
        (rpc("RunGraph", nth=3), 2),
        (rpc("RunGraph", nth=3, when="after"), 3),
        (tensor("w", nth=3), 2),
        (tensor("x", nth=3), 2),
        (tensor("change", nth=3, source="worker:*"), 2),
        (op("train", nth=3), 2),
        (op("Mul", nth=5), 2),
    ],
    ids=str,
)
def test_kill_lands_on_its_moment(rig, at, applied):
    kill = rig.faults.kill("ps:0", at=at)
    rig.run("train")
    rig.run("train")
    assert not kill.fired
    with pytest.raises(errors.UnavailableError, match="ps:0"):
        rig.run("train")
    assert kill.wait().fired
    assert rig.cluster["ps:0"].wait(0) == -signal.SIGKILL
    assert updates(rig, "w") == applied


def test_a_fetch_is_a_tensor_that_leaves_after_the_step(rig):
    rig.faults.kill("ps:0", at=tensor("y", nth=2))
    outcomes = [failure_of(rig.run, ["y:0", "bump"]) for _ in range(3)]
    assert outcomes == ["OK", "OK", "UNAVAILABLE"]
    assert updates(rig, "count") == 2


def test_an_rpc_trigger_counts_only_its_source(rig):
    other = rig.connect(target=f"grpc://{rig.cluster['worker:0'].address}")
    rig.faults.fail("ps:0", code="INTERNAL", at=rpc("RunGraph", nth=2, source="worker:0"))
    sessions = [rig.session, other, rig.session, other, other]
    outcomes = [failure_of(session.run, "bump") for session in sessions]
    assert outcomes == ["OK", "OK", "OK", "INTERNAL", "OK"]


def test_counts_start_at_arming_and_survive_restarts(rig):
    rig.run("init")
    rig.faults.fail("ps:0", code="INTERNAL", at=rpc("RunGraph", nth=3))
    rig.faults.fail("chief:0", code="DATA_LOSS", at=step(5))
    rig.run("init")
    rig.faults.restart(["ps:0", "chief:0"])
    session = rig.connect()
    outcomes = [failure_of(session.run, "init") for _ in range(4)]
    assert outcomes == ["OK", "INTERNAL", "OK", "DATA_LOSS"]


def test_a_restarted_task_has_its_address_and_none_of_its_state(rig):
    ps = rig.cluster["ps:0"]
    address, pid = ps.address, ps.pid
    rig.run()
    with rig.faults.kill("ps:0"):
        assert not ps.alive
        assert failure_of(rig.run) == "UNAVAILABLE"
    assert (ps.alive, ps.address) == (True, address)
    assert ps.pid != pid
    assert failure_of(rig.run) == "ABORTED"
    assert failure_of(rig.read, "w") == "FAILED_PRECONDITION"


@pytest.mark.parametrize("seconds", [0, 0.05])
def test_restart_after_brings_the_task_back(rig, seconds):
    kill = rig.faults.kill("ps:0", at=rpc("RunGraph"), restart_after=seconds)
    assert failure_of(rig.run, "bump") == "UNAVAILABLE"
    kill.wait_healed()
    died, started = rig.history.events(["start", "exit"], "ps:0")[1:]
    assert started.time - died.time >= seconds
    rig.connect().run("init")


def test_preemption_without_notice_is_as_exact_as_a_kill(rig):
    rig.faults.preempt("ps:0", at=step(2))
    assert [failure_of(rig.run, "bump") for _ in range(2)] == ["OK", "UNAVAILABLE"]


def test_a_preempted_task_works_through_its_notice(rig):
    with rig.faults.preempt("ps:0", notice=3600):
        assert rig.cluster.run(lambda task: task.preempted.wait(60), on="ps:0") == [True]
        rig.run()
    rig.faults.preempt("ps:0", notice=0.05)
    assert rig.cluster["ps:0"].wait(DEADLINE) == -signal.SIGKILL
    warned, died = rig.history.events(["fault", "exit"], "ps:0")[1:]
    assert died.time - warned.time >= 0.05


@pytest.mark.parametrize(("when", "applied"), [("before", 0), ("after", 1)])
def test_a_paused_task_goes_on_where_it_stopped(rig, when, applied):
    pause = rig.faults.pause("ps:0", at=rpc("RunGraph", when=when))
    frozen = rig.start("bump")
    pause.wait()
    assert "ps:0 is paused" in rig.cluster.diagnose()
    assert (updates(rig, "count"), frozen.done()) == (applied, False)
    rig.faults.resume("ps:0")
    frozen.result(DEADLINE)
    assert (pause.healed, rig.run("count:0")) == (True, 1)


def test_resume_at_a_step(rig):
    rig.run()
    rig.faults.pause("ps:0")
    rig.faults.resume("ps:0", at=step(1))
    np.testing.assert_array_equal(rig.run(), START)


def test_a_task_that_thaws_learns_what_was_healed_meanwhile(rig):
    rig.run("bump")
    hold = rig.faults.hold("chief:0", "ps:0")
    held = rig.start("bump")
    rig.await_diagnosis("is held by")
    with rig.faults.pause("ps:0"):
        hold.heal()
    held.result(DEADLINE)


def test_fail_answers_with_its_code_until_healed(rig):
    rig.run()
    for task in ("chief:0", "worker:0", "ps:0"):
        with rig.faults.fail(task, code="resource_exhausted"):
            for _ in range(2):
                with pytest.raises(
                    errors.ResourceExhaustedError, match=f"injected by fail.'{task}"
                ):
                    rig.run()
        rig.run()


@pytest.mark.parametrize(("when", "count"), [("before", 2), ("after", 3)])
def test_fail_at_a_call_hits_that_call(rig, when, count):
    rig.faults.fail("ps:0", code=errors.Code.ABORTED, at=rpc("RunGraph", nth=2, when=when))
    assert [failure_of(rig.run, "bump") for _ in range(3)] == ["OK", "ABORTED", "OK"]
    assert rig.run("count:0") == count


def test_fail_at_a_tensor_hits_that_tensor(rig):
    rig.faults.fail("ps:0", code="DATA_LOSS", at=tensor("w", nth=2))
    assert [failure_of(rig.run) for _ in range(3)] == ["OK", "DATA_LOSS", "OK"]


def test_a_straggler_delays_only_the_steps_that_need_it(rig):
    with rig.faults.slow("worker:0", seconds=3600):
        late = rig.start()
        rig.await_diagnosis("is delayed by slow(")
        rig.run("bump")
    np.testing.assert_array_equal(late.result(DEADLINE), START)
    rig.faults.slow("worker:0", seconds=0.05)
    began = time.monotonic()
    rig.run()
    assert time.monotonic() - began >= 0.05


def test_out_of_memory_strikes_at_the_op_that_passes_the_limit(rig):
    with rig.faults.out_of_memory("worker:0", limit_bytes=ONES.nbytes):
        rig.run()
        with pytest.raises(errors.ResourceExhaustedError, match=r"OOM .*16 bytes on /job:worker"):
            rig.run("train")
    rig.run("train")
    assert updates(rig, "w") == 1


@pytest.mark.parametrize("moment", [{"seconds": 0.05}, {"at": step(1)}], ids=["seconds", "at"])
def test_a_session_waits_for_a_task_that_starts_late(rig, moment):
    late = rig.faults.start_late("ps:0", **moment)
    rig.connect().run("init")
    assert late.fired


def test_after_counts_from_arming(rig):
    rig.faults.kill("ps:0", at=after(0.05)).wait()
    armed, fired = rig.history.events(["arm", "fault"])
    assert fired.time - armed.time >= 0.05
    assert not rig.cluster["ps:0"].alive


def test_a_log_trigger_counts_new_lines_of_its_source(rig):
    def say(task):
        print("epoch 1 done")

    rig.cluster.run(say)
    kill = rig.faults.kill("ps:0", at=log(r"epoch \d", nth=2, source="worker:0"))
    rig.cluster.run(say, on=["chief:0", "worker:0"])
    with pytest.raises(errors.ClusterTimeoutError, match=r"matched [01] of the 2"):
        kill.wait(0.02)
    rig.cluster.run(say)
    assert kill.wait().fired_in == "worker:0"
