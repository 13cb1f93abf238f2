"""Plan a partition into a program.

A tensor in an untaken branch is dead. Each tensor has a guard, a boolean value that says whether it
is live; None means always. A loop runs one iteration at a time.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.graph.collector import collector_paused
from simcluster.graph.form import Node, Nodes
from simcluster.graph.order import Frame, forward_predecessors, in_order
from simcluster.graph.partition import ALWAYS_LIVE, PUSHED
from simcluster.kernels.context import KernelContext
from simcluster.kernels.control import (
    ENTERS,
    EXITS,
    MERGES,
    NEXT_ITERATIONS,
    RECEIVES,
    SENDS,
    SWITCHES,
)
from simcluster.kernels.plumbing import identity
from simcluster.kernels.registry import OpDef, status_of
from simcluster.runtime.program import arithmetic
from simcluster.runtime.program.code import Code, Kind, Program, Statement, Unit, Value
from simcluster.runtime.program.scopes import Scope, members_in_order
from simcluster.wire import keys

Guard = Value | None

_LOOP_EDGES = ENTERS | EXITS | NEXT_ITERATIONS
_DONE = -1
"""The port that stands for a node having run."""


@collector_paused()
def compile_partition(
    nodes: Nodes, context: KernelContext, edge_of: Callable[[Node], Any], *, observed: bool
) -> Program:
    """Generated code calls `s.send(edge, key, tensor)`, where a dead tensor is None.

    An observed program also calls `s.enter(node)` and `s.leave(node, outputs)` around each node.
    """
    return _Compiler(in_order(nodes), context, edge_of, observed).run()


class _Compiler:
    def __init__(
        self, nodes: Nodes, context: KernelContext, edge_of: Callable[[Node], Any], observed: bool
    ) -> None:
        self._nodes, self._context, self._edge_of = nodes, context, edge_of
        self._observed = observed
        self._code = Code()
        self._members = members_in_order(nodes)
        self._values: dict[tuple[str, int], Value] = {}
        self._guards: dict[tuple[str, int], Guard] = {}
        self._units: dict[str, Unit] = {}
        self._conjunctions: dict[tuple[Unit, frozenset[Value]], Value] = {}

    def run(self) -> Program:
        scope = Scope(self._code, (), Value(text="0"), Value(text="0"))
        self._compile_members(scope)
        finish = self._code.unit(Kind.BLOCK, ())
        finish.needs.update(scope.units)
        return self._code.finish(scope.root, finish)

    def _compile_members(self, scope: Scope) -> None:
        for member in self._members[scope.frame]:
            if isinstance(member, tuple):
                self._loop(member, scope)
            elif member.op not in _LOOP_EDGES:
                try:
                    self._node(member, scope)
                except Exception as error:
                    raise member.blame(status_of(error)) from None

    def _needs(self, node: Node) -> set[Unit]:
        return {self._units[name] for name in forward_predecessors(node, self._nodes)}

    def _emit(
        self,
        unit: Unit,
        template: str,
        reads: Sequence[Value] = (),
        writes: Sequence[Value] = (),
        guard: Guard = None,
        node: Node | None = None,
    ) -> None:
        self._code.add(unit, Statement(template, reads, writes, guard, node))

    def _both(self, unit: Unit, guards: Iterable[Guard]) -> Guard:
        distinct = [guard for guard in dict.fromkeys(guards) if guard]
        if len(distinct) < 2:
            return distinct[0] if distinct else None
        key = (unit, frozenset(distinct))
        if key not in self._conjunctions:
            result = self._conjunctions[key] = Value(unit)
            terms = ", ".join(f"{{r[{index}]}}" for index in range(len(distinct)))
            test = "{r[0]} and {r[1]}" if len(distinct) == 2 else f"all(({terms}))"
            self._emit(unit, "{w[0]} = " + test, distinct, [result])
        return self._conjunctions[key]

    def _guard_of(self, node: Node, unit: Unit) -> Guard:
        guards = [self._guards[source] for source in node.inputs]
        guards += [self._guards[name, _DONE] for name in node.controls]
        return self._both(unit, guards) if any(guards) else None

    def _define(self, node: Node, unit: Unit, outputs: Sequence[Value], guard: Guard) -> None:
        self._units[node.name] = unit
        self._guards[node.name, _DONE] = guard
        for port, value in enumerate(outputs):
            self._values[node.name, port] = value
            self._guards[node.name, port] = guard

    def _operands(self, node: Node) -> tuple[list[Value], list[str]]:
        """A reference variable is read by the node that uses its value."""
        values = [self._values[source] for source in node.inputs]
        return values, [
            f"{{r[{index}]}}" + ".read()" * (value.is_reference and not node.takes_reference(index))
            for index, value in enumerate(values)
        ]

    # Nodes

    def _node(self, node: Node, scope: Scope) -> None:
        if node.op in RECEIVES:
            self._receive(node, scope.suspension(Kind.RECEIVE, self._needs(node)), scope)
            return
        block = scope.block(self._needs(node))
        if node.op in MERGES:
            self._merge(node, block)
            return
        guard = None if node.op == "ControlTrigger" else self._guard_of(node, block)
        if node.op in SENDS:
            self._send(node, block, guard, scope)
            return
        if self._observed:
            self._emit(block, f"s.enter({self._code.name(node)})", guard=guard, node=node)
        if node.op in SWITCHES:
            self._switch(node, block, guard)
            return
        block, outputs = self._call(node, block, guard, scope)
        self._define(node, block, outputs, guard)
        if self._observed:
            listed = "".join(f"{{r[{port}]}}, " for port in range(len(outputs)))
            self._emit(
                block, f"s.leave({self._code.name(node)}, ({listed}))", outputs, (), guard, node
            )

    def _call(
        self, node: Node, block: Unit, guard: Guard, scope: Scope
    ) -> tuple[Unit, list[Value]]:
        definition = node.definition
        reads, operands = self._operands(node)
        if definition.function is identity or not (definition.outputs or definition.inputs):
            return block, reads
        kernel = definition.bind(node.name, node.attrs, self._context)
        if not (reads or definition.stateful or definition.returns_sequence):
            value = self._code.constant(kernel())
            value.is_reference = node.is_reference(0)
            return block, [value]
        kernel = self._context.schedule(node.op, kernel)
        call = f"{self._code.name(kernel)}({', '.join(operands)})"
        if not isinstance(kernel, np.ufunc) and inspect.iscoroutinefunction(kernel):
            waiting = scope.suspension(Kind.AWAIT, {block})
            waiting.slot, waiting.subject = self._code.next_slot, node
            first = "{r[0]}" if reads else "None"
            self._emit(waiting, f"return {call}, {first}", reads, (), guard, node)
            block = scope.block({waiting})
            call, reads = "{r[0]}", [self._code.reserve(waiting)]
        count = (
            len(node.output_dtypes()) if definition.returns_sequence else len(definition.outputs)
        )
        outputs = [Value(block) for _ in range(count)]
        for value, arg in zip(outputs, definition.outputs, strict=False):
            value.is_reference = arg.is_ref
        if templates := self._arithmetic(definition, kernel, reads):
            outputs[0].is_fresh = True
            self._code.add(
                block, Statement(templates[0], reads, outputs, guard, node, templates[1])
            )
            return block, outputs
        targets = ", ".join(f"{{w[{port}]}}" for port in range(count))
        if outputs:
            outputs[0].is_fresh = isinstance(kernel, np.ufunc)
            call = f"{targets}{',' * definition.returns_sequence} = {call}"
        self._emit(block, call, reads, outputs, guard, node)
        return block, outputs

    def _arithmetic(
        self, definition: OpDef, kernel: Any, reads: list[Value]
    ) -> arithmetic.Templates | None:
        if any(value.is_reference for value in reads):
            return None
        if definition.symbol:
            return arithmetic.binary(self._code, definition.symbol, reads)
        if isinstance(kernel, np.ufunc) and len(reads) == 1:
            keeps_type = definition.inputs[0].type == definition.outputs[0].type
            return arithmetic.unary(self._code, kernel) if keeps_type else None
        return None

    def _key(self, node: Node, scope: Scope) -> str:
        if not scope.frame:
            return self._code.name(keys.key_outside_loops(node.attrs))
        prefix = keys.key_prefix(node.attrs)
        position = f"({scope.identifier.text}, {scope.iteration.text})"
        return f"{self._code.name(prefix)} + '%d:%d' % {position}"

    def _receive(self, node: Node, unit: Unit, scope: Scope) -> None:
        unit.slot, unit.subject = self._code.next_slot, self._edge_of(node)
        self._emit(unit, f"return {self._key(node, scope)}")
        tensor, live = self._code.reserve(unit), self._code.reserve()
        self._define(node, unit, [tensor], None if node.attrs.get(ALWAYS_LIVE) else live)

    def _send(self, node: Node, block: Unit, guard: Guard, scope: Scope) -> None:
        reads, (tensor,) = self._operands(node)
        if PUSHED not in node.attrs:
            # TensorFlow's master holds back only the receiver of a reference variable,
            # so the step reads it when it is asked for.
            tensor = "{r[0]}"
        if guard:
            reads, tensor = [*reads, guard], f"{tensor} if {{r[1]}} else None"
        edge = self._code.name(self._edge_of(node))
        self._emit(block, f"s.send({edge}, {self._key(node, scope)}, {tensor})", reads, node=node)
        self._define(node, block, [], guard)

    def _switch(self, node: Node, block: Unit, guard: Guard) -> None:
        reads, (_, selector) = self._operands(node)
        count = len(node.output_dtypes())
        self._define(node, block, reads[:1] * count, guard)
        chosen = Value(block)
        select = f"{self._code.name(_choose_port)}({selector}, {count})"
        if guard:
            reads, select = [*reads, guard], select + " if {r[2]} else -1"
        self._emit(block, "{w[0]} = " + select, reads, [chosen], node=node)
        for port in range(count):
            taken = self._guards[node.name, port] = Value(block)
            self._emit(block, f"{{w[0]}} = {{r[0]}} == {port}", [chosen], [taken])

    def _merge(self, node: Node, block: Unit) -> None:
        reads, operands = self._operands(node)
        result, index, live = (self._code.reserve() for _ in range(3))
        result.is_reference = node.is_reference(0)
        self._emit(block, "{w[0]} = False", (), [live])
        for position, source in reversed(list(enumerate(node.inputs))):
            tensor = operands[position].replace(f"[{position}]", "[0]")
            choice = f"{tensor}, {self._code.name(np.int32(position))}, True"
            targets = [result, index, live]
            template = "{w[0]}, {w[1]}, {w[2]} = " + choice
            self._emit(block, template, [reads[position]], targets, self._guards[source], node)
        self._define(node, block, [result, index], live)

    # Loops

    def _loop(self, frame: Frame, outer: Scope) -> None:
        code = self._code
        members = [member for member in self._members[frame] if isinstance(member, Node)]
        enters, exits, nexts = (
            [node for node in members if node.op in ops] for ops in (ENTERS, EXITS, NEXT_ITERATIONS)
        )
        before = outer.block({unit for node in enters for unit in self._needs(node)})
        scope = Scope(code, frame, code.reserve(), code.reserve())
        scope.root.needs.add(before)
        first = code.reserve()
        parent = f"{outer.identifier.text}, {outer.iteration.text}"
        identify = f"{code.name(keys.frame_id)}({parent}, {keys.hash_frame_name(frame[-1])})"
        start = (
            f"{scope.identifier.text}, {scope.iteration.text}, {first.text} = {identify}, 0, True"
        )
        self._emit(before, start)
        for node in enters:
            guard = self._guard_of(node, before)
            if not node.attrs.get("is_constant"):
                guard = self._both(scope.root, [guard, first])
            self._define(node, scope.root, [self._values[node.inputs[0]]], guard)
        end = outer.suspension(Kind.ADVANCE, {before})
        for node in nexts + exits:
            value, live = code.reserve(), code.reserve()
            value.is_reference = node.is_reference(0)
            self._emit(before, "{w[0]} = False", (), [live])
            self._define(node, end, [value], live)
        self._compile_members(scope)
        end.frame, end.repeat = frame, scope.root
        end.needs = set(scope.units)
        for node in exits + nexts:
            self._carry(node, end)
        again = " or ".join(self._guard_text(node) for node in nexts) or "False"
        self._emit(end, f"{first.text} = False; {scope.iteration.text} += 1")
        self._emit(end, f"return ({again}) or None")

    def _carry(self, node: Node, end: Unit) -> None:
        """Hand a value to the next iteration, or out of the loop."""
        guard = self._guard_of(node, end)
        reads, (tensor,) = self._operands(node)
        live = self._guard_text(node)
        if node.op in NEXT_ITERATIONS:
            self._emit(end, f"{live} = False")
        target = self._values[node.name, 0].text
        self._emit(end, f"{target}, {live} = {tensor}, True", reads, (), guard, node)

    def _guard_text(self, node: Node) -> str:
        guard = self._guards[node.name, 0]
        assert guard is not None
        return guard.text


def _choose_port(selector: Any, count: int) -> int:
    if selector.ndim:
        raise InvalidArgumentError(f"the selector must be a scalar, not of shape {selector.shape}")
    port = int(selector)
    return port if 0 <= port < count else count - 1
