"""Calls of `tf.function` and `Defun` functions."""

import tensorflow as tf
from tensorflow.python.framework.function import Defun

from tests.interop.programs.common import PS0, PS1, WORKER0, WORKER1, collector, v1, variable
from tests.interop.programs.control_flow import grid, on, repeat, scalar, with_gradients

PROGRAMS = {}
program = collector(PROGRAMS)
function = tf.function(autograph=False)


@program
def nested_functions_with_gradients():
    a, b, x = variable("a", 2.0, PS0), variable("b", 3.0, PS1), scalar()

    @function
    def inner(value):
        return on(WORKER1, tf.sin, value * a), value

    @function
    def outer(value):
        first, same = inner(value)
        return inner(first * b)[0] + same

    with tf.device(WORKER0):
        y = outer(outer(x))
        (slope,) = tf.gradients(y, x)
        return grid([with_gradients(y, a, b), with_gradients(slope, x)], x, (0.3, -1))


@program
def effects_of_a_function_keep_their_order():
    a, b, n = variable("a", 1, PS0), variable("b", 1, PS1), scalar(tf.int32)

    @function
    def bump():
        b.assign_add(a)

    @function
    def update(count):
        before = a + 0

        def body(i, _):
            a.assign(a * 2 + i)
            tf.cond(i > 0, lambda: (bump(), 0)[1], lambda: 0)
            return 0

        repeat(count, body, 0)
        a.assign_sub(b)
        return before, a + 0

    with tf.device(WORKER0):
        return grid(update(n), n, (0, 3, 1))


@program
def function_without_inputs_or_results():
    counter = variable("counter", 0, PS1)

    @function
    def count():
        counter.assign_add(1)

    count()
    call = v1.get_default_graph().get_operations()[-1]
    return [call, call, function(lambda: tf.constant([1, 2]))()]


@program
def calls_in_branches_and_loops():
    calls, x, n = variable("calls", 0.0, PS0), scalar(), scalar(tf.int32)

    @function
    def counted(scale, value):
        calls.assign_add(scale)
        return value * 2

    with tf.device(WORKER0):
        one = tf.constant(1.0)
        y = tf.cond(x > 0, lambda: repeat(n, lambda i, v: counted(one, v), x), lambda: x)
        return grid(y, x, (1, -1), n, (0, 3))


@program
def custom_gradient_over_two_ps():
    a, b, x = variable("a", 2.0, PS0), variable("b", 3.0, PS1), scalar()
    with tf.device(WORKER0):
        y = tf.recompute_grad(lambda value: tf.sin(value * a) * b)(x)
        aliases = tf.identity_n([x, x * 2])
        return grid([with_gradients(y, x, a, b), aliases], x, (0.5,))


@program
def defuns():
    @Defun(tf.float32, tf.float32, tf.float32)
    def backward(x, first, second):
        return first * 2 * x + second

    @Defun(tf.float32, grad_func=backward, out_names=["square", "plus_one"])
    def forward(x):
        return x * x, x + 1

    @Defun(tf.float32)
    def outer(x):
        return tf.add(*forward(forward(x)[1]))

    x = scalar()
    with tf.device(WORKER1):
        return grid([outer(x), with_gradients(tf.multiply(*forward(x)), x)], x, (2, -3))


@program
def loop_of_training_steps():
    w, n = variable("w", [1.0, -2.0], PS0), scalar(tf.int32)
    optimizer = v1.train.GradientDescentOptimizer(0.1)

    def step(i, _):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(w * w)
        optimizer.apply_gradients([(tape.gradient(loss, w), w)])
        return loss

    with tf.device(WORKER0):
        return grid(function(lambda count: repeat(count, step, 0.0))(n), n, (2, 3))
