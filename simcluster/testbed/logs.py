"""Read the lines that tasks add to their logs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from simcluster.faults.triggers import Moment
from simcluster.testbed.task import Task


class LogFollower:
    def __init__(self, tasks: Sequence[Task], *, from_start: bool) -> None:
        self._offsets = {task: 0 if from_start else task.log_size() for task in tasks}

    def new_lines(self) -> Iterator[Moment]:
        for task, offset in self._offsets.items():
            complete, newline, _ = task.read_log(offset).rpartition(b"\n")
            self._offsets[task] += len(complete) + len(newline)
            for line in complete.decode(errors="replace").splitlines():
                yield Moment("log", task.name, line)
