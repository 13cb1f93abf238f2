"""Say what a cluster is waiting for."""

from __future__ import annotations

import re
from collections.abc import Sequence

from simcluster.faults.model import Fault
from simcluster.testbed.task import Task, ask_all

_ANSWER_SECONDS = 1.5
_MAX_WAITS_SHOWN = 8
_AWAITED_TASK = re.compile(r"(?:from|for) (\w+:\d+)(?: to answer)?$")


def explain_waits(tasks: list[Task], faults: Sequence[Fault]) -> str:
    """Each task that waits, before the one that it waits for, and then the faults in force."""
    answers = ask_all(tasks, "waits", _ANSWER_SECONDS)
    lines = {task.name: _waits_of(task, answers.get(task.name)) for task in tasks}
    chain = []
    for name in _waiters_first(lines):
        chain += lines[name][:_MAX_WAITS_SHOWN]
        if (more := len(lines[name]) - _MAX_WAITS_SHOWN) > 0:
            chain.append(f"{name}: and {more} more")
    chain = chain or ["No task is waiting for anything."]
    return "\n".join(chain + [f"in force: {fault}" for fault in faults])


def collect_stacks(tasks: list[Task]) -> dict[str, str]:
    answers = ask_all(tasks, "stacks", _ANSWER_SECONDS)
    return {
        task.name: answers.get(task.name, f"no stacks: it {task.describe()}\n") for task in tasks
    }


def _waits_of(task: Task, answer: list[str] | None) -> list[str]:
    if answer is not None:
        return [f"{task.name}: {wait}" for wait in answer]
    is_running = task.alive and not task.paused
    return [f"{task.name} {'does not answer' if is_running else task.describe()}"]


def _waiters_first(lines: dict[str, list[str]]) -> list[str]:
    awaited = {
        name: [match[1] for line in waits if (match := _AWAITED_TASK.search(line))]
        for name, waits in lines.items()
    }
    order: list[str] = []
    seen: set[str] = set()

    def add_after_its_waiters(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for waiter in (other for other in awaited if name in awaited[other]):
                add_after_its_waiters(waiter)
            order.append(name)

    for name in sorted(lines, key=lambda name: not awaited[name]):
        add_after_its_waiters(name)
    return order
