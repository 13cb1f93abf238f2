"""Watch a step op by op: for `op` triggers, memory limits, traces and cost graphs."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from simcluster.errors import ResourceExhaustedError
from simcluster.graph.form import Node
from simcluster.kernels.plumbing import identity
from simcluster.runtime.gate import Gate
from simcluster.wire.attrs import encode_shape
from simcluster.wire.dtypes import DType, Shape
from simcluster.wire.stats_pb2 import CostGraphDef, StepStats

MAX_TRACED_OPS = 1_000_000
_ALLOCATIONS_REPORTED = 10


class _Tensor(NamedTuple):
    dtype: DType
    shape: Shape
    size: int


class _Ran(NamedTuple):
    node: Node
    start: int
    end: int
    outputs: dict[int, _Tensor]


class Observer:
    def __init__(self, gate: Gate, *, keep: bool, report_allocations: bool) -> None:
        self._gate, self._keep, self._report_allocations = gate, keep, report_allocations
        self._ran: list[_Ran] = []
        self._starts: dict[str, int] = {}
        self._allocations: dict[str, int] = {}
        self._allocated = 0

    def enter(self, node: Node) -> None:
        self._gate.before_op(node)
        self._starts[node.name] = time.time_ns()

    def leave(self, node: Node, values: Sequence[Any]) -> None:
        end = time.time_ns()
        outputs = {
            port: _Tensor(DType.of(value.dtype), Shape(value.shape), value.nbytes)
            for port, value in enumerate(values)
            if hasattr(value, "nbytes")
        }
        if self._keep and len(self._ran) < MAX_TRACED_OPS:
            self._ran.append(_Ran(node, self._starts[node.name], end, outputs))
        if node.inputs and node.definition.function is not identity:
            self._allocate(node, sum(tensor.size for tensor in outputs.values()))

    def allocation_report(self) -> str:
        if not self._report_allocations:
            return ""
        largest = sorted(self._allocations.items(), key=lambda item: -item[1])
        lines = [f"  {size} bytes from {name}" for name, size in largest[:_ALLOCATIONS_REPORTED]]
        return "\n".join(["", f"Current usage on {self._gate.task}:", *lines])

    def fill_step_stats(self, stats: StepStats) -> None:
        devices: dict[str, Any] = {}
        for node, start, end, outputs in self._ran:
            if node.device not in devices:
                devices[node.device] = stats.dev_stats.add(device=node.device)
            inputs = ", ".join(str(source).removesuffix(":0") for source in node.inputs)
            entry = devices[node.device].node_stats.add(
                node_name=node.name,
                timeline_label=f"{node.name} = {node.op}({inputs})",
                all_start_micros=start // 1000,
                all_start_nanos=start,
                op_end_rel_micros=(end - start) // 1000,
                op_end_rel_nanos=end - start,
                all_end_rel_micros=(end - start) // 1000,
                all_end_rel_nanos=end - start,
            )
            for port, tensor in outputs.items():
                description = entry.output.add(slot=port).tensor_description
                description.dtype = tensor.dtype.value
                encode_shape(tensor.shape, description.shape)
                allocation = description.allocation_description
                allocation.allocator_name = "cpu"
                allocation.requested_bytes = allocation.allocated_bytes = tensor.size

    def fill_costs(self, costs: CostGraphDef) -> None:
        latest = {ran.node.name: ran for ran in self._ran}
        ids = {name: index for index, name in enumerate(latest)}
        for node, start, end, outputs in latest.values():
            cost = costs.node.add(name=node.name, device=node.device, id=ids[node.name])
            cost.compute_cost = max((end - start) // 1000, 1)
            cost.control_input.extend(ids[name] for name in node.controls if name in ids)
            for name, port in node.inputs:
                if name in ids:
                    cost.input_info.add(preceding_node=ids[name], preceding_port=port)
            for tensor in outputs.values():
                info: Any = cost.output_info.add(size=tensor.size, alias_input_port=-1)
                info.dtype = tensor.dtype.value
                encode_shape(tensor.shape, info.shape)

    def _allocate(self, node: Node, size: int) -> None:
        """A node's results count until the step ends, or until a loop runs it again."""
        others = self._allocated - self._allocations.get(node.name, 0)
        for _, fault in self._gate.active("out_of_memory"):
            if size and others + size > fault.limit_bytes:
                raise ResourceExhaustedError(
                    f"OOM when allocating {size} bytes on {node.device}, with {others} in use: "
                    f"injected by {fault}"
                )
        self._allocations[node.name], self._allocated = size, others + size
