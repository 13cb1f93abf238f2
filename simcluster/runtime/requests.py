"""Run a request once, however often it is delivered."""

from __future__ import annotations

import asyncio
import collections
import copy
from collections.abc import Awaitable
from typing import Any

from simcluster.errors import AbortedError
from simcluster.runtime.gate import Handler
from simcluster.wire.methods import Message, Tensors

_REMEMBERED_IDS = 10_000
_REMEMBERED_REPLIES = 64


class RecentRequests:
    def __init__(self, cache_replies: bool = False) -> None:
        self._cache_replies = cache_replies
        self._ids: set[int] = set()
        self._order: collections.deque[int] = collections.deque()
        self._replies: dict[int, asyncio.Future[Message]] = {}

    def admit(self, request: Any) -> None:
        """Refuse a `request_id` that has been seen before. An id of 0 is no id."""
        if not (request_id := request.request_id):
            return
        if request_id in self._ids:
            raise AbortedError(f"The same {type(request).__name__} was received twice")
        self._ids.add(request_id)
        self._order.append(request_id)
        if len(self._order) > _REMEMBERED_IDS:
            self._ids.remove(self._order.popleft())

    def once(self, request: Any, handler: Handler, tensors: Tensors) -> Awaitable[Message]:
        """Handle a request that is admitted. If replies are cached, a repeat gets the same one."""
        request_id = request.request_id
        if request_id in self._replies:
            return self._cached(request_id)
        self.admit(request)
        if not (self._cache_replies and request_id):
            return handler(request, tensors)
        self._replies[request_id] = asyncio.ensure_future(handler(request, tensors))
        if len(self._replies) > _REMEMBERED_REPLIES:
            del self._replies[next(iter(self._replies))]
        return self._cached(request_id)

    async def _cached(self, request_id: int) -> Message:
        # The work goes on if this caller gives up, for the one that retries.
        response, tensors = await asyncio.shield(self._replies[request_id])
        return copy.copy(response), tensors
