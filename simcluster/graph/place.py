"""Give every node a device."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from simcluster.errors import InvalidArgumentError, StatusError
from simcluster.graph.form import OPAQUE, Node, Nodes
from simcluster.kernels import OPS
from simcluster.kernels.control import ENTERS, EXITS, MERGES, NEXT_ITERATIONS, SWITCHES
from simcluster.names import Device
from simcluster.wire.dtypes import DType

_FOLLOW_INPUT = frozenset(
    {"Identity", "LoopCond", "Rank", "Shape", "ShapeN", "Size", "_Retval"}
).union(ENTERS, EXITS, MERGES, SWITCHES)


def place(nodes: Nodes, devices: Sequence[str], *, soft: bool, settled: Mapping[str, str]) -> Nodes:
    """Place `nodes`, which are in order, on the first of `devices` that each one allows.

    `settled` has the devices of stateful nodes that were placed before, and which must not move.
    """
    groups = _Groups(nodes, soft, settled)
    candidates = [Device.parse(device) for device in devices]

    @functools.cache
    def first_match(wanted: Device) -> str | None:
        matches = (
            name for name, d in zip(devices, candidates, strict=True) if wanted.compatible(d)
        )
        return next(matches, None)

    def choose(node: Node, wanted: Device) -> str:
        if node.op in _FOLLOW_INPUT and node.inputs and node.inputs[0].node in placed:
            beside = placed[node.inputs[0].node].device
            if wanted.compatible(Device.parse(beside)):
                return beside
        device = first_match(wanted)
        if device is None and soft:
            device = first_match(wanted._replace(type=None, unit=None))
        if device is None:
            raise node.blame(
                InvalidArgumentError(
                    f"Cannot assign a device for operation {node.name}: it is assigned to {wanted} "
                    f"but available devices are [{', '.join(devices[:20])}]"
                )
            )
        return device

    placed: Nodes = {}
    chosen: dict[str, str] = {}
    for name, node in nodes.items():
        leader = groups.leader(name)
        wanted = groups.wanted[leader]
        if leader not in chosen:
            chosen[leader] = choose(node, wanted)
        alone = leader == name and name not in groups.joined
        anywhere = alone and wanted.job is None and wanted.task is None
        placed[name] = Node(
            name, node.op, node.inputs, node.controls, chosen[leader], node.attrs, (), anywhere
        )
    return placed


def owns_state(node: Node) -> bool:
    """Whether the node's device is where something lives from step to step."""
    if node.inputs or node.op not in OPS:
        return False
    return node.known_dtype(0) is DType.resource or node.is_reference(0)


class _Groups:
    """The sets of nodes that must share a device, and the devices that each set allows."""

    def __init__(self, nodes: Nodes, soft: bool, settled: Mapping[str, str]) -> None:
        self.wanted = {name: _requested(node, settled) for name, node in nodes.items()}
        self.joined: set[str] = set()
        self._parent: dict[str, str] = {}
        self._owners = {name: name for name, node in nodes.items() if owns_state(node)}
        for node in nodes.values():
            for position, source in enumerate(node.inputs):
                if _is_tied(nodes[source.node], source.port, node, position):
                    self._join(source.node, node, yields=True)
        for node in nodes.values():
            for other in node.colocated:
                if other in nodes:
                    self._join(other, node, yields=soft, optional=soft)

    def leader(self, name: str) -> str:
        parent = self._parent
        while name in parent:
            above = parent[name]
            parent[name] = parent.get(above, above)
            name = above
        return name

    def _join(self, anchor: str, node: Node, *, yields: bool, optional: bool = False) -> None:
        """If the requests conflict and `node` yields, the side that owns state decides."""
        kept, other = self.leader(anchor), self.leader(node.name)
        if kept == other:
            return
        if other in self._owners and kept not in self._owners:
            kept, other = other, kept
        first, second = self.wanted[kept], self.wanted[other]
        if first.compatible(second):
            self.wanted[kept] = first.merged(second)
        elif other in self._owners and optional:
            return
        elif other in self._owners or not (yields or kept in self._owners):
            raise node.blame(
                InvalidArgumentError(
                    f"Cannot colocate nodes {anchor!r} and {node.name!r}: "
                    f"the devices {first} and {second} conflict"
                )
            )
        self._parent[other] = kept
        self.joined.add(kept)


def _is_tied(source: Node, port: int, node: Node, position: int) -> bool:
    """Whether an edge cannot run between two devices."""
    return (
        source.op in NEXT_ITERATIONS
        or (node.op in MERGES and source.op in ENTERS)
        or node.takes_reference(position)
        or source.known_dtype(port) in OPAQUE
    )


def _requested(node: Node, settled: Mapping[str, str]) -> Device:
    try:
        return Device.parse(settled.get(node.name, node.device))
    except StatusError as error:
        raise node.blame(error) from None
