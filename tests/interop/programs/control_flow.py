"""Branches and loops. Each program is built in both versions of control flow."""

import tensorflow as tf

from tests.interop.programs.common import (
    PS0,
    PS1,
    WORKER0,
    WORKER1,
    Step,
    collector,
    normal,
    v1,
    variable,
)

PROGRAMS = {}
program = collector(PROGRAMS)


def scalar(dtype=tf.float32):
    return v1.placeholder(dtype, ())


def on(device, function, *args):
    with tf.device(device):
        return function(*args)


def repeat(count, body, start, **options):
    """The last value of `start` after `count` turns of `body(index, value)`."""
    return tf.while_loop(
        lambda i, _: i < count, lambda i, value: (i + 1, body(i, value)), (0, start), **options
    )[1]


def with_gradients(y, *sources):
    return [y, *map(tf.convert_to_tensor, tf.gradients(y, sources))]


def grid(fetches, x, values, n=None, counts=(None,)):
    return [
        Step(fetches, {x: value} | ({} if n is None else {n: count}))
        for value in values
        for count in counts
    ]


@program
def cond_then_loop_with_gradient():
    x, n = scalar(), scalar(tf.int32)
    with tf.device(WORKER0):
        y = tf.cond(x > 0, lambda: x * 2, lambda: -x)
        z = repeat(n, lambda i, value: on(PS0, tf.multiply, value, y), x)
        return grid(with_gradients(z, x), x, (1.5, -0.5), n, (0, 1, 4))


@program
def nested_conds_over_variables():
    a, b, x = variable("a", 2.0, PS0), variable("b", 3.0, PS1), scalar()
    with tf.device(WORKER1):

        def inner():
            return tf.cond(x > 2, lambda: a * b * x, lambda: on(WORKER0, tf.sin, a * x))

        y = tf.cond(x > 0, inner, lambda: b * x * x)
        return grid(with_gradients(y, x, a, b), x, (3, 1, -1))


@program
def case_and_switch_case():
    w, x, n = variable("w", 2.0, PS1), scalar(), scalar(tf.int32)
    branches = [lambda: x * w, lambda: on(PS0, tf.square, x), lambda: tf.constant(5.0)]
    with tf.device(WORKER0):
        chosen = tf.switch_case(n, branches)
        first = tf.case([(n < 0, branches[0]), (n < 2, branches[1])], branches[2])
        return grid(with_gradients(chosen + first, x, w), x, (1.5,), n, (-1, 0, 1, 2, 9))


@program
def nested_loops_across_tasks():
    a, b = variable("a", 0.9, PS0), variable("b", 0.2, PS1)
    x, n = scalar(), scalar(tf.int32)

    def outer(i, value):
        inner = repeat(i, lambda j, v: on(WORKER1, tf.tanh, on(PS0, tf.multiply, v, a)), value)
        return inner + b

    with tf.device(WORKER0):
        return grid(with_gradients(repeat(n, outer, x), x, a, b), x, (0.7,), n, (0, 1, 4))


@program
def cond_in_loop_in_cond():
    w, x, n = variable("w", 1.1, PS0), scalar(), scalar(tf.int32)

    def body(i, value):
        return tf.cond(tf.equal(i % 2, 0), lambda: on(PS1, tf.sin, value), lambda: value * w)

    with tf.device(WORKER0):
        y = tf.cond(x > 0, lambda: repeat(n, body, x, parallel_iterations=3), lambda: x * w)
        return grid(with_gradients(y, x, w), x, (0.7, -1), n, (0, 5))


@program
def unplaced_loop_that_swaps_its_values():
    n = scalar(tf.int32)
    pair = repeat(n, lambda i, pair: (pair[1], on(PS0, tf.add, *pair)), (0, 1))
    capped = tf.while_loop(lambda x: True, lambda x: [x * 2], [1], maximum_iterations=n)
    return grid([pair, capped], n, (0, 1, 25))


@program
def side_effects_in_order():
    digits, total = variable("digits", 0, PS0), variable("total", 0, PS1)
    n = scalar(tf.int32)

    def body(i, _):
        with tf.control_dependencies([i]):
            appended = v1.assign(digits, digits.read_value() * 10 + i + 1)
        with tf.control_dependencies([appended]):
            added = tf.cond(i > 1, lambda: v1.assign_add(total, i) + 0, lambda: 0)
        with tf.control_dependencies([added]):
            return i + 1, added

    with tf.device(WORKER0):
        done = tf.while_loop(lambda i, _: i < n, body, (0, 0), parallel_iterations=1)
    return [Step(done, {n: 0}), [digits, total], Step(done, {n: 4})]


@program
def only_the_taken_branch_has_effects():
    left, right, x = variable("left", 0, PS0), variable("right", 0, PS1), scalar()

    def fail():
        with tf.control_dependencies([tf.Assert(x > -5, [x]), v1.assign_add(right, 1)]):
            return tf.constant(2)

    with tf.device(WORKER1):
        y = tf.cond(x > 0, lambda: v1.assign_add(left, 1) + 0, fail)
    return grid(y, x, (1, 1, -1))


@program
def tensor_arrays():
    w, x = variable("w", normal(3, 3), PS0), v1.placeholder(tf.float32, (None, 3))
    with tf.device(WORKER0):
        states = tf.scan(lambda h, row: tf.tanh(tf.linalg.matvec(w, h) + row), x)
        mapped = tf.map_fn(lambda row: on(WORKER1, tf.square, row), states)
        grown = repeat(
            tf.shape(x)[0],
            lambda i, array: array.write(i, x[: i + 1]),
            tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False),
        )
        y = tf.reduce_sum(tf.foldr(tf.multiply, mapped))
        return grid([grown.concat(), with_gradients(y, x, w)], x, (normal(1, 3), normal(4, 3)))


@program
def sparse_gradient_from_a_loop():
    table, n = variable("table", normal(5, 2), PS1), scalar(tf.int32)
    with tf.device(WORKER0):
        y = repeat(n, lambda i, value: value * tf.gather(table, [i, 0]), tf.ones((2, 2)))
        return grid(with_gradients(y, table), n, (1, 3))


@program
def failure_inside_a_loop():
    n = scalar(tf.int32)
    with tf.device(WORKER0):
        y = repeat(n, lambda i, total: total + on(PS0, tf.gather, [1, 2, 3], i), 0)
    return [Step(y, {n: 5}, tf.errors.InvalidArgumentError), Step(y, {n: 3})]
