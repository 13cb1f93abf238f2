"""A program under construction, and how it becomes Python code.

A program is a set of units. Most are blocks: straight-line functions that call kernels. The others
wait for a tensor, await a kernel, or end an iteration of a loop. A value that stays in one unit is
a local variable, and the others have a slot in the step's list `v`.

The source holds only numbered names. Whatever comes from a graph is a constant that it refers to.
"""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any

import numpy as np

from simcluster.graph.form import Node
from simcluster.graph.order import Frame


class Kind(enum.Enum):
    BLOCK = enum.auto()
    RECEIVE = enum.auto()
    """Returns a key. The tensor goes to `slot`, and whether it is live to the next one."""
    AWAIT = enum.auto()
    """Returns a coroutine and the kernel's first input. The result goes to `slot`."""
    ADVANCE = enum.auto()
    """Returns True if the loop goes round again, from `repeat`."""


@dataclass(eq=False, slots=True)
class Unit:
    index: int
    kind: Kind
    frame: Frame
    needs: set[Unit] = field(default_factory=set)
    statements: list[Statement] = field(default_factory=list)
    successors: list[Unit] = field(default_factory=list)
    run: Callable[[Any, list[Any]], Any] = field(init=False)
    slot: int = -1
    repeat: Unit | None = None
    subject: Any = None
    """The edge or the node that the unit waits for."""


@dataclass(eq=False, slots=True)
class Value:
    unit: Unit | None = None
    """Where it is computed. None for constants and for slots that several units write."""
    text: str = ""
    is_reference: bool = False
    is_fresh: bool = False
    """Nothing else refers to its memory."""
    scalar_text: str = ""
    """For a constant number: the numpy scalar, which is quicker than an array beside a scalar."""
    reads: int = 0
    last_reads: dict[Unit, Statement] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Statement:
    """In the template `{r[i]}` is a value that it reads, and `{w[i]}` one that it writes."""

    template: str
    reads: Sequence[Value]
    writes: Sequence[Value]
    guard: Value | None
    node: Node | None
    in_place: dict[int, str] | None = None
    """Templates to use instead, by the position of a value read that may be overwritten."""


@dataclass(frozen=True)
class Program:
    start: Unit
    finish: Unit
    needs: list[int]
    """For each unit, how many others must end before it runs."""
    slots: int
    namespace: dict[str, Any]
    lines: list[Node | None]

    def failed_node(self, traceback: TracebackType | None) -> Node | None:
        while traceback is not None:
            if traceback.tb_frame.f_globals is self.namespace:
                return self.lines[traceback.tb_lineno - 1]
            traceback = traceback.tb_next
        return None


class Code:
    def __init__(self) -> None:
        self._units: list[Unit] = []
        self._namespace: dict[str, Any] = {"ndarray": np.ndarray}
        self._names: dict[int, str] = {}
        self._slots = 0

    def unit(self, kind: Kind, frame: Frame) -> Unit:
        self._units.append(Unit(len(self._units), kind, frame))
        return self._units[-1]

    def name(self, constant: Any) -> str:
        """The name under which the source sees an object."""
        if id(constant) not in self._names:
            name = self._names[id(constant)] = f"c{len(self._namespace)}"
            self._namespace[name] = constant
        return self._names[id(constant)]

    def constant(self, value: Any) -> Value:
        is_number = isinstance(value, np.ndarray) and not value.ndim and value.dtype != object
        return Value(text=self.name(value), scalar_text=self.name(value[()]) if is_number else "")

    def reserve(self, unit: Unit | None = None) -> Value:
        """A value with a slot of its own, for the driver or several units to write."""
        self._slots += 1
        return Value(unit, f"v[{self._slots - 1}]")

    @property
    def next_slot(self) -> int:
        return self._slots

    def add(self, unit: Unit, statement: Statement) -> None:
        unit.statements.append(statement)
        for value in _used_by(statement):
            value.reads += 1
            value.last_reads[unit] = statement

    def finish(self, start: Unit, finish: Unit) -> Program:
        for unit in self._units:
            for value in (value for statement in unit.statements for value in statement.writes):
                if not value.text and value.last_reads.keys() - {unit}:
                    value.text = self.reserve().text
        lines: list[Node | None] = []
        for unit in self._units:
            # Compiled one by one, since the compiler is slow on very long sources.
            source, nodes = zip(*self._render(unit), strict=True)
            scope: dict[str, Any] = {}
            exec(compile("\n".join(source), "<simcluster program>", "exec"), self._namespace, scope)
            unit.run = scope["unit"]
            unit.run.__code__ = unit.run.__code__.replace(co_firstlineno=len(lines) + 1)
            lines += nodes
            unit.statements = []
            for needed in unit.needs:
                needed.successors.append(unit)
        needs = [len(unit.needs) for unit in self._units]
        return Program(start, finish, needs, self._slots, self._namespace, lines)

    def _render(self, unit: Unit) -> list[tuple[str, Node | None]]:
        lines: list[tuple[str, Node | None]] = [("def unit(s, v):", None), (" pass", None)]
        spare: list[str] = []
        unused = (f"x{number}" for number in itertools.count())
        guard = None
        for statement in unit.statements:
            if statement.guard is not guard and statement.guard is not None:
                lines.append((f" if {statement.guard.text}:", None))
            guard = statement.guard
            reads = [value.text for value in statement.reads]
            ended = [v for v in dict.fromkeys(_used_by(statement)) if _ends(v, unit, statement)]
            freed = [value.text for value in ended]
            spare += [text for text in reversed(freed) if text[0] == "x"]
            for value in statement.writes:
                value.text = value.text or (spare.pop() if spare else next(unused))
            writes = [value.text for value in statement.writes]
            text = _template(statement, ended).format(r=reads, w=writes)
            unread = [value.text for value in statement.writes if value.unit and not value.reads]
            spare += unread
            if cleared := [name for name in freed if name not in writes] + unread:
                text += f"; {' = '.join(cleared)} = None"
            lines.append((("  " if guard else " ") + text, statement.node))
        return lines


def _template(statement: Statement, ended: list[Value]) -> str:
    for position, template in (statement.in_place or {}).items():
        value = statement.reads[position]
        if value.is_fresh and value.reads == 1 and value in ended:
            return template
    return statement.template


def _used_by(statement: Statement) -> Sequence[Value]:
    return [*statement.reads, statement.guard] if statement.guard else statement.reads


def _ends(value: Value, unit: Unit, statement: Statement) -> bool:
    """Whether no one reads the value after this statement, whatever order the units run in."""
    if value.unit is None or value.unit.frame != unit.frame:
        return False
    others = value.last_reads.keys() - {unit, value.unit} if len(value.last_reads) < 3 else True
    return not others and value.last_reads[unit] is statement
