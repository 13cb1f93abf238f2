"""Split a placed graph into one graph for each task, joined by `_Send` and `_Recv`."""

from __future__ import annotations

import collections
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.graph.form import OPAQUE, Node, Nodes, Output
from simcluster.graph.order import Frame, output_frames
from simcluster.kernels.control import ENTERS, SWITCHES
from simcluster.names import task_of
from simcluster.wire.dtypes import DType

PUSHED = "_pushed"
"""On both ends of an edge: the sender delivers the tensor without being asked for it."""
ALWAYS_LIVE = "_always_live"
"""On a `_Recv`: the tensor is in no branch, so what follows needs no guard."""

_READS = ("ReadVariableOp", "ResourceGather", "Identity")


class Tasks(NamedTuple):
    """What partitioning needs to know of the cluster."""

    incarnations: Mapping[str, int]
    """By device."""
    can_push: Callable[[str], bool]
    ours: Collection[str]
    """Tasks that are known not to be TensorFlow's, besides those that can push."""


def partition(
    nodes: Nodes, roots: Iterable[str], tasks: Tasks, numbers: Iterator[int], *, bfloat16: bool
) -> dict[str, Nodes]:
    """`nodes` must be in order. Feeds and fetches become edges whose far end is the client.

    `numbers` goes into the names of new nodes, and must not repeat within a session: TensorFlow's
    workers reuse the kernel, and so the key, of an earlier `_Send` or `_Recv` of the same name.
    """
    return _Partitioner(nodes, tasks, numbers, bfloat16).run(roots)


class _Partitioner:
    def __init__(self, nodes: Nodes, tasks: Tasks, numbers: Iterator[int], bfloat16: bool) -> None:
        self._nodes, self._numbers, self._bfloat16 = dict(nodes), numbers, bfloat16
        self._incarnations, self._can_push, self._ours = tasks
        self._frames = output_frames(nodes)
        self._conditions = {
            self._frames[name]: name for name, node in nodes.items() if node.op == "LoopCond"
        }
        self._parts: dict[str, Nodes] = collections.defaultdict(dict)
        self._pending: list[tuple[Node, str]] = []
        self._received: dict[tuple[Output, str], Output] = {}
        self._pacers: dict[tuple[Frame, str], str] = {}
        self._conditional: set[str] = set()
        for name, node in nodes.items():
            is_gate = node.op in SWITCHES or node.op in ENTERS
            if is_gate or not self._conditional.isdisjoint(node.predecessors()):
                self._conditional.add(name)

    def run(self, roots: Iterable[str]) -> dict[str, Nodes]:
        for name in roots:
            if self._frames[name]:
                raise InvalidArgumentError(f"{name!r} is inside a loop, and cannot be fetched")
            self._pending.append((self._nodes[name], self._nodes[name].device))
        while self._pending:
            node, device = self._pending.pop()
            if node.name not in self._parts[task_of(device)]:
                self._copy(node, device)
        # Keep the author's order, and send each tensor as soon as it exists.
        position = {name: index for index, name in enumerate(self._nodes)}
        return {
            task: dict(sorted(part.items(), key=lambda item: position.get(item[0], -1)))
            for task, part in self._parts.items()
        }

    def _copy(self, node: Node, device: str) -> None:
        if node.op == "_Arg":
            attrs = {"tensor_type": node.attrs["T"], ALWAYS_LIVE: True}
            node = Node(node.name, "_Recv", attrs=attrs | self._client_edge(node, device))
        elif node.op == "_Retval":
            attrs = {"T": node.attrs["T"]} | self._client_edge(node, device)
            node = replace(node, op="_Send", attrs=attrs)
        inputs = tuple([self._bring_input(source, node, device) for source in node.inputs])
        controls = self._bring_controls(node, device)
        copy = Node(node.name, node.op, inputs, controls, device, node.attrs)
        self._parts[task_of(device)][node.name] = copy

    def _bring_controls(self, node: Node, device: str) -> tuple[str, ...]:
        return tuple([self._bring(Output(name, -1), device).node for name in node.controls])

    def _bring_input(self, tensor: Output, node: Node, device: str) -> Output:
        """A reference is read after the controls of the node that uses it, on whichever task."""
        source = self._nodes[tensor.node]
        is_far = node.controls and task_of(source.device) != task_of(device)
        if not (is_far and source.is_reference(tensor.port)):
            return self._bring(tensor, device)
        name = f"{source.name}/_read_{next(self._numbers)}"
        attrs = {"T": source.output_dtype(tensor.port)}
        self._nodes[name] = Node(name, "Identity", (tensor,), node.controls, source.device, attrs)
        self._frames[name] = self._frames[source.name]
        if node.name in self._conditional:
            self._conditional.add(name)
        return self._bring(Output(name), device)

    def _bring(self, tensor: Output, device: str) -> Output:
        """The tensor as the task of `device` sees it. Port -1 is the node's completion."""
        source, task = self._nodes[tensor.node], task_of(device)
        self._pending.append((source, device if source.movable else source.device))
        if source.movable or task_of(source.device) == task:
            return tensor
        if (tensor, task) not in self._received:
            frame = self._frames[source.name]
            # The loop's condition crosses through here too, so the pacers come first.
            self._pacer(frame, source.device)
            pacer = self._pacer(frame, device)
            if (tensor, task) not in self._received:
                self._received[tensor, task] = self._transfer(tensor, device, pacer)
        return self._received[tensor, task]

    def _transfer(self, tensor: Output, device: str, pacer: Sequence[str]) -> Output:
        source = self._nodes[tensor.node]
        is_signal = tensor.port < 0
        if is_signal:
            label, dtype, empty = f"^{source.name}", DType.float32, np.zeros(0, np.float32)
            tensor = self._add(source.device, "Const", (), [source.name], dtype=dtype, value=empty)
        elif source.output_dtype(tensor.port) in OPAQUE:
            raise source.blame(UnimplementedError("handles and variants cannot leave their task"))
        else:
            label = f"{tensor}{self._variable_behind(source)}"
            dtype = source.output_dtype(tensor.port)
        sent = dtype
        if self._bfloat16 and dtype is DType.float32 and not is_signal:
            sent = DType.bfloat16
            tensor = self._add(
                source.device, "Cast", [tensor], SrcT=dtype, DstT=sent, Truncate=True
            )
        edge = self._edge(f"edge_{next(self._numbers)}_{label}", source.device, device)
        edge[PUSHED] = self._can_push(task_of(source.device)) and self._can_push(task_of(device))
        self._add(source.device, "_Send", [tensor], T=sent, **edge)
        edge[ALWAYS_LIVE] = source.name not in self._conditional
        received = self._add(device, "_Recv", (), pacer, tensor_type=sent, **edge)
        if is_signal:
            # In TensorFlow a control edge from a `_Recv` does not say that its branch was untaken.
            return self._add(device, "Identity", [received], T=dtype)
        if sent is not dtype:
            return self._add(device, "Cast", [received], SrcT=sent, DstT=dtype)
        return received

    def _variable_behind(self, node: Node) -> str:
        for _ in range(4):
            if node.op in _READS:
                node = self._nodes[node.inputs[0].node]
        is_variable = node.op in ("VarHandleOp", "VariableV2")
        return f"@{node.attrs.get('shared_name') or node.name}" if is_variable else ""

    def _pacer(self, frame: Frame, device: str) -> list[str]:
        """A small loop that makes a task take each turn of a loop that spans several tasks."""
        if not frame:
            return []
        if frame not in self._conditions:
            raise InvalidArgumentError(f"the loop {frame[-1]!r} has no LoopCond")
        task = task_of(device)
        if (frame, task) not in self._pacers:
            outer = self._pacer(frame[:-1], device)
            flag: dict[str, Any] = {"T": DType.bool}
            start = self._add(device, "Const", (), outer, dtype=DType.bool, value=np.True_)
            enter = self._add(device, "Enter", [start], frame_name=frame[-1], **flag)
            merge = self._add(device, "Merge", [enter], N=2, **flag)
            self._pacers[frame, task] = merge.node
            condition = self._bring(Output(self._conditions[frame]), device)
            switch = self._add(device, "Switch", [merge, condition], **flag)
            again = self._add(device, "NextIteration", [Output(switch.node, 1)], **flag)
            self._parts[task][merge.node].inputs = (enter, again)
        return [self._pacers[frame, task]]

    def _client_edge(self, node: Node, device: str) -> dict[str, Any]:
        name, task = node.name, task_of(device)
        # These nodes have the same names in every step, so for TensorFlow their keys must too.
        if task in self._ours or self._can_push(task):
            variable = (
                self._variable_behind(self._nodes[node.inputs[0].node]) if node.inputs else ""
            )
            name = f"edge_{next(self._numbers)}_{node.attrs['tensor']}{variable}"
        return self._edge(name, device, device) | {"client_terminated": True}

    def _edge(self, name: str, sender: str, receiver: str) -> dict[str, Any]:
        return {
            "tensor_name": name,
            "send_device": sender,
            "send_device_incarnation": (self._incarnations[sender] + 2**63) % 2**64 - 2**63,
            "recv_device": receiver,
        }

    def _add(
        self,
        device: str,
        op: str,
        inputs: Sequence[Output],
        controls: Sequence[str] = (),
        **attrs: Any,
    ) -> Output:
        name = f"_{op.strip('_').lower()}_{next(self._numbers)}"
        node = Node(name, op, tuple(inputs), tuple(controls), device, attrs)
        self._parts[task_of(device)][name] = node
        return Output(name)
