"""Keep a message for as long as its fate says."""

from __future__ import annotations

import asyncio
import contextlib
import random
import time
from collections.abc import Iterator

from simcluster.faults.board import Board
from simcluster.faults.fate import Fate, decide
from simcluster.faults.triggers import Moment


class Transit:
    def __init__(self, board: Board) -> None:
        self.stuck: dict[object, tuple[int, str]] = {}
        """The step and a description of each message that a fault is keeping."""
        self._board = board
        self._changed = asyncio.Event()
        self._free_at: dict[tuple[int, str, str], float] = {}
        """When each throttled link will have sent what it has been given."""

    def board_changed(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def carry(self, moment: Moment, fate: Fate, size: int) -> None:
        """Return when the message arrives, which is never if it is lost."""
        if fate.error:
            raise fate.error
        if fate.lost:
            with self._keeping(moment, fate, "was lost"):
                await asyncio.Future()
        if fate.holds or fate.delays or fate.throttles:
            with self._keeping(moment, fate, "is held" if fate.holds else "is delayed"):
                await self._linger(moment, fate, size)
            # The link may have been cut or stopped in the meantime.
            active = self._board.active().items()
            blocks = {n: fault for n, fault in active if fault.kind in ("partition", "hold")}
            await self.carry(moment, decide(moment, blocks, {}, lambda _: random.Random()), size)

    async def _linger(self, moment: Moment, fate: Fate, size: int) -> None:
        now = time.monotonic
        for number in fate.holds:
            await self._while_active(number, None)
        for number, rate in fate.throttles.items():
            link = (number, *moment.direction)
            self._free_at[link] = max(self._free_at.get(link, 0), now()) + size / rate
            await self._while_active(number, self._free_at[link])
        for number, seconds in fate.delays.items():
            await self._while_active(number, now() + seconds)

    async def _while_active(self, number: int, until: float | None) -> None:
        # The loop's timers count whole milliseconds and can be early, so the clock decides.
        while number in self._board.active() and (until is None or time.monotonic() < until):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(until and max(until - time.monotonic(), 0.001)):
                    await self._changed.wait()

    @contextlib.contextmanager
    def _keeping(self, moment: Moment, fate: Fate, state: str) -> Iterator[None]:
        leg = "call" if moment.when == "before" else "reply"
        what = f"tensor {moment.label!r}" if moment.label else f"the {moment.subject} {leg}"
        (sender, receiver), causes = moment.direction, " and ".join(map(str, fate.causes.values()))
        token = object()
        self.stuck[token] = (
            moment.step_id,
            f"{what} from {sender} to {receiver} {state} by {causes}",
        )
        try:
            yield
        finally:
            del self.stuck[token]
