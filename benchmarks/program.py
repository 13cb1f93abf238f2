"""A TensorFlow graph with its data, in a form that any client can run."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.cases import PS, WORKERS

OPTIMIZERS = {
    "sgd": lambda: tf.train.GradientDescentOptimizer(0.05),
    "slow sgd": lambda: tf.train.GradientDescentOptimizer(0.001),
    "adam": lambda: tf.train.AdamOptimizer(0.001),
}


class Program:
    """Build inside `with program.graph.as_default()`, and end with `finish`.

    Run `initializer` with `initial_values` once, then `fetches` with `feeds` for each step. Those
    hold names, and the first fetch is the step's result.
    """

    def __init__(self) -> None:
        self.graph = tf.Graph()
        self.random = np.random.default_rng(0)
        self.initializer = "init"
        self.initial_values: dict[str, np.ndarray] = {}
        self.feeds: dict[str, np.ndarray] = {}
        self.fetches: list[str] = []
        self.variables: dict[str, np.ndarray] = {}
        """The tensor that reads each variable, and the value that it starts from."""

    def normal(self, *shape: int, scale: float = 1.0) -> np.ndarray:
        return np.asarray(self.random.standard_normal(shape, np.float32) * np.float32(scale))

    def variable(self, value: np.ndarray, *, trainable: bool = True) -> tf.Variable:
        """On the ps. Its first value is fed, which keeps large arrays out of the graph."""
        value = np.asarray(value, np.float32)
        with tf.device(PS):
            initial = tf.placeholder(tf.float32, value.shape)
            variable = tf.Variable(initial, trainable=trainable, use_resource=True)
            self.initial_values[initial.name] = self.variables[variable.read_value().name] = value
        return variable

    def weights(self, *shape: int) -> tf.Variable:
        return self.variable(self.normal(*shape, scale=np.prod(shape[:-1]) ** -0.5))

    def feed(self, value: np.ndarray) -> tf.Tensor:
        placeholder = tf.placeholder(value.dtype, value.shape)
        self.feeds[placeholder.name] = value
        return placeholder

    def batch(self, value: np.ndarray) -> tf.Tensor:
        """A feed whose first size the graph leaves open."""
        placeholder = tf.placeholder(value.dtype, (None, *value.shape[1:]))
        self.feeds[placeholder.name] = value
        return placeholder

    def classification_loss(self, logits: tf.Tensor, *labels_shape: int) -> tf.Tensor:
        labels = self.batch(self.random.integers(logits.shape[-1], size=labels_shape))
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
        return tf.reduce_mean(losses)

    def finish(self, result: tf.Tensor, *updates: Any) -> "Program":
        self.fetches = [result.name]
        if updates:
            self.fetches.append(tf.group(*updates, name="train").name)
        self.initializer = tf.global_variables_initializer().name
        return self

    def train_towers(self, tower: Callable[[], tf.Tensor], optimizer: str = "sgd") -> "Program":
        """Finish with a loss from `tower` on each worker, and their gradients summed on the ps."""
        variables = tf.trainable_variables()
        losses, gradients = [], []
        for worker in WORKERS:
            with tf.device(worker):
                losses.append(tower())
                gradients.append(tf.gradients(losses[-1], variables))
        with tf.device(PS):
            sums = [tf.add_n(parts) for parts in zip(*gradients, strict=True)]
            update = OPTIMIZERS[optimizer]().apply_gradients(zip(sums, variables, strict=True))
            loss = tf.add_n(losses) / len(losses)
            return self.finish(loss, update, *tf.get_collection(tf.GraphKeys.UPDATE_OPS))
