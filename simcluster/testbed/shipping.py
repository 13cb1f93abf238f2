"""Pickle a function for a task, and its result or its exception for the owner."""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import marshal
import os
import pickle
import pkgutil
import sys
import sysconfig
import threading
import weakref
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from simcluster.errors import UsageError

_registering = threading.Lock()

# A class that is sent by value goes home as a number. If it went by value again, cloudpickle would
# give the owner's class the methods of the copy, which have globals of their own.
_classes_sent: dict[int, type] = {}
_classes_received: weakref.WeakKeyDictionary[type, int] = weakref.WeakKeyDictionary()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.classes_by_value: dict[int, type] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            # cloudpickle drops the file's name, which tracebacks, pdb and coverage need.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, BaseException) and _has_own_arguments(type(value)):
            return _exception, (type(value), value.args), vars(value)
        if not isinstance(value, type):
            return super().reducer_override(value)
        if value in _classes_received:
            return _class_sent, (_classes_received[value],)
        for outcome in ("fail", "skip") if "pytest" in sys.modules else ():
            # These two claim to be builtins, so pickle cannot find them.
            if value is pkgutil.resolve_name(name := f"pytest:{outcome}.Exception"):
                return pkgutil.resolve_name, (name,)
        if (reduced := super().reducer_override(value)) is not NotImplemented:
            self.classes_by_value[id(value)] = value
        return reduced


def pack_function(function: Callable[[Any], Any]) -> bytes:
    if not callable(function):
        raise UsageError(f"cluster.run takes a function of the task, not {function!r}")
    pickler = _Pickler(file := io.BytesIO())
    with _registering, contextlib.ExitStack() as stack:
        for module in _modules_to_send(function):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            pickler.dump(function)
            pickler.dump(dict(pickler.classes_by_value))
        except Exception as error:
            raise UsageError(
                f"the function cannot be sent to a task: {error}. It cannot name the cluster, a "
                "session or an open file. Use task.target, or put a value in a variable first"
            ) from None
    _classes_sent.update(pickler.classes_by_value)
    return file.getvalue()


def unpack_function(data: bytes) -> Callable[[Any], Any]:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    function, classes = unpickler.load(), unpickler.load()
    _classes_received.update({kind: number for number, kind in classes.items()})
    return function


def pack_result(result: Any) -> bytes:
    try:
        _Pickler(file := io.BytesIO()).dump(result)
    except Exception as error:
        raise UsageError(f"the function's result cannot be sent back: {error}") from None
    return file.getvalue()


def _class_sent(number: int) -> type:
    return _classes_sent[number]


def _has_own_arguments(kind: type[BaseException]) -> bool:
    """Pickle would call such an `__init__` with the message that it had made of its arguments."""
    return inspect.isfunction(kind.__init__) and kind.__reduce__ is BaseException.__reduce__


def _exception(kind: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    return kind.__new__(kind, *args)


def _modules_to_send(function: Any) -> Iterator[ModuleType]:
    """Code to send whole: a task may be unable to import it, and would lose rewritten asserts."""
    while isinstance(function, functools.partial):
        function = function.func
    installed = tuple(
        sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")
    )
    names = set()
    for name, module in list(sys.modules.items()):
        last = name.rpartition(".")[2]
        is_test = last == "conftest" or last.startswith("test_") or last.endswith("_test")
        if is_test or name == getattr(function, "__module__", None):
            path = getattr(module, "__file__", None)
            if path and not path.startswith(installed):
                names.add(name)
    # In its importlib mode pytest makes up packages, whose helper modules must travel too.
    packages = {name.partition(".")[0] for name in names if "." in name}
    names.update(package for package in packages if not _can_import(package))
    for name in names - cloudpickle.list_registry_pickle_by_value():
        if getattr(sys.modules.get(name), "__name__", None) == name:
            yield sys.modules[name]


def _can_import(package: str) -> bool:
    return any(finder.find_spec(package, None) for finder in sys.meta_path)
