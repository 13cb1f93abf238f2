"""Training steps of real architectures. The defaults are tiny, for tests."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.program import Program

_CLASSES = 10


class _ConvolutionBlock:
    def __init__(self, program: Program, inputs: int, outputs: int) -> None:
        self._filters = program.weights(3, 3, inputs, outputs)
        self._scale = program.variable(np.ones(outputs))
        self._offset = program.variable(np.zeros(outputs))
        self._moving = [
            program.variable(start(outputs), trainable=False) for start in (np.zeros, np.ones)
        ]
        self._is_tracked = False

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        x = tf.nn.conv2d(x, self._filters, strides=1, padding="SAME")
        x, *moments = tf.nn.fused_batch_norm(x, self._scale, self._offset)
        # The first tower alone keeps the moving averages, or their updates would race.
        if not self._is_tracked:
            self._is_tracked = True
            for average, moment in zip(self._moving, moments, strict=True):
                update = average.assign_sub(0.1 * (average - moment))
                tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, update)
        return tf.nn.max_pool2d(tf.nn.relu(x), ksize=2, strides=2, padding="VALID")


def cnn(batch: int = 4, side: int = 8, channels: tuple[int, ...] = (3, 4, 8)) -> Program:
    """Blocks of convolution, batch normalization, ReLU and pooling, then a dense layer."""
    program = Program()
    with program.graph.as_default():
        blocks = [_ConvolutionBlock(program, *pair) for pair in itertools.pairwise(channels)]
        features = (side >> len(blocks)) ** 2 * channels[-1]
        head, bias = program.weights(features, _CLASSES), program.variable(np.zeros(_CLASSES))

        def tower() -> tf.Tensor:
            x = program.batch(program.normal(batch, side, side, channels[0]))
            for block in blocks:
                x = block(x)
            logits = tf.matmul(tf.reshape(x, (-1, features)), head) + bias
            return program.classification_loss(logits, batch)

        # A higher rate diverges, which magnifies rounding until no two runtimes agree.
        return program.train_towers(tower, "slow sgd")


def lstm(batch: int = 4, length: int = 5, inputs: int = 6, hidden: int = 8) -> Program:
    """A while loop over time, which is classified by its last output."""
    program = Program()
    with program.graph.as_default():
        kernel = program.weights(inputs + hidden, 4 * hidden)
        bias = program.variable(np.zeros(4 * hidden))
        head = program.weights(hidden, _CLASSES)

        def tower() -> tf.Tensor:
            sequences = program.batch(program.normal(batch, length, inputs))
            by_time = tf.TensorArray(tf.float32, length).unstack(tf.transpose(sequences, (1, 0, 2)))
            # Read before the loop, so that they leave the ps once in a step.
            weights, offsets = tf.identity(kernel), tf.identity(bias)

            def advance(time: tf.Tensor, cell: tf.Tensor, output: tf.Tensor) -> tuple:
                gates = tf.matmul(tf.concat([by_time.read(time), output], 1), weights) + offsets
                admit, candidate, keep, emit = tf.split(gates, 4, axis=1)
                cell = tf.sigmoid(keep + 1.0) * cell + tf.sigmoid(admit) * tf.tanh(candidate)
                return time + 1, cell, tf.sigmoid(emit) * tf.tanh(cell)

            zeros = tf.zeros((tf.shape(sequences)[0], hidden))
            *_, output = tf.while_loop(lambda time, *_: time < length, advance, (0, zeros, zeros))
            return program.classification_loss(tf.matmul(output, head), batch)

        return program.train_towers(tower)


class _Dense:
    def __init__(self, program: Program, inputs: int, outputs: int) -> None:
        self._weights = program.weights(inputs, outputs)
        self._bias = program.variable(np.zeros(outputs))

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(tf.tensordot(x, self._weights, 1), self._bias)


class _LayerNorm:
    def __init__(self, program: Program, width: int) -> None:
        self._scale = program.variable(np.ones(width))
        self._offset = program.variable(np.zeros(width))

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
        return (x - mean) * tf.rsqrt(variance + 1e-5) * self._scale + self._offset


def transformer(batch: int = 2, length: int = 6, width: int = 8, heads: int = 2) -> Program:
    """One block of causal self-attention and a feed-forward network, with a class per position."""
    program = Program()
    with program.graph.as_default():
        depth = width // heads
        attention_norm, network_norm = _LayerNorm(program, width), _LayerNorm(program, width)
        project, merge = _Dense(program, width, 3 * width), _Dense(program, width, width)
        widen, narrow = _Dense(program, width, 4 * width), _Dense(program, 4 * width, width)
        head = _Dense(program, width, _CLASSES)
        future = np.triu(np.full((length, length), -1e9, np.float32), 1)

        def attend(x: tf.Tensor) -> tf.Tensor:
            query, key, value = (
                tf.transpose(tf.reshape(part, (-1, length, heads, depth)), (0, 2, 1, 3))
                for part in tf.split(project(x), 3, axis=2)
            )
            scores = tf.matmul(query, key, transpose_b=True) * depth**-0.5 + future
            mixed = tf.matmul(tf.nn.softmax(scores), value)
            return merge(tf.reshape(tf.transpose(mixed, (0, 2, 1, 3)), (-1, length, width)))

        def tower() -> tf.Tensor:
            x = program.batch(program.normal(batch, length, width))
            x += attend(attention_norm(x))
            x += narrow(tf.nn.relu(widen(network_norm(x))))
            return program.classification_loss(head(x), batch, length)

        return program.train_towers(tower)
