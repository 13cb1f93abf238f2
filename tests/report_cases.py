"""Runs of real clusters that the report's tests share."""

import pytest

from simcluster import graph as sg
from simcluster.errors import UnavailableError
from simcluster.faults import rpc, write
from simcluster.testbed.report import Outcome
from simcluster.wire.graph_pb2 import GraphDef

PASSED = Outcome("test_it", "passed", "", "pytest test_it.py --cluster-seed=7")
HOSTILE = '</script><!--<script></pre><img src=x onerror="window.pwned=1">&amp; $title'


class Counters:
    """Variables on the ps, which a worker sums and the ps then increases by that sum."""

    def __init__(self, count=1):
        with sg.Graph() as self.graph:
            with sg.device("ps:0"):
                variables = [sg.variable(0.0, name=f"counter{n}") for n in range(count)]
            with sg.device("worker:0"):
                total = sg.sum(sg.stack(variables))
            with sg.device("ps:0"):
                self.increase = variables[0].assign_add(total)
            self.initialise, self.saver = sg.initializer(), sg.Saver()

    def train(self, cluster, steps, checkpoint=None):
        with cluster.session(graph=self.graph) as session:
            session.run(self.initialise)
            for _ in range(steps):
                session.run(self.increase)
            if checkpoint:
                self.saver.save(session, str(checkpoint))


def run_with_faults(cluster, directory):
    """A delay that heals, a kill that fails step 8, and a fault that never fires."""
    model = Counters()
    with cluster.faults.delay("ps:0", "worker:0", seconds=0.002):
        model.train(cluster, 3, directory / "model")
    outage = cluster.faults.kill("ps:0", at=rpc("RunGraph", nth=3), restart_after=0.05)
    with pytest.raises(UnavailableError):
        model.train(cluster, 3)
    outage.wait_healed()
    cluster.faults.pause("worker:0", at=rpc("Reset"), must_fire=False)
    model.train(cluster, 3)


def spread_hostile_text(cluster):
    """Put it wherever a user's text can get into a report, and return the outcome to write."""

    def shout(task):
        print(HOSTILE, flush=True)

    shout.__name__ = HOSTILE
    cluster.run(shout, on="ps:0")
    cluster.stacks = {"ps:0": HOSTILE}
    cluster.faults.disk_full("ps:0", at=write(HOSTILE), must_fire=False)
    graph = GraphDef()
    graph.node.add(name=HOSTILE, op=HOSTILE)
    cluster.layout.keep_partition("ps:0", graph)
    return Outcome(HOSTILE, HOSTILE, HOSTILE, HOSTILE)
