"""Tests of a small training loop's recovery. Run them with `pytest --cluster=2w1ps examples`."""

import numpy as np
import pytest

from simcluster import errors
from simcluster import graph as sg
from simcluster.faults import rpc, step, tensor, write


class Trainer:
    """The code under test: it fits `w` to 3, saves as it goes, and starts again after a failure."""

    def __init__(self, cluster, directory):
        self.cluster, self.prefix = cluster, directory / "model"
        with sg.Graph() as self.graph:
            with sg.device("ps:0"):
                self.w = sg.variable(0.0, name="w")
                self.steps = sg.variable(0, name="steps", trainable=False)
            with sg.device("worker:0"):
                self.loss = sg.square(self.w - 3, name="loss")
            with sg.control_dependencies([sg.SGD(0.25).minimize(self.loss)]):
                self.update = self.steps.assign_add(1)
            self.initialize, self.saver = sg.initializer(), sg.Saver()

    def connect(self):
        session = self.cluster.session(graph=self.graph)
        if self.prefix.with_suffix(".index").exists():
            self.saver.restore(session, self.prefix)
        else:
            session.run(self.initialize)
        return session

    def train(self, steps):
        while True:
            try:
                with self.connect() as session:
                    for number in range(session.run(self.steps) + 1, steps + 1):
                        session.run(self.update)
                        if number % 5 == 0:
                            self.saver.save(session, self.prefix)
                    return session.run(self.loss)
            except (errors.UnavailableError, errors.AbortedError):
                continue


@pytest.fixture
def trainer(cluster, tmp_path):
    return Trainer(cluster, tmp_path)


def test_training_survives_the_loss_of_its_ps(cluster, faults, trainer):
    faults.kill("ps:0", at=step(10), restart_after=0.1)

    assert trainer.train(steps=20) < 1e-6
    assert len(cluster.history.events("checkpoint", action="restore")) == 1


def test_training_survives_a_crash_in_the_middle_of_a_save(faults, trainer):
    faults.torn_write("ps:0", at=write("*.data-*", nth=6), restart_after=0)

    assert trainer.train(steps=20) < 1e-6


def test_a_lost_reply_leaves_the_update_applied(faults, trainer):
    session = trainer.connect()
    faults.fail("ps:0", at=rpc("RunGraph", when="after"))

    with pytest.raises(errors.UnavailableError):
        session.run(trainer.update)

    assert session.run(trainer.steps) == 1


def test_a_timeout_says_what_the_step_was_waiting_for(faults, trainer):
    session = trainer.connect()
    session.run(trainer.loss)
    partition = faults.partition("worker:0", "ps:0")

    with pytest.raises(errors.DeadlineExceededError, match="waits for tensor 'w:0' from ps:0"):
        session.run(trainer.loss, timeout=1)

    partition.heal()
    assert session.run(trainer.loss) == 9


def test_training_makes_up_for_a_corrupted_weight(faults, trainer):
    corruption = faults.corrupt("ps:0", "worker:0", at=tensor("w", nth=3))

    assert np.isclose(trainer.train(steps=30), 0)
    assert corruption.fired
