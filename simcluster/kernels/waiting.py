"""The line in which ops wait for a resource."""

from __future__ import annotations

import asyncio
import collections
from collections.abc import Callable
from typing import NamedTuple

from simcluster.errors import StatusError


class _Waiter(NamedTuple):
    attempt: Callable[[], bool]
    undo: Callable[[], None]
    done: asyncio.Future[None]


class Line:
    """First come, first served. The op that changes a resource does the work of those that wait.

    So nothing can slip in between the change and its consequence, such as a fourth gradient after
    the third.
    """

    def __init__(self, settle: Callable[[], None] | None = None) -> None:
        """A resource with several lines gives the `settle` that advances them all."""
        self._settle = settle or self.advance
        self._waiters: collections.deque[_Waiter] = collections.deque()

    def __len__(self) -> int:
        return len(self._waiters)

    async def wait(
        self, attempt: Callable[[], bool], undo: Callable[[], None] = lambda: None
    ) -> None:
        """Call `attempt` at each change, once at the front, until it returns True or raises.

        If the op is cancelled, even after its last attempt, `undo` is called once or twice.
        """
        waiter = _Waiter(attempt, undo, asyncio.get_running_loop().create_future())
        self._waiters.append(waiter)
        self._settle()
        try:
            await waiter.done
        except asyncio.CancelledError:
            if waiter in self._waiters:
                self._waiters.remove(waiter)
            undo()
            self._settle()
            raise

    def advance(self) -> None:
        while self._waiters:
            attempt, undo, done = self._waiters[0]
            try:
                if done.cancelled():
                    undo()
                elif attempt():
                    done.set_result(None)
                else:
                    return
            except StatusError as error:
                done.set_exception(error)
            self._waiters.popleft()

    def fail(self, error: StatusError) -> None:
        while self._waiters:
            done = self._waiters.popleft().done
            if not done.cancelled():
                done.set_exception(error)
