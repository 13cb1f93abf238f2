"""Both ends of `cluster.run`: a function goes to tasks, and results or a failure come back."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import cloudpickle

from simcluster.errors import ClusterError, ClusterTimeoutError, TaskDiedError, UsageError
from simcluster.testbed import debugger
from simcluster.testbed.launcher import launcher
from simcluster.testbed.pipes import Pipe, readable
from simcluster.testbed.task import Task

_STRAGGLER_SECONDS = 1.0
"""How long the other tasks get after one has failed; they may be waiting for it."""

_pickling = threading.Lock()


class RemoteTraceback(Exception):
    """The cause of a re-raised exception: where it happened in its task."""


def call_in_tasks(
    function: Callable[[Any], Any],
    tasks: list[Task],
    timeout: float | None,
    terminal: debugger.Terminal,
) -> list[Any]:
    for task in tasks:
        if not task.alive:
            raise ClusterError(f"cannot run code in {task.name}: it {task.describe()}")
    code = _pickle(function)
    # Test functions refer to pytest for their assertions. Later tasks need not import it anew.
    launcher().preload(__name__, *{"pytest"} & sys.modules.keys())
    with contextlib.ExitStack() as stack:
        waiting = {}
        for task in tasks:
            near, far = Pipe.pair()
            stack.callback(near.close)
            task.tell("run", pipe=far)
            near.send(code, sys.path)
            waiting[near] = task
        outcomes = _collect(waiting, timeout, terminal)
    for task in tasks:
        if isinstance(failure := outcomes.get(task), BaseException):
            raise failure
    return [pickle.loads(outcomes[task]) for task in tasks]


def _collect(
    waiting: dict[Pipe, Task], timeout: float | None, terminal: debugger.Terminal
) -> dict[Task, Any]:
    outcomes: dict[Task, Any] = {}
    deadline = None if timeout is None else time.monotonic() + timeout
    has_failed = False
    while waiting:
        ready = readable(list(waiting), deadline and max(deadline - time.monotonic(), 0))
        if not ready and has_failed:
            break
        if not ready:
            names = ", ".join(task.name for task in waiting.values())
            raise ClusterTimeoutError(f"the function is still running in {names} after {timeout} s")
        for pipe in ready:
            message, task = pipe.receive(), waiting[pipe]
            if message == ("debug",):
                debugger.relay(pipe, terminal)
                deadline = None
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
    _, pickled, text = message
    try:
        error: BaseException = pickle.loads(pickled)
    except Exception:
        error = ClusterError(text.strip().splitlines()[-1])
    error.__cause__ = RemoteTraceback(f"in {task.name}\n{text}")
    error.add_note(f"raised in {task.name}")
    return error


def serve_call(pipe: Pipe, task: Any, before_answering: Callable[[], None]) -> None:
    with contextlib.closing(pipe):
        if (message := pipe.receive()) is None:
            return
        code, sys.path[:] = message
        try:
            with debugger.breakpoints_go_to(pipe, task.name):
                answer: tuple[Any, ...] = ("returned", cloudpickle.dumps(pickle.loads(code)(task)))
        except BaseException as error:
            below_us = error.__traceback__ and error.__traceback__.tb_next
            lines = traceback.format_exception(type(error), error, below_us)
            answer = ("raised", _pickle_error(error), "".join(lines))
        before_answering()
        pipe.send(*answer)


def _pickle_error(error: BaseException) -> bytes:
    # These two would end the owner's whole run.
    if not isinstance(error, SystemExit | KeyboardInterrupt):
        with contextlib.suppress(Exception):
            return bytes(cloudpickle.dumps(error))
    return b""


def _pickle(function: Callable[[Any], Any]) -> bytes:
    if not callable(function):
        raise UsageError(f"cluster.run takes a function of the task, not {function!r}")
    with _pickling, contextlib.ExitStack() as stack:
        for module in _test_modules(function):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return bytes(cloudpickle.dumps(function))
        except (pickle.PicklingError, TypeError) as error:
            raise UsageError(
                f"the function cannot be sent to a task: {error}. It may use plain values such as "
                "cluster.target, but not the cluster, a session or an open file"
            ) from error


def _test_modules(function: Any) -> Iterator[ModuleType]:
    """Code to send whole: a task may be unable to import it, and would lose rewritten asserts."""
    while isinstance(function, functools.partial):
        function = function.func
    installed = tuple(
        sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")
    )
    already = cloudpickle.list_registry_pickle_by_value()
    for name, module in list(sys.modules.items()):
        last = name.rpartition(".")[2]
        is_test = last == "conftest" or last.startswith("test_") or last.endswith("_test")
        if not (is_test or name == getattr(function, "__module__", None)) or name in already:
            continue
        path = getattr(module, "__file__", None)
        if path and not path.startswith(installed) and module.__name__ == name:
            yield module
