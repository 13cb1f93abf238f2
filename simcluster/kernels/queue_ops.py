"""The queue ops: their attributes and checks. `queue` keeps the elements."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.context import KernelContext
from simcluster.kernels.filling import zeros
from simcluster.kernels.queue import ByPriority, Element, InOrder, Layout, Queue, Shuffled
from simcluster.kernels.random import new_stream, words_of
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.sharing import open_resource
from simcluster.kernels.variants import shape_of
from simcluster.wire.dtypes import DType, Shape

_UNBOUNDED = 2**31 - 1
_ENQUEUE = "handle: resource, components: *Tcomponents ->"
_DEQUEUE_BATCH = "handle: resource, n: int32 -> components: *component_types"


def _open_queue(
    kind: str,
    *,
    context: KernelContext,
    node: str,
    component_types: Sequence[DType] = (),
    shapes: Sequence[Shape] = (),
    capacity: int = -1,
    min_after_dequeue: int = 0,
    seed: int = 0,
    seed2: int = 0,
    container: str = "",
    shared_name: str = "",
) -> Queue:
    dtypes, shapes = tuple(component_types), tuple(shapes)
    if kind == "PriorityQueue":
        dtypes, shapes = (DType.int64, *dtypes), (Shape(()), *shapes) if shapes else ()
    capacity = _UNBOUNDED if capacity < 0 else capacity
    layout = Layout(kind, dtypes, shapes, capacity, min_after_dequeue, (seed, seed2))
    _check_layout(layout)

    def create() -> Queue:
        order = ByPriority() if kind == "PriorityQueue" else InOrder()
        if kind == "RandomShuffleQueue":
            order = Shuffled(words_of(new_stream(context, node, seed, seed2)), min_after_dequeue)
        return Queue(shared_name or node, layout, order)

    return open_resource(context, node, container, shared_name, layout, create)


def _check_layout(layout: Layout) -> None:
    kind, dtypes, shapes, capacity, reserve, _ = layout
    pads = kind == "PaddingFIFOQueue"
    if not dtypes or (len(shapes) != len(dtypes) and (shapes or pads)):
        raise InvalidArgumentError(f"{len(dtypes)} component types have {len(shapes)} shapes")
    for shape in shapes:
        if shape.dims is None or (None in shape.dims and not pads):
            raise InvalidArgumentError(f"too little is known of the shape {shape} for a {kind}")
    if kind == "RandomShuffleQueue" and not 0 <= reserve < capacity:
        raise InvalidArgumentError(f"min_after_dequeue {reserve} is not in [0, {capacity})")


for _kind in ("FIFOQueue", "PaddingFIFOQueue", "RandomShuffleQueue", "PriorityQueue"):
    op(f"{_kind}V2", "-> handle: resource", stateful=True)(functools.partial(_open_queue, _kind))


def _check_call(queue: Queue, dtypes: Sequence[DType], timeout_ms: int) -> None:
    if timeout_ms != -1:
        raise InvalidArgumentError("timeout_ms is not supported: give the step a timeout")
    if tuple(dtypes) != queue.layout.dtypes:
        held, given = ([dtype.name for dtype in side] for side in (queue.layout.dtypes, dtypes))
        raise InvalidArgumentError(f"the queue holds {held}, not {given}")


def _check_shapes(queue: Queue, shapes: Sequence[tuple[int, ...]]) -> None:
    for index, (expected, shape) in enumerate(zip(queue.layout.shapes, shapes, strict=False)):
        if not expected.admits(shape):
            raise InvalidArgumentError(
                f"Shape mismatch in tuple component {index}. Expected {expected}, got {list(shape)}"
            )
    if queue.layout.kind == "PriorityQueue" and shapes[0]:
        raise InvalidArgumentError(f"a priority must be a scalar, not of shape {list(shapes[0])}")


@op("QueueEnqueueV2", _ENQUEUE, stateful=True)
async def enqueue(
    queue: Queue, *components: Array, Tcomponents: Sequence[DType], timeout_ms: int = -1
) -> None:
    _check_call(queue, Tcomponents, timeout_ms)
    _check_shapes(queue, [shape_of(x) for x in components])
    await queue.enqueue([components])


@op("QueueEnqueueManyV2", _ENQUEUE, stateful=True)
async def enqueue_many(
    queue: Queue, *batches: Array, Tcomponents: Sequence[DType], timeout_ms: int = -1
) -> None:
    _check_call(queue, Tcomponents, timeout_ms)
    if not batches[0].ndim or any(x.shape[:1] != batches[0].shape[:1] for x in batches):
        raise InvalidArgumentError("All input tensors must have the same size in the 0th dimension")
    _check_shapes(queue, [x.shape[1:] for x in batches])
    await queue.enqueue([tuple(x[i, ...] for x in batches) for i in range(len(batches[0]))])


@op("QueueDequeueV2", "handle: resource -> components: *component_types", stateful=True)
async def dequeue(
    queue: Queue, *, component_types: Sequence[DType], timeout_ms: int = -1
) -> Element:
    _check_call(queue, component_types, timeout_ms)
    return (await queue.dequeue(1))[0]


async def _dequeue_batch(
    or_fewer: bool,
    queue: Queue,
    n: Array,
    *,
    xp: Namespace,
    component_types: Sequence[DType],
    timeout_ms: int = -1,
) -> list[Array]:
    _check_call(queue, component_types, timeout_ms)
    count, layout = scalar(n, "n"), queue.layout
    if count < 0:
        raise InvalidArgumentError(f"cannot dequeue {count} elements")
    if not layout.shapes:
        raise InvalidArgumentError(
            f"{layout.kind}'s DequeueMany and DequeueUpTo require the components "
            "to have specified shapes."
        )
    elements = await queue.dequeue(count, or_fewer=or_fewer)
    return [
        _padded_batch(xp, [element[index] for element in elements], shape, dtype)
        for index, (shape, dtype) in enumerate(zip(layout.shapes, layout.dtypes, strict=True))
    ]


op("QueueDequeueManyV2", _DEQUEUE_BATCH, stateful=True)(functools.partial(_dequeue_batch, False))
op("QueueDequeueUpToV2", _DEQUEUE_BATCH, stateful=True)(functools.partial(_dequeue_batch, True))


def _padded_batch(xp: Namespace, rows: list[Array], shape: Shape, dtype: DType) -> Array:
    shapes = {row.shape for row in rows}
    if len(shapes) == 1:
        return (np if dtype is DType.string else xp).stack(rows)
    least = [size or 0 for size in shape.dims or ()]
    largest = [max(sizes) for sizes in zip(least, *shapes, strict=True)]
    batch = zeros((len(rows), *largest), dtype.numpy, xp)
    for index, row in enumerate(rows):
        batch[index, *map(slice, row.shape)] = row
    return batch


@op("QueueCloseV2", "handle: resource ->", stateful=True)
async def close(queue: Queue, *, cancel_pending_enqueues: bool = False) -> None:
    if cancel_pending_enqueues:
        queue.close_now()
    else:
        await queue.close()


@op("QueueSizeV2", "handle: resource -> size: int32", stateful=True)
def queue_size(queue: Queue, *, xp: Namespace) -> Array:
    return xp.int32(queue.size)


@op("QueueIsClosedV2", "handle: resource -> is_closed: bool", stateful=True)
def is_closed(queue: Queue, *, xp: Namespace) -> Array:
    return xp.bool_(queue.closed)
