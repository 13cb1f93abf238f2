"""What waiting ops leave behind when they are served, cancelled or failed."""

import asyncio
import functools

import numpy as np
import pytest

from simcluster.errors import CancelledError, OutOfRangeError
from simcluster.kernels.queue import InOrder, Layout, Queue
from simcluster.wire.dtypes import DType, Shape
from tests.kernel_runner import run_kernel


def on_a_loop(test):
    @functools.wraps(test)
    def run(**arguments):
        asyncio.run(asyncio.wait_for(test(**arguments), 10))

    return run


async def started(coroutine):
    """A task that has run until it blocks."""
    task = asyncio.ensure_future(coroutine)
    turn = asyncio.Event()
    asyncio.get_running_loop().call_soon(turn.set)
    await turn.wait()
    return task


def new_queue(capacity=10):
    return Queue("q", Layout("FIFOQueue", (DType.int32,), (), capacity), InOrder())


@on_a_loop
async def test_batches_larger_than_the_queue_pass_through_in_order():
    queue = new_queue(capacity=2)
    producer = await started(queue.enqueue(range(7)))
    assert queue.describe() == "the queue is full (capacity 2)"
    first, second = await started(queue.dequeue(5)), await started(queue.dequeue(3))
    assert queue.describe() == "the queue is empty; 2 of 3 elements have arrived"
    await queue.enqueue([7])
    assert await asyncio.gather(producer, first, second) == [None, [0, 1, 2, 3, 4], [5, 6, 7]]


@pytest.mark.parametrize("cancel_first", [False, True])
@on_a_loop
async def test_a_dequeue_cancelled_as_its_last_element_arrives_loses_nothing(cancel_first):
    queue = new_queue()
    await queue.enqueue([1])
    consumer = await started(queue.dequeue(2))
    if cancel_first:
        consumer.cancel()
    await queue.enqueue([2, 3])
    consumer.cancel()
    await asyncio.wait([consumer])
    assert consumer.cancelled()
    assert await queue.dequeue(3) == [1, 2, 3]


@on_a_loop
async def test_the_next_in_line_gets_what_a_cancelled_dequeue_held():
    queue = new_queue()
    await queue.enqueue([1, 2])
    first, second = await started(queue.dequeue(3)), await started(queue.dequeue(2))
    first.cancel()
    assert await second == [1, 2]


@on_a_loop
async def test_a_cancelled_enqueue_leaves_only_what_had_room():
    queue = new_queue(capacity=2)
    (await started(queue.enqueue([1, 2, 3]))).cancel()
    await queue.close()
    assert await queue.dequeue(5, or_fewer=True) == [1, 2]


@pytest.mark.parametrize("close_is_cancelled", [False, True])
@on_a_loop
async def test_close_waits_for_earlier_enqueues(close_is_cancelled):
    queue = new_queue(capacity=1)
    await started(queue.enqueue([1, 2]))
    closing, late = await started(queue.close()), await started(queue.enqueue([3]))
    if close_is_cancelled:
        closing.cancel()
    assert not queue.closed
    with pytest.raises(OutOfRangeError, match="requested 3, current size 2"):
        await queue.dequeue(3)
    with pytest.raises(CancelledError, match="is closed"):
        await late
    assert await queue.dequeue(2) == [1, 2]


@on_a_loop
async def test_close_can_cancel_pending_enqueues():
    queue = new_queue(capacity=1)
    producer = await started(queue.enqueue([1, 2]))
    queue.close_now()
    with pytest.raises(CancelledError, match="Enqueue operation was cancelled"):
        await producer
    assert await queue.dequeue(2, or_fewer=True) == [1]


def new_accumulator():
    attrs = {"dtype": DType.float32, "shape": Shape(())}
    return run_kernel("ConditionalAccumulator", [], attrs)[0]


def apply(accumulator, step, value):
    run_kernel("AccumulatorApplyGradient", [accumulator, np.int64(step), np.float32(value)])


@on_a_loop
async def test_a_gradient_right_after_the_last_one_needed_is_stale():
    accumulator = new_accumulator()
    taker = await started(accumulator.take(np.int32(2)))
    for value in (1, 2, 4):
        apply(accumulator, 0, value)
    assert await taker == (3, 2)
    assert accumulator.describe() == (
        "0 of 2 gradients have arrived for step 1 (stale ones dropped: 1)"
    )


@on_a_loop
async def test_a_cancelled_take_leaves_the_gradients():
    accumulator = new_accumulator()
    apply(accumulator, 0, 1)
    (await started(accumulator.take(np.int32(2)))).cancel()
    apply(accumulator, 0, 2)
    assert await accumulator.take(np.int32(2)) == (3, 2)


@on_a_loop
async def test_destroying_a_resource_fails_those_that_wait():
    empty, full, accumulator = new_queue(), new_queue(capacity=1), new_accumulator()
    waits = [empty.dequeue(1), full.enqueue([1, 2]), accumulator.take(np.int32(1))]
    for resource, wait in zip([empty, full, accumulator], waits, strict=True):
        task = await started(wait)
        resource.destroy()
        with pytest.raises(CancelledError):
            await task
