"""A classifier with an embedding, and the ways in which people vary its training."""

import tensorflow as tf

from tests.interop.programs.common import (
    WORKER0,
    WORKER1,
    Step,
    collector,
    integers,
    normal,
    replica,
    v1,
)

PROGRAMS = {}
program = collector(PROGRAMS)


class Classifier:
    def __init__(self, dropout=0.0):
        self.x = v1.placeholder(tf.float32, (None, 5))
        self.ids, self.labels = (v1.placeholder(tf.int64, (None,)) for _ in range(2))
        embedded = tf.nn.embedding_lookup(v1.get_variable("embedding", (11, 3)), self.ids)
        hidden = tf.nn.relu(dense(tf.concat([self.x, embedded], 1), 6, "hidden"))
        logits = dense(tf.nn.dropout(hidden, dropout), 4, "logits")
        self.loss = tf.reduce_mean(
            tf.nn.sparse_softmax_cross_entropy_with_logits(self.labels, logits)
        )

    def feeds(self, seed):
        return {
            self.x: normal(8, 5, seed=seed),
            self.ids: integers(11, 8, seed=seed),
            self.labels: integers(4, 8, seed=seed + 100),
        }

    def steps(self, train):
        """A reference variable that is read while it is updated has either value, so wait."""
        steps = [[Step(self.loss, self.feeds(n)), Step(train, self.feeds(n))] for n in range(3)]
        return tf.nest.flatten(steps)


def dense(x, units, name):
    kernel = v1.get_variable(f"{name}/kernel", (x.shape[-1], units))
    bias = v1.get_variable(f"{name}/bias", (units,))
    return tf.nn.bias_add(tf.matmul(x, kernel), bias)


def minimize(optimizer, loss):
    step = v1.train.get_or_create_global_step()
    return optimizer.minimize(loss, step, gate_gradients=optimizer.GATE_GRAPH)


def _with_optimizer(make):
    def train():
        with replica():
            model = Classifier()
            return model.steps(minimize(make(), model.loss))

    return train


for _name, _make in {
    "sgd": lambda: v1.train.GradientDescentOptimizer(0.1),
    "momentum": lambda: v1.train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
    "adam": lambda: v1.train.AdamOptimizer(0.01),
    "rmsprop": lambda: v1.train.RMSPropOptimizer(0.01),
}.items():
    PROGRAMS[_name] = _with_optimizer(_make)


@program
def two_towers_with_clipping():
    optimizer, towers, gradients = v1.train.AdagradOptimizer(0.1), [], []
    for worker in (WORKER0, WORKER1):
        with replica(worker), v1.variable_scope("model", reuse=v1.AUTO_REUSE):
            towers.append(Classifier())
            gradients.append(tf.gradients(towers[-1].loss, v1.trainable_variables()))
    with replica():
        means = [tf.reduce_mean(tf.stack(both), 0) for both in zip(*gradients, strict=True)]
        clipped, norm = tf.clip_by_global_norm(means, 0.2)
        train = optimizer.apply_gradients(zip(clipped, v1.trainable_variables(), strict=True))
    return [Step([norm, train], towers[0].feeds(n) | towers[1].feeds(n + 5)) for n in range(3)]


@program
def dropout_regulariser_decay_and_moving_averages():
    with replica():
        with v1.variable_scope("model", regularizer=lambda w: 0.1 * tf.nn.l2_loss(w)):
            model = Classifier(dropout=0.3)
        step = v1.train.get_or_create_global_step()
        rate = v1.train.exponential_decay(0.1, step, 2, 0.5, staircase=True)
        loss = model.loss + v1.losses.get_regularization_loss()
        with tf.control_dependencies([minimize(v1.train.GradientDescentOptimizer(rate), loss)]):
            trained = tf.no_op()
        average = tf.train.ExponentialMovingAverage(0.9, step).apply(v1.trainable_variables())
    return [*model.steps(trained), average, average]


@program
def partitioned_variables():
    with replica(), v1.variable_scope("model", partitioner=v1.fixed_size_partitioner(2)):
        model = Classifier()
    with replica():
        return model.steps(minimize(v1.train.FtrlOptimizer(0.1), model.loss))


@program
def reads_that_wait_for_an_update():
    with replica():
        counter = v1.get_variable("counter", initializer=0.0)
        amount = v1.placeholder(tf.float32, ())
        with tf.control_dependencies([v1.assign_add(counter, tf.exp(amount))]):
            after = counter.read_value() * 2
    return [Step(after, {amount: n}) for n in range(3)]


@program
def variables_initialised_from_variables():
    with replica():
        first = v1.get_variable("first", (3,))
        ready = v1.is_variable_initialized(first)
        start = tf.cond(ready, first.read_value, lambda: first.initial_value)
        second = v1.get_variable("second", initializer=start * 2)
        return [second, v1.report_uninitialized_variables()]
