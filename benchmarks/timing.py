"""Time rivals in turns, so that a change in the machine's load falls on all of them."""

import statistics
import time
from collections.abc import Callable, Mapping

_TURN_SECONDS = 0.1


def repeat(action: Callable[[], object], seconds: float) -> list[float]:
    """The durations of as many calls as fill `seconds`, and of at least one."""
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    while not durations or time.perf_counter() < deadline:
        start = time.perf_counter()
        action()
        durations.append(time.perf_counter() - start)
    return durations


def medians_in_turns(
    steps: Mapping[str, Callable[[], object]],
    rounds: int,
    before_turn: Callable[[str], object] = lambda name: None,
) -> dict[str, float]:
    """The median over the rounds of each round's median step, in seconds."""
    medians: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(rounds):
        for name, step in steps.items():
            before_turn(name)
            step()  # The last turn has left the caches cold.
            medians[name].append(statistics.median(repeat(step, _TURN_SECONDS)))
    return {name: statistics.median(values) for name, values in medians.items()}
