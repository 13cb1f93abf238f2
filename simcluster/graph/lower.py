"""Inline function calls, and turn If, Case and While into Switch, Merge and loop frames.

What is left is one flat graph, any part of which can be placed on any task.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError, ResourceExhaustedError
from simcluster.graph.form import Node, Nodes, Output
from simcluster.graph.functions import Function, Library
from simcluster.graph.unfuse import STOCK_FUSIONS, unfuse
from simcluster.kernels.control import ENTERS, RECEIVES, SWITCHES
from simcluster.names import Device
from simcluster.wire.attrs import FunctionRef
from simcluster.wire.dtypes import DType

MAX_NODES = 2_000_000
MAX_CALL_DEPTH = 64

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_IFS = ("If", "StatelessIf")
_CASES = ("Case", "StatelessCase")
_WHILES = ("While", "StatelessWhile")
_GRADIENT = "SymbolicGradient"
_CALLEE_ATTRS = ("f", "then_branch", "else_branch", "branches", "cond", "body")
FUNCTIONAL_OPS = frozenset(_CALLS + _IFS + _CASES + _WHILES)


@dataclass
class _Lowered:
    results: list[tuple[Output, DType]]
    effects: tuple[str, ...]
    """Nodes that must run whenever the results are used."""


class LoweredGraph:
    """A graph that grows. A call's name stays, for a node that stands for its completion."""

    def __init__(self, *, inline_all: bool = True) -> None:
        """Otherwise a call of a self-contained function stays one node, a PartitionedCall."""
        self.nodes: Nodes = {}
        self._inline_all = inline_all
        self.library = Library()
        self._calls: set[str] = set()
        self._sizes: dict[str, float] = {}
        self._has_switches = False

    def copy(self) -> LoweredGraph:
        twin = LoweredGraph(inline_all=self._inline_all)
        twin.nodes, twin._calls = dict(self.nodes), set(self._calls)
        twin.library, twin._has_switches = self.library.copy(), self._has_switches
        return twin

    def resolve(self, tensor: Output) -> Output:
        """Where a tensor of the graph as the user wrote it is now."""
        if tensor.node in self._calls:
            return Output(f"{tensor.node}/_result_{tensor.port}")
        return tensor

    def extend(self, nodes: Iterable[Node]) -> None:
        nodes = list(nodes)
        kept = {} if self._inline_all else self._kept_calls(nodes)
        nodes = [kept.get(node.name, node) for node in nodes]
        self._calls.update(
            node.name for node in nodes if self._is_call(node) and node.name not in kept
        )
        # What a partition receives may come from a branch that another task did not take.
        self._has_switches |= any(node.op in SWITCHES or node.op in RECEIVES for node in nodes)
        for node in nodes:
            if any(source.node in self._calls for source in node.inputs):
                node = replace(node, inputs=tuple(map(self.resolve, node.inputs)))
            try:
                if node.name in self._calls:
                    self._lower(node)
                else:
                    for part in unfuse(node) if node.op in STOCK_FUSIONS else [node]:
                        self._add(part)
            except (KeyError, IndexError, AttributeError, TypeError) as error:
                raise node.blame(InvalidArgumentError(f"malformed {node.op}: {error!r}")) from None

    def _kept_calls(self, nodes: Iterable[Node]) -> Nodes:
        kept: Nodes = {}
        for call in nodes:
            if call.op in _CALLS or call.op in self.library:
                function = self.library[self._callees(call)[0]]
                if function.is_self_contained:
                    types = {"Tin": function.argument_types, "Tout": function.result_types}
                    attrs = {"f": FunctionRef(function.name), **types}
                    kept[call.name] = replace(call, op="PartitionedCall", attrs=attrs)
        return kept

    def _is_call(self, node: Node) -> bool:
        if node.op == _GRADIENT:
            return getattr(node.attrs.get("f"), "name", None) in self.library.gradients
        return node.op in FUNCTIONAL_OPS or node.op in self.library

    def _callees(self, call: Node) -> list[str]:
        """In the order of `_CALLEE_ATTRS`."""
        if call.op == _GRADIENT:
            return [self.library.gradients[call.attrs["f"].name]]
        if call.op in self.library:
            return [call.op]
        found = [call.attrs[name] for name in _CALLEE_ATTRS if name in call.attrs]
        return [ref.name for refs in found for ref in (refs if isinstance(refs, list) else [refs])]

    def _size(self, name: str, depth: int = 0) -> float:
        """About how many nodes a function has once inlined. A recursive one has no end."""
        if name not in self._sizes:
            self._sizes[name] = math.inf
            if depth < MAX_CALL_DEPTH:
                function = self.library[name]
                size = float(len(function.body) + len(function.arguments) + len(function.results))
                for call in filter(self._is_call, function.body):
                    size += sum(self._size(callee, depth + 1) for callee in self._callees(call))
                self._sizes[name] = size
        return self._sizes[name]

    def _add(self, node: Node) -> Output:
        if node.name in self.nodes:
            raise InvalidArgumentError(f"the node name {node.name!r} is used twice")
        self.nodes[node.name] = node
        return Output(node.name)

    def _emit(
        self,
        call: Node,
        name: str,
        op: str,
        inputs: Sequence[Output],
        controls: Sequence[str] = (),
        **attrs: Any,
    ) -> Output:
        name = f"{call.name}/_{name}"
        return self._add(Node(name, op, tuple(inputs), tuple(controls), call.device, attrs))

    def _lower(self, call: Node) -> None:
        functions = [self.library[name] for name in self._callees(call)]
        if call.op in _IFS:
            lowered = self._lower_if(call, *functions)
        elif call.op in _CASES:
            lowered = self._lower_case(call, functions)
        elif call.op in _WHILES:
            lowered = self._lower_while(call, *functions)
        else:
            gate = self._gate(call, functions[0].argument_types)
            lowered = self._inline(call, "call", functions[0], call.inputs, gate)
        for port, (result, dtype) in enumerate(lowered.results):
            self._emit(call, f"result_{port}", "Identity", [result], lowered.effects, T=dtype)
        results = [f"{call.name}/_result_{port}" for port in range(len(lowered.results))]
        finished = (*results, *lowered.effects, *call.controls)
        self._add(Node(call.name, "NoOp", (), finished, call.device))

    def _gate(self, call: Node, input_types: Sequence[DType]) -> tuple[str, ...]:
        """What the callee's constants must wait for, to be in the call's loop and branch."""
        if not self._has_switches:
            return call.controls
        entered = [
            self._emit(call, f"entered_{index}", "Identity", [source], T=dtype).node
            for index, (source, dtype) in enumerate(zip(call.inputs, input_types, strict=False))
        ]
        return (self._emit(call, "gate", "NoOp", [], [*call.controls, *entered]).node,)

    def _lower_if(self, call: Node, then: Function, otherwise: Function) -> _Lowered:
        condition = self._as_bool(call, call.inputs[0], call.attrs["Tcond"])
        switch = self._emit(call, "switch", "Switch", [condition] * 2, call.controls, T=DType.bool)
        return self._join_branches(call, switch.node, DType.bool, [otherwise, then])

    def _lower_case(self, call: Node, branches: Sequence[Function]) -> _Lowered:
        attrs = {"T": DType.int32, "num_outs": len(branches)}
        switch = self._emit(call, "switch", "_SwitchN", call.inputs[:1] * 2, call.controls, **attrs)
        return self._join_branches(call, switch.node, DType.int32, branches)

    def _join_branches(
        self, call: Node, switch: str, selector: DType, branches: Sequence[Function]
    ) -> _Lowered:
        bodies, ends = [], []
        for port, function in enumerate(branches):
            taken = self._emit(
                call, f"taken_{port}", "Identity", [Output(switch, port)], T=selector
            )
            body = self._inline(call, f"branch_{port}", function, call.inputs[1:], (taken.node,))
            ends.append(
                self._emit(call, f"end_{port}", "Identity", [taken], body.effects, T=selector)
            )
            bodies.append(body)

        def merge(name: str, inputs: Sequence[Output], dtype: DType) -> Output:
            return self._emit(call, name, "Merge", inputs, T=dtype, N=len(inputs))

        results = [
            (merge(f"merge_{port}", [body.results[port][0] for body in bodies], dtype), dtype)
            for port, (_, dtype) in enumerate(bodies[0].results)
        ]
        has_effects = any(body.effects for body in bodies)
        return _Lowered(results, (merge("done", ends, selector).node,) if has_effects else ())

    def _lower_while(self, call: Node, test: Function, body: Function) -> _Lowered:
        gate = self._gate(call, body.argument_types)
        # One more loop variable paces the iterations, and carries their effects.
        start = self._emit(call, "start", "Const", [], gate, dtype=DType.bool, value=np.True_)
        initial, dtypes = [*call.inputs, start], [*body.argument_types, DType.bool]
        pace = len(call.inputs)
        carried = [index for index in range(pace) if not body.passes_through(index)] + [pace]

        def emit(kind: str, index: int, op: str, *inputs: Output, **settings: Any) -> Output:
            return self._emit(call, f"{kind}_{index}", op, inputs, T=dtypes[index], **settings)

        state = [
            emit("enter", i, "Enter", value, frame_name=call.name, is_constant=i not in carried)
            for i, value in enumerate(initial)
        ]
        for index in carried:
            back_edge = Output(f"{call.name}/_next_{index}")
            state[index] = emit("merge", index, "Merge", state[index], back_edge, N=2)
        tested = self._inline(call, "test", test, state[:pace], (state[pace].node,))
        condition = self._as_bool(call, *tested.results[0])
        proceed = self._emit(call, "proceed", "LoopCond", [condition], tested.effects)
        final = list(initial)
        for index in carried:
            switch = emit("switch", index, "Switch", state[index], proceed)
            final[index] = emit("exit", index, "Exit", switch)
            state[index] = Output(switch.node, 1)
        turn = emit("turn", pace, "Identity", state[pace])
        advanced = self._inline(call, "body", body, state[:pace], (turn.node,))
        for index in carried[:-1]:
            emit("next", index, "NextIteration", advanced.results[index][0])
        emit("next", pace, "NextIteration", turn, controls=advanced.effects)
        return _Lowered(list(zip(final[:pace], dtypes, strict=False)), (final[pace].node,))

    def _as_bool(self, call: Node, value: Output, dtype: DType) -> Output:
        if dtype is DType.bool:
            return value
        return self._emit(call, "truth", "ToBool", [value], T=dtype)

    def _inline(
        self, call: Node, role: str, function: Function, args: Sequence[Output], gate: Sequence[str]
    ) -> _Lowered:
        """Nothing in the body runs before `gate`, or at all if the gate is in an untaken branch."""
        if len(args) != len(function.arguments):
            raise InvalidArgumentError(
                f"function {function.name} takes {len(function.arguments)} arguments, "
                f"and node {call.name!r} gives it {len(args)}"
            )
        size = self._size(function.name)
        if size == math.inf:
            # It is refused as an unsupported op, and so only if a step needs it.
            problem = f"{function.name} (recursive, or nested over {MAX_CALL_DEPTH} calls deep)"
            refusal = self._emit(call, role, problem, [], gate).node
            outputs = [(Output(refusal, i), t) for i, t in enumerate(function.result_types)]
            return _Lowered(outputs, (refusal,))
        if len(self.nodes) + size > MAX_NODES:
            raise ResourceExhaustedError(f"the graph has more than {MAX_NODES} nodes once inlined")
        prefix = f"{call.name}/_{role}/"
        for name, arg, dtype in zip(function.arguments, args, function.argument_types, strict=True):
            self._emit(call, f"{role}/{name}", "Identity", [arg], gate, T=dtype)
        self.extend(self._rename(node, prefix, call, gate) for node in function.body)
        results = [self.resolve(Output(prefix + name, port)) for name, port in function.results]
        effects = tuple(prefix + name for name in function.effects)
        return _Lowered(list(zip(results, function.result_types, strict=True)), effects)

    def _rename(self, node: Node, prefix: str, call: Node, gate: Sequence[str]) -> Node:
        controls = tuple(prefix + name for name in node.controls)
        if not node.inputs or self._is_call(node):
            controls += tuple(gate)
        attrs = node.attrs
        if node.op in ENTERS:
            attrs = {**attrs, "frame_name": prefix + attrs["frame_name"]}
        device = call.device
        if node.device:
            device = str(Device.parse(device).merged(Device.parse(node.device)))
        inputs = tuple(Output(prefix + name, port) for name, port in node.inputs)
        colocated = tuple(prefix + name for name in node.colocated)
        return Node(prefix + node.name, node.op, inputs, controls, device, attrs, colocated)
