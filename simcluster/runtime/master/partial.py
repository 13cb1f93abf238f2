"""A step that its client feeds and fetches a piece at a time."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import Any

from simcluster.errors import InvalidArgumentError
from simcluster.graph.form import Output
from simcluster.runtime.master.plan import Plan
from simcluster.runtime.master.planner import Signature
from simcluster.runtime.step import new_id
from simcluster.wire.methods import Tensors


class PartialRun:
    def __init__(self, plan: Plan) -> None:
        self.step_id = new_id()
        self.is_over = False
        self._plan = plan
        self._turn = asyncio.Lock()
        self._unfed = _positions(plan.signature.feeds)
        self._unfetched = _positions(plan.signature.fetches)

    async def advance(self, signature: Signature, feeds: Tensors) -> list[Any]:
        """Calls take turns, since a task keeps one waiter for each step."""
        async with self._turn:
            if self.is_over:
                raise InvalidArgumentError("The partial run is over.")
            return await self._advance(signature, feeds)

    async def _advance(self, signature: Signature, feeds: Tensors) -> list[Any]:
        fed = _take(self._unfed, signature.feeds, "feed", "fed")
        fetched = _take(self._unfetched, signature.fetches, "fetch", "fetched")
        unfed = {tensor: index for tensor, index in self._unfed.items() if index not in fed}
        for name, index in zip(signature.fetches, fetched, strict=True):
            if self._plan.graph.feeds_behind(index).intersection(unfed.values()):
                raise InvalidArgumentError(
                    f"Fetch {name} can't be computed from the feeds that have been fed so far."
                )
        self._unfed = unfed
        self._unfetched = {t: index for t, index in self._unfetched.items() if index not in fetched}
        is_last = not self._unfed and not self._unfetched
        self.is_over = True
        given = dict(zip(fed, feeds, strict=True))
        results = await self._plan.run(
            self.step_id, given, fetched, is_partial=True, is_last=is_last
        )
        self.is_over = is_last
        return [results[index] for index in fetched]


def _positions(names: Iterable[str]) -> dict[Output, int]:
    return {Output.parse(name): index for index, name in enumerate(names)}


def _take(left: dict[Output, int], names: Iterable[str], noun: str, verb: str) -> list[int]:
    for name in names:
        if Output.parse(name) not in left:
            raise InvalidArgumentError(
                f"The {noun} {name} was not specified in partial_run_setup, or was already {verb}."
            )
    return [left[Output.parse(name)] for name in names]
