"""A bounded queue of tuples of tensors, and the orders in which it can give them out."""

from __future__ import annotations

import asyncio
import collections
import heapq
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from simcluster.errors import CancelledError, OutOfRangeError
from simcluster.kernels.registry import Array
from simcluster.kernels.waiting import Line
from simcluster.wire.dtypes import DType, Shape

Element = tuple[Array, ...]


class InOrder:
    """The elements of a queue. Subclasses give them out in other orders."""

    def __init__(self) -> None:
        self.items: Any = collections.deque()

    def available(self, wanted: int) -> int:
        """How many of the wanted elements may leave now, while the queue is open."""
        return min(wanted, len(self.items))

    def put(self, element: Element) -> None:
        self.items.append(element)

    def put_back(self, element: Element) -> None:
        self.items.appendleft(element)

    def take(self) -> Element:
        return self.items.popleft()


class Shuffled(InOrder):
    def __init__(self, words: Iterator[int], reserve: int) -> None:
        self.items = []
        self._words, self._reserve = words, reserve

    def available(self, wanted: int) -> int:
        return min(wanted, len(self.items) - self._reserve)

    def put_back(self, element: Element) -> None:
        self.put(element)

    def take(self) -> Element:
        items = self.items
        chosen = next(self._words) % len(items)
        items[chosen], items[-1] = items[-1], items[chosen]
        return items.pop()


class _Ranked(tuple[Array, ...]):
    """Only priorities are compared, so that heapq breaks ties as TensorFlow's heap does."""

    def __lt__(self, other: tuple[Array, ...]) -> bool:
        return bool(self[0] < other[0])


class ByPriority(InOrder):
    def __init__(self) -> None:
        self.items = []

    def available(self, wanted: int) -> int:
        # A batch that left in parts would not be sorted.
        return wanted if wanted <= len(self.items) else 0

    def put(self, element: Element) -> None:
        heapq.heappush(self.items, _Ranked(element))

    put_back = put

    def take(self) -> Element:
        return heapq.heappop(self.items)


class Layout(NamedTuple):
    kind: str
    dtypes: tuple[DType, ...]
    shapes: tuple[Shape, ...]
    """Empty if the elements may have any shape."""
    capacity: int
    min_after_dequeue: int = 0
    seeds: tuple[int, int] = (0, 0)


class Queue:
    """The value of a queue's handle."""

    def __init__(self, name: str, layout: Layout, order: InOrder) -> None:
        self.layout = layout
        self.closed = False
        self._title = f"{layout.kind} '{name}'"
        self._order = order
        self._producers, self._consumers = Line(self._settle), Line(self._settle)
        self._batch: tuple[list[Element], int] = ([], 0)
        """What the first consumer in line holds, and how many it wants."""

    @property
    def size(self) -> int:
        return len(self._order.items)

    def describe(self) -> str:
        if self.size >= self.layout.capacity:
            state = f"the queue is full (capacity {self.layout.capacity})"
        else:
            state = f"the queue holds {self.size}" if self.size else "the queue is empty"
        if self.layout.min_after_dequeue:
            state += f", and min_after_dequeue is {self.layout.min_after_dequeue}"
        taken, wanted = self._batch
        if self._consumers and taken:
            state += f"; {len(taken)} of {wanted} elements have arrived"
        return state

    async def enqueue(self, elements: Sequence[Element]) -> None:
        """Those that found room stay in the queue if the op is cancelled."""
        pending = collections.deque(elements)

        def attempt() -> bool:
            if self.closed:
                raise CancelledError(f"{self._title} is closed.")
            while pending and self.size < self.layout.capacity:
                self._order.put(pending.popleft())
            return not pending

        if pending:
            await self._producers.wait(attempt)

    async def dequeue(self, count: int, *, or_fewer: bool = False) -> list[Element]:
        taken: list[Element] = []

        def give_back() -> None:
            while taken:
                self._order.put_back(taken.pop())

        def attempt() -> bool:
            self._batch = taken, count
            missing = count - len(taken)
            if self.closed and self.size < missing:
                give_back()
                if or_fewer and isinstance(self._order, ByPriority):
                    self._order.items.clear()  # TensorFlow's drops a short last batch, and fails.
                if not (or_fewer and self.size):
                    raise OutOfRangeError(
                        f"{self._title} is closed and has insufficient elements "
                        f"(requested {count}, current size {self.size})"
                    )
                missing = self.size
            ready = missing if self.closed else self._order.available(missing)
            taken.extend(self._order.take() for _ in range(ready))
            return ready == missing

        if count:
            await self._consumers.wait(attempt, give_back)
        return taken

    async def close(self) -> None:
        """Close once the enqueues that came earlier are done, even if the op is cancelled."""

        def attempt() -> bool:
            if self.closed:
                raise CancelledError(f"{self._title} is already closed.")
            self.closed = True
            return True

        closing = self._producers.wait(attempt)
        await (asyncio.shield(closing) if self._producers else closing)

    def close_now(self) -> None:
        self.closed = True
        self._producers.fail(CancelledError("Enqueue operation was cancelled"))
        self._settle()

    def destroy(self) -> None:
        self._consumers.fail(CancelledError("Dequeue operation was cancelled"))
        self._order.items.clear()
        self.close_now()

    def _settle(self) -> None:
        while True:
            self._producers.advance()
            size = self.size
            self._consumers.advance()
            if self.size >= size or not self._producers:
                return
