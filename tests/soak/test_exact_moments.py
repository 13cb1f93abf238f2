"""A triggered fault fires on the same message every time, while busy processes take the cores."""

import collections
import contextlib
import os
import subprocess
import sys

import pytest

from simcluster.faults import rpc, step, tensor
from tests.fault_rig import DEADLINE, PATHS, eventually, failure_of, running_rig

RUNS = int(os.environ.get("SIMCLUSTER_SOAK_RUNS", "1000"))
"""They are shared between the two paths."""
RUNS_PER_CLUSTER = 50
SPIN = "import os; parent = os.getppid()\nwhile os.getppid() == parent: pass"


@pytest.fixture(scope="module", autouse=True)
def _load():
    with contextlib.ExitStack() as stack:
        for _ in range(os.cpu_count()):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", SPIN])).kill)
        yield


def tally(trial):
    outcomes = collections.Counter()
    for batch, done in enumerate(range(0, RUNS, RUNS_PER_CLUSTER)):
        with running_rig(list(PATHS.values())[batch % 2]) as rig:
            outcomes.update(trial(rig) for _ in range(min(RUNS_PER_CLUSTER, RUNS - done)))
    return outcomes


@pytest.mark.parametrize(
    ("at", "applied"),
    [(rpc("RunGraph", nth=3, when="after"), 3), (step(3), 2), (tensor("w", nth=3), 2)],
    ids=["rpc", "step", "tensor"],
)
def test_kill(at, applied):
    def trial(rig):
        with rig.connect() as session:
            session.run("init")
            began = rig.history.now
            with rig.faults.kill("ps:0", at=at):
                codes = [failure_of(session.run, "train", {"x:0": [1]}) for _ in range(3)]
        return *codes, sum(event.time > began for event in rig.history.events("update", "ps:0"))

    assert tally(trial) == {("OK", "OK", "UNAVAILABLE", applied): RUNS}


def test_a_dropped_reply():
    def trial(rig):
        rig.run("init")
        drop = rig.faults.drop("chief:0", "ps:0", at=rpc("RunGraph", nth=3, when="after"))
        with rig.connect() as session:
            steps = rig.in_background(lambda: [session.run("bump") for _ in range(5)])
            eventually(lambda: rig.history.events("hit", "ps:0", fault=drop.number))
        return failure_of(steps.result, DEADLINE), int(rig.run("count:0"))

    assert tally(trial) == {("CANCELLED", 3): RUNS}
