"""Small programs, each dominated by one cost: calls, arithmetic, bytes, dispatch or indexing."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.cases import PS, WORKERS
from benchmarks.program import OPTIMIZERS, Program


def scale(shape: tuple[int, ...]) -> Program:
    """A worker multiplies a variable by a feed."""
    program = Program()
    with program.graph.as_default(), tf.device(WORKERS[0]):
        factor = program.variable(program.normal(*shape))
        return program.finish(factor * program.feed(program.normal(*shape)))


def mlp(widths: tuple[int, ...], batch: int, optimizer: str = "sgd") -> Program:
    """Each worker has a batch of its own."""
    program = Program()
    with program.graph.as_default():
        layers = [
            (program.weights(inputs, outputs), program.variable(np.zeros(outputs)))
            for inputs, outputs in itertools.pairwise(widths)
        ]

        def tower() -> tf.Tensor:
            x = program.batch(program.normal(batch, widths[0]))
            for weights, bias in layers[:-1]:
                x = tf.nn.relu(tf.matmul(x, weights) + bias)
            weights, bias = layers[-1]
            return program.classification_loss(tf.matmul(x, weights) + bias, batch)

        return program.train_towers(tower, optimizer)


def transfer(megabytes: int, changing: bool) -> Program:
    """A worker sums a variable. If it is `changing`, the ps adds to all of it first."""
    program = Program()
    with program.graph.as_default():
        values = program.random.random((megabytes * 256, 1024), np.float32)
        variable = program.variable(values)
        with tf.device(PS):
            updates = [variable.assign_add(program.variable(values / 8))] if changing else []
            with tf.control_dependencies(updates):
                value = variable.read_value()
        with tf.device(WORKERS[0]):
            return program.finish(tf.reduce_sum(value))


def chain(length: int, shape: tuple[int, ...]) -> Program:
    """Products and sums alternate on one worker, so no two neighbours fold into one op."""
    program = Program()
    with program.graph.as_default(), tf.device(WORKERS[0]):
        x = program.feed(program.normal(*shape))
        for _ in range(length // 2):
            x = x * 1.0005 + 0.01
        return program.finish(x)


def embedding(lookups: int, rows: int, width: int = 64, optimizer: str = "sgd") -> Program:
    """A worker pulls rows, some of them twice, towards a target. The gradient is sparse."""
    program = Program()
    with program.graph.as_default(), tf.device(WORKERS[0]):
        table = program.variable(program.normal(rows, width))
        ids = program.batch(program.random.integers(rows, size=lookups))
        errors = tf.nn.embedding_lookup(table, ids) - program.feed(program.normal(width))
        loss = tf.reduce_sum(tf.square(errors))
        return program.finish(loss, OPTIMIZERS[optimizer]().minimize(loss))
