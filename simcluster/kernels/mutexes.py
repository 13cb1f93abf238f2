"""The lock behind `tf.CriticalSection`."""

from __future__ import annotations

import asyncio
import weakref

from simcluster.errors import CancelledError, InvalidArgumentError
from simcluster.kernels.context import KernelContext
from simcluster.kernels.registry import op
from simcluster.kernels.sharing import open_resource
from simcluster.kernels.variants import Variant
from simcluster.kernels.waiting import Line


class Mutex:
    layout = "mutex"

    def __init__(self) -> None:
        self._holder: object = None
        self._line = Line()

    def describe(self) -> str:
        return "another op holds the mutex"

    def destroy(self) -> None:
        self._line.fail(CancelledError("Lock acquisition cancelled."))

    async def acquire(self, ticket: object) -> None:
        def attempt() -> bool:
            self._holder = self._holder or ticket
            return self._holder is ticket

        await self._line.wait(attempt, lambda: self._free(ticket))

    def release(self, ticket: object) -> None:
        self._free(ticket)
        self._line.advance()

    def _free(self, ticket: object) -> None:
        if self._holder is ticket:
            self._holder = None


class Lock(Variant):
    """Holds a mutex until it is consumed, or dropped by a step that failed."""

    def __init__(self, mutex: Mutex) -> None:
        self.mutex, self.ticket = mutex, object()
        # The last reference may go on any thread.
        on_loop = asyncio.get_running_loop().call_soon_threadsafe
        weakref.finalize(self, on_loop, mutex.release, self.ticket).atexit = False


@op("MutexV2", "-> resource: resource", stateful=True)
def open_mutex(
    *, context: KernelContext, node: str, container: str = "", shared_name: str = ""
) -> Mutex:
    return open_resource(context, node, container, shared_name, Mutex.layout, Mutex)


@op("MutexLock", "mutex: resource -> mutex_lock: variant", stateful=True)
async def lock(mutex: Mutex) -> Lock:
    held = Lock(mutex)
    await mutex.acquire(held.ticket)
    return held


@op("ConsumeMutexLock", "mutex_lock: variant ->", stateful=True)
def consume_lock(held: Variant) -> None:
    if not isinstance(held, Lock):
        raise InvalidArgumentError("the input is not the lock of a mutex")
    held.mutex.release(held.ticket)
