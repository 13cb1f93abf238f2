"""The moments at which a fault can act."""

from __future__ import annotations

import dataclasses
import fnmatch
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from simcluster.errors import UsageError
from simcluster.faults.arguments import checked, require_choice, require_count, require_number

RPC_METHODS = (
    *("CreateSession", "ExtendSession", "RunStep", "PartialRunSetup", "MakeCallable"),
    *("RunCallable", "ReleaseCallable", "ListDevices", "CloseSession", "Reset"),
    *("GetStatus", "CreateWorkerSession", "DeleteWorkerSession", "RegisterGraph"),
    *("DeregisterGraph", "RunGraph", "RecvTensor", "CleanupGraph", "CleanupAll", "Collective"),
)
STEP_METHODS = frozenset({"RunStep", "RunCallable"})
KINDS = ("step", "rpc", "tensor", "op", "write", "log", "after")

Selector = str | Sequence[str]
"""A task, a pattern such as "worker:*", or a list of them."""


class Moment(NamedTuple):
    """Something that is about to happen in a task."""

    kind: str
    """"rpc" for each leg of a call; else "op", "write" or "log"."""
    task: str
    subject: str
    """The method, the op's type, the path or the line."""
    names: Sequence[str] = ()
    """The op's node, or the tensors that the message carries."""
    caller: str = ""
    when: str = "before"
    step_id: int = 0

    @property
    def label(self) -> str:
        """The tensor that the message exists to carry, if there is one."""
        return self.names[0] if self.subject == "RecvTensor" and self.names else ""

    @property
    def direction(self) -> tuple[str, str]:
        return (self.caller, self.task) if self.when == "before" else (self.task, self.caller)


@dataclass(frozen=True)
class Trigger:
    kind: str
    pattern: str = ""
    nth: int = 1
    when: str = "before"
    sources: tuple[str, ...] = ()
    """If given: the callers that count for `rpc`, and otherwise the tasks where it happens."""
    seconds: float = 0.0

    def __post_init__(self) -> None:
        require_choice("a trigger", self.kind, KINDS)
        require_choice("when", self.when, ("before", "after"))
        object.__setattr__(self, "seconds", require_number("seconds", self.seconds))
        object.__setattr__(self, "nth", require_count("a trigger's count", self.nth, least=1))
        if self.kind == "rpc":
            require_choice("the method", self.pattern, RPC_METHODS)
        elif self.kind not in ("step", "after") and not (
            isinstance(self.pattern, str) and self.pattern
        ):
            raise UsageError(f"{self.kind}() needs a name or a pattern, not {self.pattern!r}")
        if self.kind == "log":
            try:
                re.compile(self.pattern)
            except re.error as error:
                raise UsageError(f"{self.pattern!r} is not a regular expression: {error}") from None

    @property
    def picks_message(self) -> bool:
        return self.kind in ("rpc", "tensor")

    def matches(self, moment: Moment) -> bool:
        if self.kind == "step":
            return (
                moment.kind == "rpc" and moment.subject in STEP_METHODS and moment.when == "before"
            )
        if moment.kind != ("rpc" if self.picks_message else self.kind):
            return False
        source = {"rpc": moment.caller, "tensor": moment.direction[0]}.get(self.kind, moment.task)
        if self.sources and source not in self.sources:
            return False
        match self.kind:
            case "rpc":
                return (moment.subject, moment.when) == (self.pattern, self.when)
            case "tensor":
                return any(map(self.names_tensor, moment.names))
            case "op":
                return any(_glob(name, self.pattern) for name in (moment.subject, *moment.names))
            case "write":
                # A star crosses directories, and "**/" may also stand for none.
                ending = os.path.join("*", os.path.normpath(self.pattern))
                return any(_glob(moment.subject, p) for p in (ending, ending.replace("**/", "")))
        return re.search(self.pattern, moment.subject) is not None

    def names_tensor(self, name: str) -> bool:
        return any(_glob(spelling, self.pattern) for spelling in _spellings(name))

    def __str__(self) -> str:
        first = {"step": self.nth, "after": self.seconds}.get(self.kind, self.pattern)
        arguments = [repr(first)]
        arguments += [f"nth={self.nth}"] * (self.nth > 1 and self.kind != "step")
        arguments += [f"when={self.when!r}"] * (self.when != "before")
        arguments += [f"source={show_tasks(self.sources)}"] * bool(self.sources)
        return f"{self.kind}({', '.join(arguments)})"

    def with_sources(self, sources: Sequence[str]) -> Trigger:
        return dataclasses.replace(self, sources=tuple(sources))


@checked
def step(n: int) -> Trigger:
    """Before the nth step of any client has any effect."""
    return Trigger("step", nth=n)


@checked
def rpc(method: str, nth: int = 1, when: str = "before", source: Selector = ()) -> Trigger:
    """The nth call that arrives at the fault's task or crosses its link.

    `when="after"` is after the call's effect and before its reply.
    """
    return Trigger("rpc", method, nth, when, _listed(source))


@checked
def tensor(name: str, nth: int = 1, source: Selector = ()) -> Trigger:
    """As a tensor, or a value read from the variable of that name, leaves for another process."""
    return Trigger("tensor", name, nth, sources=_listed(source))


@checked
def op(name: str, nth: int = 1, source: Selector = ()) -> Trigger:
    """Before a node with that name, or that op type, runs."""
    return Trigger("op", name, nth, sources=_listed(source))


@checked
def write(path_glob: str | os.PathLike[str], nth: int = 1, source: Selector = ()) -> Trigger:
    """Before the runtime writes, renames or removes a file whose path ends in the pattern."""
    pattern = os.fspath(path_glob) if isinstance(path_glob, os.PathLike) else path_glob
    return Trigger("write", pattern, nth, sources=_listed(source))


@checked
def log(regex: str | re.Pattern[str], nth: int = 1, source: Selector = ()) -> Trigger:
    """Soon after a task's log gains a matching line."""
    if isinstance(regex, re.Pattern):
        flags = "".join(letter for letter in "aimsx" if regex.flags & getattr(re, letter.upper()))
        regex = f"(?{flags}){regex.pattern}" if flags else regex.pattern
    return Trigger("log", regex, nth, sources=_listed(source))


@checked
def after(seconds: float) -> Trigger:
    """That long after the fault is armed."""
    return Trigger("after", seconds=seconds)


def show_tasks(tasks: Sequence[str]) -> str:
    return repr(tasks[0] if len(tasks) == 1 else list(tasks))


def _listed(selector: Selector) -> tuple[str, ...]:
    items = (
        selector if isinstance(selector, Iterable) and not isinstance(selector, str) else [selector]
    )
    return tuple(getattr(item, "name", item) for item in items if item is not None)


def _spellings(name: str) -> tuple[str, ...]:
    """A node's first output goes by its name with or without ":0"."""
    return (name, name.removesuffix(":0") if ":" in name else f"{name}:0")


def _glob(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch.fnmatchcase(name, pattern)
