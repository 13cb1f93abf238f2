"""Every type of tensor on its way between tasks, and the ways in which a step fails."""

import numpy as np
import tensorflow as tf

from tests.interop.programs.common import PS0, PS1, WORKER0, WORKER1, Step, collector, v1, variable
from tests.interop.programs.control_flow import on, scalar

PROGRAMS = {}
program = collector(PROGRAMS)
errors = tf.errors

NUMBERS = (
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
)
SHAPES = [(), (0, 2), (2, 3), (300, 300)]


def _journey(dtype, change, values):
    x = v1.placeholder(dtype)
    stored = variable(dtype.name, tf.constant(values[2], dtype), PS1)
    with tf.device(WORKER0):
        reversed_ = tf.reverse(tf.reshape(on(PS0, change, x, x), [-1]), [0])
    fetches = [x, on(WORKER1, change, x, x), reversed_, on(WORKER0, change, stored, stored)]
    return [Step(fetches, {x: value}) for value in values]


@program
def numbers_of_every_type():
    steps = []
    for dtype in map(tf.as_dtype, NUMBERS):
        unit = 1 - 2j if dtype.is_complex else 1
        values = [((np.indices(shape).sum(0) + 3) % 200 * unit) for shape in SHAPES]
        steps += _journey(dtype, tf.add, [x.astype(dtype.as_numpy_dtype) for x in values])
    return steps


@program
def strings_and_booleans():
    texts = [b"\0\xff\0", np.empty((0, 2), object), [b"", "é".encode() * 200], [b"ab"] * 9000]
    flags = [np.indices(shape).sum(0) % 2 == 0 for shape in SHAPES]
    return _journey(tf.string, tf.add, texts) + _journey(tf.bool, tf.logical_or, flags)


@program
def feeds_replace_any_tensor():
    x, w = scalar(), variable("w", 2.0, PS0)
    default, constant = v1.placeholder_with_default(1.0, ()), on(PS1, tf.constant, 4.0)
    with tf.device(WORKER0):
        middle = x * w
        y = middle + default + constant
    fed = [{}, {default: 5}, {constant: 6}, {middle: 7}]
    return [Step([y, y, middle], {x: 3} | more) for more in fed]


@program
def missing_feed():
    x = scalar()
    return [Step(on(WORKER0, tf.sin, x), raises=errors.InvalidArgumentError), Step(x, {x: 1})]


@program
def uninitialised_variable():
    with tf.device(PS0):
        w = v1.get_variable("w", (), collections=[v1.GraphKeys.LOCAL_VARIABLES])
    doubled = on(WORKER0, lambda: w * 2)
    return [Step(doubled, raises=errors.FailedPreconditionError), w.initializer, doubled]


@program
def fetch_from_an_untaken_branch():
    taken = scalar(tf.bool)
    untaken, _ = tf.raw_ops.Switch(data=on(PS0, tf.constant, 1.0), pred=taken)
    y = on(WORKER0, tf.sin, untaken)
    return [
        # Stock servers wrap the INVALID_ARGUMENT of a local session in an INTERNAL.
        Step(y, {taken: True}, (errors.InvalidArgumentError, errors.InternalError)),
        Step(y.op, {taken: True}),
        Step(y, {taken: False}),
    ]


@program
def failing_op_on_a_worker():
    w, x = variable("w", [[1.0, 2.0]], PS0), v1.placeholder(tf.float32)
    product = on(WORKER1, lambda: tf.debugging.check_numerics(tf.matmul(x, w), "product"))
    update = v1.assign_add(w, product)
    return [
        Step(update, {x: value}, errors.InvalidArgumentError) for value in ([[1, 2]], [[np.nan]])
    ] + [Step(update, {x: [[2]]})]
