"""Which faults keep which tasks dead or paused. A task runs when the last of them lets go."""

from __future__ import annotations

from collections.abc import Iterable

from simcluster.testbed.task import Task, start_all, stop_all


class Outages:
    """Faults go by their numbers. What takes tasks from faults returns those left with none."""

    def __init__(self) -> None:
        self._held: dict[int, set[Task]] = {}

    def __contains__(self, number: int) -> bool:
        return bool(self._held.get(number))

    def kill(self, number: int, tasks: list[Task]) -> list[int]:
        """Death ends a pause."""
        emptied = self._take([task for task in tasks if task.paused])
        stop_all(tasks)
        self._held.setdefault(number, set()).update(tasks)
        return emptied

    def pause(self, number: int, tasks: list[Task]) -> None:
        self._held[number] = {task for task in tasks if task.alive}
        for task in tasks:
            task.set_paused(True)

    def restart(self, tasks: list[Task]) -> list[int]:
        stop_all(tasks)
        start_all(tasks)
        return self._take(tasks)

    def resume(self, tasks: list[Task]) -> list[int]:
        for task in tasks:
            task.set_paused(False)
        return self._take([task for task in tasks if task.alive])

    def end(self, numbers: Iterable[int]) -> None:
        released = {task for number in numbers for task in self._held.pop(number, ())}
        free = released.difference(*self._held.values())
        for task in free:
            task.set_paused(False)
        start_all([task for task in free if not task.alive])

    def _take(self, tasks: list[Task]) -> list[int]:
        holders = [number for number, held in self._held.items() if not held.isdisjoint(tasks)]
        for number in holders:
            self._held[number].difference_update(tasks)
        return [number for number in holders if not self._held[number]]
