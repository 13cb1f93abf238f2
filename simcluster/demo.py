"""`simcluster demo`: train, lose the parameter server, recover, and write the report."""

from __future__ import annotations

import tempfile
from pathlib import Path

from simcluster import graph as sg
from simcluster.client.session import Session
from simcluster.errors import AbortedError, ClusterError, UnavailableError
from simcluster.faults import rpc
from simcluster.testbed.cluster import Cluster
from simcluster.testbed.report import Outcome, write_page
from simcluster.testbed.synthetic import Synthetic

FEATURES, CLASSES, BATCH, STEPS, SAVE_EVERY = 16, 4, 32, 60, 10
_REQUIRED_ACCURACY = 0.9


class _Classifier:
    """Softmax regression. Each worker takes a batch, and the ps sums their gradients."""

    def __init__(self, workers: list[str]) -> None:
        with sg.Graph() as self.graph:
            with sg.device("ps:0"):
                weights = sg.variable(sg.zeros((FEATURES, CLASSES)), name="weights")
                self.step = sg.variable(0, name="step")
            self.inputs, losses = [], []
            for worker in workers:
                with sg.device(worker):
                    points = sg.placeholder("float32", (None, FEATURES))
                    labels = sg.placeholder("int64", (None,))
                    logits = points @ weights
                    losses.append(sg.mean(sg.softmax_cross_entropy(logits, labels)))
                    self.predictions = sg.argmax(logits, axis=1)
                self.inputs.append((points, labels))
            self.loss = sum(losses[1:], losses[0]) / len(losses)
            self.train = sg.group(sg.SGD(0.05).minimize(self.loss), self.step.assign_add(1))
            self.initialise, self.saver = sg.initializer(), sg.Saver()


def run_demo(report_directory: Path) -> None:
    points, labels = Synthetic(seed=0).classification(STEPS * BATCH * 2 + 500, FEATURES, CLASSES)
    model = _Classifier(["worker:0", "worker:1"])

    def train(session: Session, checkpoint: str) -> None:
        for step in range(int(session.run(model.step)), STEPS):
            feeds: dict[sg.Tensor, object] = {}
            for index, (point_input, label_input) in enumerate(model.inputs):
                batch = slice((2 * step + index) * BATCH, (2 * step + index + 1) * BATCH)
                feeds |= {point_input: points[batch], label_input: labels[batch]}
            loss, _ = session.run([model.loss, model.train], feeds)
            if (step + 1) % SAVE_EVERY == 0:
                model.saver.save(session, checkpoint)
                print(f"step {step + 1:3}  loss {loss:.4f}  saved")

    with Cluster("2w1ps", seed=0) as cluster, tempfile.TemporaryDirectory() as scratch:
        print("Started", ", ".join(f"{task.name} (pid {task.pid})" for task in cluster.tasks))
        checkpoint = f"{scratch}/model"
        outage = cluster.faults.kill("ps:0", at=rpc("RunGraph", nth=40), restart_after=0.02)
        with cluster.session(graph=model.graph) as session:
            session.run(model.initialise)
            try:
                train(session, checkpoint)
            except (UnavailableError, AbortedError) as error:
                print(f"Lost the ps. {str(error).splitlines()[0]}")
        outage.wait_healed()
        with cluster.session(graph=model.graph) as session:
            model.saver.restore(session, checkpoint)
            print(
                f"ps:0 is back (pid {cluster['ps:0'].pid}); restored step {session.run(model.step)}"
            )
            train(session, checkpoint)
            predicted = session.run(model.predictions, {model.inputs[-1][0]: points[-500:]})
        accuracy = float((predicted == labels[-500:]).mean())
        print(f"Held-out accuracy: {accuracy:.1%}")
        if accuracy < _REQUIRED_ACCURACY:
            raise ClusterError(f"the accuracy is under {_REQUIRED_ACCURACY:.0%}")
        outcome = Outcome("simcluster demo", "passed", "", "simcluster demo")
        print(f"Report: {write_page(cluster, report_directory.absolute() / 'demo', outcome)}")
