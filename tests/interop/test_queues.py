"""Queues give stock TensorFlow's elements, in its order, and its errors."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from simcluster.errors import StatusError
from simcluster.wire.dtypes import DType, Shape
from tests.interop.oracle import assert_same, assert_same_call, run_stock
from tests.interop.sessions import assert_same_steps, session, target, v1  # noqa: F401
from tests.kernel_cases.indexing import rarely
from tests.kernel_cases.table import arrays
from tests.kernel_runner import run_kernel

_NAMES = (f"queue_{number}" for number in itertools.count())
_CAPACITY = 9
_ENQUEUES = ["QueueEnqueueV2", "QueueEnqueueManyV2"]
_DEQUEUES = ["QueueDequeueV2", "QueueDequeueManyV2", "QueueDequeueUpToV2"]


def _draw_components(draw, kind, dtypes, outer):
    width = draw(st.integers(0, 3)) if kind == "PaddingFIFOQueueV2" or draw(rarely) else 2
    last = "int8" if draw(rarely) else dtypes[1].numpy
    return [draw(arrays("int64", outer)), draw(arrays(last, (*outer, width)))]


@pytest.mark.parametrize(
    "kind", ["FIFOQueueV2", "PaddingFIFOQueueV2", "RandomShuffleQueueV2", "PriorityQueueV2"]
)
@given(data=st.data())
def test_any_sequence_that_does_not_block(kind, data):
    draw = data.draw
    dtypes = [DType.int64, draw(st.sampled_from([DType.float32, DType.string]))]
    shapes = [Shape(()), Shape((None if "Padding" in kind else 2,))]
    own = slice("Priority" in kind, None)
    # TensorFlow cannot share a PriorityQueue that has no shapes.
    is_shapeless = "Priority" not in kind and draw(rarely)
    attrs = {"component_types": dtypes[own], "shapes": [] if is_shapeless else shapes[own]}
    attrs |= {"capacity": _CAPACITY, "shared_name": next(_NAMES)}
    if "Shuffle" in kind:
        attrs |= {"min_after_dequeue": draw(st.integers(0, 2)), "seed": 7, "seed2": 11}
    if "Padding" in kind and not attrs["shapes"]:
        assert_same_call(kind, [], [], attrs)
        return
    [ours], [stock] = run_kernel(kind, [], attrs), run_stock(kind, [], attrs)

    def call(op, *inputs, **settings):
        return assert_same_call(op, [ours, *inputs], [stock, *inputs], settings)

    closes_at = draw(st.integers(8, 20))
    for turn in range(20):
        [size], [closed] = call("QueueSizeV2"), call("QueueIsClosedV2")
        op = draw(st.sampled_from(_ENQUEUES * 3 + _DEQUEUES * 2))
        count = draw(st.integers(0, 4)) if "Many" in op or "UpTo" in op else 1
        if turn == closes_at or (closed and draw(rarely)):
            call("QueueCloseV2", cancel_pending_enqueues=draw(st.booleans()))
        elif "Enqueue" in op and (closed or size + count <= _CAPACITY):
            call(op, _draw_components(draw, kind, dtypes, (count,) if "Many" in op else ()))
        elif "Dequeue" in op and (closed or count <= size - attrs.get("min_after_dequeue", 0)):
            call(op, *([] if op == "QueueDequeueV2" else [np.int32(count)]), component_types=dtypes)


def test_a_closed_queue_has_stock_messages():
    attrs = {"component_types": [DType.int32], "shapes": [Shape(())], "shared_name": "words"}
    [ours], [stock] = run_kernel("FIFOQueueV2", [], attrs), run_stock("FIFOQueueV2", [], attrs)
    for run, queue in ((run_kernel, ours), (run_stock, stock)):
        run("QueueEnqueueV2", [queue, [np.int32(1)]])
        run("QueueCloseV2", [queue])
    for op, inputs, settings in [
        ("QueueEnqueueV2", [[np.int32(1)]], {}),
        ("QueueDequeueManyV2", [np.int32(3)], {"component_types": [DType.int32]}),
    ]:
        with pytest.raises(StatusError) as raised:
            run_kernel(op, [ours, *inputs], settings)
        with pytest.raises(tf.errors.OpError) as expected:
            run_stock(op, [stock, *inputs], settings)
        assert raised.value.message in expected.value.message


def test_a_shared_queue_keeps_its_settings(target):  # noqa: F811
    with tf.Graph().as_default():
        first, same, other = (v1.FIFOQueue(n, tf.int32, shared_name="kept") for n in (2, 2, 3))
        results = assert_same_steps(target, first.enqueue(5), same.dequeue(), other.size())
    assert results[1:] == [[5], tf.errors.InvalidArgumentError]


@pytest.mark.parametrize("dynamic_pad", [False, True])
def test_queue_runners_feed_batches(target, dynamic_pad):  # noqa: F811
    def batches(address):
        with tf.Graph().as_default():
            with tf.device("/job:ps/task:0" if address else ""):
                number = v1.train.range_input_producer(7, 2, seed=3, capacity=2).dequeue()
            row = tf.range(number) if dynamic_pad else number
            batch = v1.train.batch(
                [row], 4, capacity=3, dynamic_pad=dynamic_pad, allow_smaller_final_batch=True
            )
            with session(address) as client:
                client.run(v1.local_variables_initializer())
                coordinator = tf.train.Coordinator()
                threads = v1.train.start_queue_runners(client, coordinator)
                results = [client.run(batch) for _ in range(4)]
                with pytest.raises(tf.errors.OutOfRangeError):
                    client.run(batch)
                coordinator.request_stop()
                coordinator.join(threads)
        return results

    for ours, stock in zip(batches(target), batches(""), strict=True):
        assert_same(ours, stock)


def test_a_timeout_says_what_the_queue_holds_and_loses_nothing(target):  # noqa: F811
    with tf.Graph().as_default(), session(target) as client:
        with tf.device("/job:ps/task:0"):
            queue = v1.FIFOQueue(3, tf.int32, [()])
        brief = v1.RunOptions(timeout_in_ms=400)
        client.run(queue.enqueue_many([[1, 2]]))
        with pytest.raises(tf.errors.DeadlineExceededError, match="2 of 3 elements have arrived"):
            client.run(queue.dequeue_many(3), options=brief)
        client.run(queue.enqueue(3))
        assert client.run(queue.dequeue_many(3)).tolist() == [1, 2, 3]
