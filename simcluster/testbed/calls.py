"""Both ends of `cluster.run`: a function goes to tasks, and results or a failure come back."""

from __future__ import annotations

import contextlib
import importlib
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from simcluster.errors import ClusterError, ClusterTimeoutError, TaskDiedError, UsageError
from simcluster.testbed import debugger, shipping
from simcluster.testbed.launch import Surroundings
from simcluster.testbed.launcher import launcher
from simcluster.testbed.pipes import Pipe, readable
from simcluster.testbed.task import Task

_STRAGGLER_SECONDS = 1.0
"""How long the other tasks get after one has failed; they may be waiting for it."""


class RemoteTraceback(Exception):
    """The cause of a re-raised exception: where it happened in its task."""


def call_in_tasks(
    function: Callable[[Any], Any],
    tasks: list[Task],
    timeout: float | None,
    terminal: debugger.Terminal,
) -> list[Any]:
    __tracebackhide__ = True
    for task in tasks:
        if not task.alive:
            raise ClusterError(f"cannot run code in {task.name}: it {task.describe()}")
    request = (Surroundings.current(), shipping.pack_function(function))
    # Test functions refer to pytest for their assertions. Later tasks need not import it anew.
    launcher().preload(__name__, *{"pytest"} & sys.modules.keys())
    with contextlib.ExitStack() as stack:
        waiting = {}
        for task in tasks:
            near, far = Pipe.pair()
            stack.callback(near.close)
            task.tell("run", pipe=far)
            # A frozen task reads nothing, and must hold up neither the others nor the timeout.
            sender = threading.Thread(target=near.send, args=request, daemon=True)
            sender.start()
            stack.callback(sender.join)
            stack.callback(near.finish_sending)
            waiting[near] = task
        outcomes = _collect(waiting, timeout, terminal)
    failed = [task for task in tasks if isinstance(outcomes.get(task), BaseException)]
    if failed:
        error = outcomes[failed[0]]
        for task in failed[1:]:
            error.add_note(f"{task.name} failed too: {_summary(outcomes[task]).splitlines()[0]}")
        raise error
    return [pickle.loads(outcomes[task]) for task in tasks]


def _collect(
    waiting: dict[Pipe, Task], timeout: float | None, terminal: debugger.Terminal
) -> dict[Task, Any]:
    outcomes: dict[Task, Any] = {}
    deadline = None if timeout is None else time.monotonic() + timeout
    has_failed = False
    while waiting:
        ready = readable(waiting, deadline and max(deadline - time.monotonic(), 0))
        if not ready and has_failed:
            break
        if not ready:
            names = ", ".join(task.name for task in waiting.values())
            raise ClusterTimeoutError(f"the function is still running in {names} after {timeout} s")
        for pipe in ready:
            message, task = pipe.receive(), waiting[pipe]
            if message == ("debug",):
                interrupted = time.monotonic()
                debugger.relay(pipe, terminal)
                deadline = deadline and deadline + time.monotonic() - interrupted
                continue
            del waiting[pipe]
            outcomes[task] = (
                message[1] if message and message[0] == "returned" else _failure(task, message)
            )
            if isinstance(outcomes[task], BaseException) and not has_failed:
                has_failed, deadline = True, time.monotonic() + _STRAGGLER_SECONDS
    return outcomes


def _failure(task: Task, message: tuple[Any, ...] | None) -> BaseException:
    if message is None:
        return TaskDiedError(
            f"{task.name} {task.last_exit()} while it ran the function\n{task.log_tail()}"
        )
    _, pickled, summary, text = message
    try:
        error: BaseException = pickle.loads(pickled)
    except Exception:
        error = ClusterError(summary)
    error.__cause__ = RemoteTraceback(f"in {task.name}\n{text}")
    error.add_note(f"raised in {task.name}")
    return error


def answer_call(pipe: Pipe, task: Any, adopt: Callable[[Surroundings], None]) -> tuple[Any, ...]:
    """In a task: call the function that comes through the pipe, and return what to send back."""
    try:
        if (request := pipe.receive()) is None:
            raise ClusterError("the caller has given up")
        surroundings, code = request
        adopt(surroundings)
        importlib.invalidate_caches()
        function = shipping.unpack_function(code)
        with debugger.breakpoints_go_to(pipe, task.name):
            result = function(task)
        return "returned", shipping.pack_result(result)
    except BaseException as error:
        below_us = error.__traceback__ and error.__traceback__.tb_next
        lines = traceback.format_exception(type(error), error, below_us)
        return "raised", _pack_error(error), _summary(error), "".join(lines)


def _summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def _pack_error(error: BaseException) -> bytes:
    # These two would end the owner's whole run.
    if not isinstance(error, SystemExit | KeyboardInterrupt):
        with contextlib.suppress(UsageError):
            return shipping.pack_result(error)
    return b""
