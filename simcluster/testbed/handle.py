"""What a test holds of a fault that it has armed."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from simcluster.errors import ClusterTimeoutError
from simcluster.faults.schedule import Entry
from simcluster.names import CLIENT

if TYPE_CHECKING:
    from simcluster.testbed.injector import Injector

WAIT_SECONDS = 30.0


class FaultHandle:
    """One fault. Leaving its `with` block heals it."""

    def __init__(self, injector: Injector, number: int, entry: Entry) -> None:
        self.number, self.fault = number, entry.fault
        self.fired = self.healed = False
        self.fired_in = CLIENT
        """The task in which its trigger was met."""
        # The rest is for the testbed.
        self.entry = entry
        self.title = str(self.fault)
        self.must_fire = self.fault.must_fire
        self.has_acted = False
        self.armed_at = 0.0
        self.on_fire: Callable[[], None] = lambda: None
        self.timers: list[threading.Timer] = []
        self._injector = injector

    def __enter__(self) -> FaultHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.heal()

    def __repr__(self) -> str:
        state = "healed" if self.healed else "in force" if self.fired else "armed"
        return f"<{self.title}: {state}>"

    def wait(self, timeout: float | None = WAIT_SECONDS) -> FaultHandle:
        """Wait until it has fired and acted."""
        self._injector.wait_until(lambda: self.has_acted or self.healed, timeout)
        if not self.has_acted:
            reason = self._injector.why_unfired(self)
            raise self._too_late(f"{self.title} has not acted yet" if self.fired else reason)
        return self

    def wait_healed(self, timeout: float | None = WAIT_SECONDS) -> FaultHandle:
        """Wait until it is over: for a kill with `restart_after`, until the task is back."""
        self._injector.wait_until(lambda: self.healed, timeout)
        if not self.healed:
            raise self._too_late(f"{self!r} is not over")
        return self

    def heal(self) -> None:
        """End it at once: messages flow, paused tasks go on and killed ones are started."""
        self._injector.heal(self, by_hand=True)

    def _too_late(self, text: str) -> ClusterTimeoutError:
        return ClusterTimeoutError(f"{text}\n{self._injector.cluster.diagnose()}")
