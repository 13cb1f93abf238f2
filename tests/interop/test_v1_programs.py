"""Small tf.compat.v1 programs whose ops need a graph give stock TensorFlow's answers."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

from tests.interop.sessions import assert_same_steps, session, target, v1  # noqa: F401

raw = tf.raw_ops
_RNG = np.random.default_rng(0)
_SCORES = _RNG.random((6, 4), np.float32)
_TRUTH = _RNG.random((6, 4)) < 0.5
_CLASSES = _RNG.integers(0, 4, 6)

_METRICS = {
    "mean": lambda w: v1.metrics.mean(_SCORES, w),
    "accuracy": lambda w: v1.metrics.accuracy(_TRUTH, _SCORES > 0.5, w),
    "precision": lambda w: v1.metrics.precision(_TRUTH, _SCORES > 0.5, w),
    "auc": lambda w: v1.metrics.auc(_TRUTH, _SCORES, w),
    "mean_iou": lambda w: v1.metrics.mean_iou(tf.constant(_CLASSES), tf.argmax(_SCORES, 1), 4),
    "recall_at_k": lambda w: v1.metrics.recall_at_k(_CLASSES, _SCORES, 2),
    "average_precision_at_k": lambda w: v1.metrics.average_precision_at_k(_CLASSES, _SCORES, 2),
}


def _succeed(results):
    return all(isinstance(result, list) for result in results)


@pytest.mark.parametrize("name", _METRICS)
def test_metrics(name, target):  # noqa: F811
    with tf.Graph().as_default():
        weights = v1.placeholder_with_default(_SCORES[:, :1], (None, None))
        value, update = _METRICS[name](weights)
        start = v1.local_variables_initializer()
        assert _succeed(assert_same_steps(target, start, update, update, value))


def test_a_temporary_variable_is_new_at_each_step(target):  # noqa: F811
    with tf.Graph().as_default():
        ref = raw.TemporaryVariable(shape=[2], dtype=tf.float32, var_name="sum")
        ref = raw.AssignAdd(ref=raw.Assign(ref=ref, value=[1.0, 2.0]), value=[3.0, 4.0])
        value = raw.DestroyTemporaryVariable(ref=ref, var_name="sum")
        total = raw.AccumulateNV2(inputs=[value, value, tf.ones(2)], shape=[2])
        assert _succeed(assert_same_steps(target, total, total))


def test_a_critical_section_makes_an_update_atomic(target):  # noqa: F811
    with tf.Graph().as_default() as graph, session(target) as client:
        with tf.device("/job:ps/task:0"):
            count, section = tf.Variable(0), tf.CriticalSection()
        is_valid = v1.placeholder_with_default(True, ())

        def increment():
            # The sum is on another task, so steps could interleave between the read and the write.
            with tf.device("/job:worker/task:0"):
                more = count.read_value() + 1
                check = raw.Assert(condition=is_valid, data=[more])
            with tf.control_dependencies([check]):
                return count.assign(more).read_value()

        step = section.execute(increment)
        assert {"MutexV2", "MutexLock", "ConsumeMutexLock"} <= {
            op.type for op in graph.get_operations()
        }
        client.run(count.initializer)
        with pytest.raises(tf.errors.InvalidArgumentError):
            client.run(step, {is_valid: False})
        with ThreadPoolExecutor(4) as pool:
            assert sorted(pool.map(client.run, [step] * 40)) == list(range(1, 41))


def test_references_pass_through_control_flow(target):  # noqa: F811
    with tf.Graph().as_default():
        ref = raw.Variable(shape=[], dtype=tf.int32)
        start = raw.Assign(ref=ref, value=1)
        untaken, taken = raw.RefSwitch(data=raw.RefIdentity(input=ref), pred=True)
        merged = raw.RefMerge(inputs=[untaken, taken]).output
        left = raw.RefExit(data=raw.RefEnter(data=merged, frame_name="once"))
        bump = raw.AssignAdd(ref=merged, value=2)
        assert assert_same_steps(target, start, bump, tf.identity(left)) == [[1], [3], [3]]


def _node(op, inputs, dtypes, **attrs):
    """For the ops that have no Python function."""
    encoded = {name: v1.AttrValue(**value) for name, value in attrs.items()}
    return v1.get_default_graph().create_op(op, inputs, dtypes, attrs=encoded, name=op.strip("_"))


_INT = {"type": tf.int32.as_datatype_enum}


@pytest.mark.parametrize("by_reference", [False, True])
def test_a_loop_made_of_its_primitives(by_reference, target):  # noqa: F811
    enter, merge, switch, advance, leave = (
        raw.Enter,
        raw.Merge,
        raw.Switch,
        raw.NextIteration,
        raw.Exit,
    )
    if by_reference:
        enter, merge, switch = raw.RefEnter, raw.RefMerge, raw.RefSwitch
        advance, leave = raw.RefNextIteration, raw.RefExit
    with tf.Graph().as_default():
        start = raw.Assign(ref=raw.VariableV2(shape=[], dtype=tf.int32), value=3)
        limit = raw.Enter(data=100, frame_name="doubling", is_constant=True)
        first = enter(data=start if by_reference else start + 0, frame_name="doubling")
        current = merge(inputs=[first, first]).output
        done, going = switch(data=current, pred=raw.LoopCond(input=current < limit))
        doubled = raw.AssignAdd(ref=going, value=going + going) if by_reference else going + going
        current.op._update_input(1, advance(data=doubled))
        result = tf.identity(leave(data=done))
        assert assert_same_steps(target, result) == [[243 if by_reference else 192]]


@pytest.mark.parametrize("index", [0, 1, 7])
def test_branches_that_are_not_taken(index, target):  # noqa: F811
    with tf.Graph().as_default():
        ten = _node(
            "HostConst", [], [tf.int32], dtype=_INT, value={"tensor": tf.make_tensor_proto(10)}
        )
        chosen = raw.PlaceholderWithDefault(input=tf.constant(index), shape=[])
        ports = _node("_SwitchN", [*ten.outputs, chosen], [tf.int32] * 3, T=_INT, num_outs={"i": 3})
        branches = [tf.identity(port) for port in ports.outputs]
        with tf.control_dependencies(branches):
            trigger = raw.ControlTrigger()
        with tf.control_dependencies([trigger, raw.NoOp()]):
            after = raw.Const(value=tf.make_tensor_proto(5), dtype=tf.int32)
        results = assert_same_steps(target, raw.Merge(inputs=branches), after)
    assert results == [[10, min(index, 2)], [5]]


def test_a_graph_may_send_to_itself(target):  # noqa: F811
    device = {"s": b"/job:worker/replica:0/task:0/device:CPU:0"}
    edge = {"tensor_name": {"s": b"edge"}, "send_device": device, "recv_device": device}
    edge["send_device_incarnation"] = {"i": 1}
    with tf.Graph().as_default(), tf.device("/job:worker/task:0"):
        send = _node("_HostSend", [tf.constant(3) + 4], [], T=_INT, **edge)
        receive = _node("_HostRecv", [], [tf.int32], tensor_type=_INT, **edge)
        with session(target) as client:
            assert client.run([send, receive.outputs[0]]) == [None, 7]
