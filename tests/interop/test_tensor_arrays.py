"""Control flow v1's stacks and TensorArrays give what they give in stock TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from simcluster.errors import StatusError
from simcluster.wire.dtypes import DType, Shape
from tests.interop.oracle import assert_same, call_stock
from tests.interop.sessions import (  # noqa: F401
    assert_same_steps,
    graph_with_v1_control_flow,
    target,
    v1,
)
from tests.kernel_cases.table import arrays
from tests.kernel_runner import run_kernel

_FLOW = np.float32(0)


def _loop(x):
    body = lambda i, y: (i + 1, tf.tanh(y * x))  # noqa: E731
    return v1.while_loop(lambda i, y: i < 3, body, [0, x])[1]


def _grown(x):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False)
    body = lambda i, array: (i + 1, array.write(i, x[i] * x[0]))  # noqa: E731
    array = v1.while_loop(lambda i, array: i < 3, body, [0, array])[1]
    return array.stack() * array.read(1) + array.read(1)


def _split(x):
    array = tf.TensorArray(tf.float32, 2, infer_shape=False, clear_after_read=False)
    array = array.split(x, [1, 3])
    return array.concat() * array.read(0)


_PROGRAMS = {
    "while_loop": _loop,
    "map_fn": lambda x: tf.map_fn(lambda row: row * tf.reduce_sum(row), x),
    "scan": lambda x: tf.scan(lambda total, row: tf.sin(total) * row, x),
    "foldr": lambda x: tf.foldr(lambda total, row: total * row, x),
    "nested": lambda x: tf.map_fn(_loop, x),
    "cond": lambda x: tf.map_fn(lambda r: tf.cond(r[0] > 0, lambda: r * r, lambda: -r), x),
    "dynamic_size": _grown,
    "split": _split,
}


@pytest.mark.parametrize("name", _PROGRAMS)
def test_loops_and_their_gradients(name, target):  # noqa: F811
    with graph_with_v1_control_flow():
        x = v1.placeholder_with_default(np.float32(np.linspace(-1, 1, 12)).reshape(4, 3), (4, 3))
        y = _PROGRAMS[name](x)
        gradient = tf.convert_to_tensor(tf.gradients(y * y, x)[0])
        assert not any("While" in node.type for node in x.graph.get_operations())
        assert all(isinstance(step, list) for step in assert_same_steps(target, y, gradient))


def _draw_array_call(draw, dtype, grows):
    # TensorFlow aborts if an array is to grow to a negative index.
    index = st.sampled_from([0, 1, 2, 0, 1, 2, 3, 4 if grows else -1]).map(np.int32)
    indices = np.array(draw(st.lists(index, max_size=2)), np.int32)
    shape = draw(st.sampled_from([(2,)] * 6 + [(1,), ()]))
    typed = {"dtype": dtype}
    write = "TensorArrayWriteV3", [draw(index), draw(arrays(dtype.numpy, shape)), _FLOW], {}
    rows = draw(arrays(dtype.numpy, (len(indices), *shape)))
    lengths = np.array(draw(st.sampled_from([[2, 2, 2], [1, 0, 5], [3, 3], [2, 2, 1]])))
    calls = [
        *[write] * 4,
        ("TensorArrayReadV3", [draw(index), _FLOW], typed),
        ("TensorArrayScatterV3", [indices, rows, _FLOW], {}),
        ("TensorArrayGatherV3", [indices, _FLOW], typed),
        ("TensorArraySplitV3", [draw(arrays(dtype.numpy, (6,))), lengths, _FLOW], {}),
        ("TensorArrayConcatV3", [_FLOW], typed),
        ("TensorArraySizeV3", [_FLOW], {}),
    ]
    return draw(st.sampled_from(calls))


def _check_sequence(calls):
    """The first call makes the handle. Calls that fail are compared, then left out."""
    kept = calls[:1]
    for call in calls[1:]:
        try:
            _run_sequence(run_kernel, [*kept, call])
        except StatusError as error:
            with pytest.raises(tf.errors.OpError) as raised:
                _run_stock_step([*kept, call])
            assert raised.value.error_code == error.code  # noqa: PT017
        else:
            kept.append(call)
    outputs = _run_sequence(run_kernel, kept)
    for ours, stock in zip(outputs, _run_stock_step(kept), strict=True):
        assert_same(ours, np.asarray(stock, object if isinstance(stock, bytes) else None))


def _run_sequence(run, calls):
    handle, results = run(*calls[0])[0], []
    for op, inputs, attrs in calls[1:]:
        outputs = run(op, [handle, *inputs], attrs)
        if "Grad" in op:
            handle = outputs[0]
        else:
            results += outputs
    return results


def _run_stock_step(calls):
    """These handles last for one step, so the whole sequence is one graph."""
    with tf.Graph().as_default() as graph:
        done = []

        def add_node(op, inputs, attrs):
            # With the shapes hidden, the kernel does the checking and not shape inference.
            inputs = [
                x if tf.is_tensor(x) else v1.placeholder_with_default(x, None) for x in inputs
            ]
            with graph.control_dependencies(done):
                outputs = call_stock(op, inputs, attrs)
            done[:] = graph.get_operations()[-1:]
            return outputs

        results = _run_sequence(add_node, calls)
        config = v1.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})
        with v1.Session(config=config) as stock:
            return stock.run([results, done])[0]


@given(data=st.data())
def test_any_sequence_of_tensor_array_ops(data):
    draw = data.draw
    dtype = draw(st.sampled_from([DType.float32, DType.int64]))
    flags = ["dynamic_size", "clear_after_read", "identical_element_shapes"]
    attrs = {flag: draw(st.booleans()) for flag in flags} | {"dtype": dtype}
    attrs["element_shape"] = Shape(draw(st.sampled_from([None, (None,), (2,)])))
    calls = [("TensorArrayV3", [np.int32(3)], attrs)]
    calls += [_draw_array_call(draw, dtype, attrs["dynamic_size"]) for _ in range(6)]
    if draw(st.booleans()):
        calls.append(("TensorArrayGradV3", [_FLOW], {"source": "gradients"}))
        later = (_draw_array_call(draw, dtype, attrs["dynamic_size"]) for _ in range(6))
        # TensorFlow joins a gradient's elements only after a Split, and aborts otherwise.
        calls += [call for call in later if "Concat" not in call[0]]
    _check_sequence(calls)


def test_gradient_with_shape_and_close():
    read = "TensorArrayReadV3", [np.int32(0), _FLOW], {"dtype": DType.float32}
    _check_sequence(
        [
            ("TensorArrayV3", [np.int32(2)], {"dtype": DType.float32}),
            ("TensorArrayWriteV3", [np.int32(0), np.ones(2, np.float32), _FLOW], {}),
            ("TensorArrayGradWithShape", [_FLOW, np.int32([3])], {"source": "gradients"}),
            read,
            ("TensorArrayCloseV3", [], {}),
            ("TensorArraySizeV3", [_FLOW], {}),
        ]
    )


@settings(max_examples=15)
@given(st.lists(st.sampled_from("+++---!x"), max_size=8), st.sampled_from([-1, 0, 2]))
def test_any_sequence_of_stack_ops(moves, max_size):
    typed = {"elem_type": DType.float32}
    calls = [("StackV2", [np.int32(max_size)], typed)]
    for number, move in enumerate(moves):
        choices = {
            "+": ("StackPushV2", [np.float32([number])], {}),
            "!": ("StackPushV2", [np.int32(number)], {}),
            "-": ("StackPopV2", [], typed),
            "x": ("StackCloseV2", [], {}),
        }
        calls.append(choices[move])
    _check_sequence(calls)
