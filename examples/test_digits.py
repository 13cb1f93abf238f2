"""Train on handwritten digits, lose the parameter server, and finish from a checkpoint.

pytest --cluster=2w1ps examples
"""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from simcluster import graph as sg
from simcluster.errors import FailedPreconditionError, UnavailableError

PIXELS, HIDDEN, CLASSES = 64, 64, 10
BATCH, STEPS, SAVE_EVERY = 64, 400, 100


class Classifier:
    """Two layers on the parameter servers. Each worker computes the gradient of its own batch."""

    def __init__(self, servers, workers, rng):
        with sg.Graph() as self.graph:
            with sg.device(servers[0]):
                self.step = sg.variable(0, name="step", trainable=False)
                self.hidden = dense_layer("hidden", PIXELS, HIDDEN, rng)
            with sg.device(servers[-1]):
                self.output = dense_layer("output", HIDDEN, CLASSES, rng)

            self.inputs, losses = [], []
            for worker in workers:
                with sg.device(worker):
                    images = sg.placeholder("float32", (None, PIXELS))
                    labels = sg.placeholder("int64", (None,))
                    losses.append(sg.mean(sg.softmax_cross_entropy(self.logits(images), labels)))
                self.inputs.append((images, labels))
            loss = sum(losses) / len(losses)
            self.train_step = sg.group(sg.Adam(0.01).minimize(loss), self.step.assign_add(1))

            with sg.device(workers[0]):
                self.images = sg.placeholder("float32", (None, PIXELS))
                self.predictions = sg.argmax(self.logits(self.images), axis=1)
            self.initialise, self.saver = sg.initializer(), sg.Saver()

    def logits(self, images):
        return self.output(sg.relu(self.hidden(images)))

    def train(self, session, images, labels, rng, checkpoint, until):
        """Go on from the step that the parameter servers are at."""
        for step in range(session.run(self.step) + 1, until + 1):
            feeds = {}
            for image_input, label_input in self.inputs:
                rows = rng.choice(len(images), BATCH)
                feeds |= {image_input: images[rows], label_input: labels[rows]}
            session.run(self.train_step, feeds)
            if step % SAVE_EVERY == 0:
                self.saver.save(session, checkpoint)


def dense_layer(name, inputs, outputs, rng):
    start = rng.normal(scale=inputs**-0.5, size=(inputs, outputs)).astype("float32")
    weights = sg.variable(start, name=f"{name}/weights")
    bias = sg.variable(np.zeros(outputs, "float32"), name=f"{name}/bias")
    return lambda x: x @ weights + bias


def tasks_of(cluster, job):
    """In a topology without that job, the first task stands in."""
    return [task.name for task in cluster.tasks if task.job == job] or [cluster.tasks[0].name]


def test_training_resumes_after_the_ps_is_lost(cluster, faults, synthetic, tmp_path):
    images, labels = load_digits(return_X_y=True)
    images, test_images, labels, test_labels = train_test_split(
        images.astype("float32") / 16, labels, test_size=0.25, stratify=labels, random_state=0
    )
    servers, rng, checkpoint = tasks_of(cluster, "ps"), synthetic.rng, tmp_path / "digits"
    model = Classifier(servers, tasks_of(cluster, "worker"), rng)
    ps = cluster[servers[0]]
    address, first_pid = ps.address, ps.pid

    with cluster.session(graph=model.graph) as session:
        session.run(model.initialise)
        model.train(session, images, labels, rng, checkpoint, until=150)
        faults.kill(ps.name)
        with pytest.raises(UnavailableError):
            model.train(session, images, labels, rng, checkpoint, until=STEPS)

    faults.restart(ps.name)
    assert ps.address == address
    assert ps.pid != first_pid

    with cluster.session(graph=model.graph) as session:
        # The variables died with the old process.
        with pytest.raises(FailedPreconditionError):
            session.run(model.step)
        model.saver.restore(session, checkpoint)
        assert session.run(model.step) == 100
        model.train(session, images, labels, rng, checkpoint, until=STEPS)
        predictions = session.run(model.predictions, {model.images: test_images})

    assert (predictions == test_labels).mean() >= 0.9
