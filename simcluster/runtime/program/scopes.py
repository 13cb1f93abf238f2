"""Which unit of a program runs each node, and in what order.

Nodes that wait for the same receives share a block, so a tensor that is late holds up only what
needs it, and no order has to be agreed with other tasks.
"""

from __future__ import annotations

import collections

from simcluster.graph.form import Node, Nodes
from simcluster.graph.order import Frame, forward_predecessors, output_frames, topological
from simcluster.kernels.control import ENTERS, EXITS
from simcluster.runtime.program.code import Code, Kind, Unit, Value

# TensorFlow runs these the moment it can, so programs expect them to precede unrelated updates.
_READS = frozenset({"ReadVariableOp", "ResourceGather", "VarIsInitializedOp"})


class Scope:
    """The units of one frame."""

    def __init__(self, code: Code, frame: Frame, identifier: Value, iteration: Value) -> None:
        self.frame, self.identifier, self.iteration = frame, identifier, iteration
        self.root = code.unit(Kind.BLOCK, frame)
        self.units = [self.root]
        self._code = code
        self._waits = {self.root: 0}
        """For each unit, a bit for each suspension that must have ended, itself included."""
        self._blocks = {_key(0): self.root}

    def block(self, needs: set[Unit]) -> Unit:
        """The block for a node whose inputs come from these units."""
        if len(needs) == 1 and (only := next(iter(needs))).kind is Kind.BLOCK:
            return only
        waits = self._all_waits(needs)
        block = self._blocks.get(_key(waits))
        if block is None:
            block = self._blocks[_key(waits)] = self._add(Kind.BLOCK, waits)
        block.needs.update(needs - {block})
        return block

    def suspension(self, kind: Kind, needs: set[Unit]) -> Unit:
        bit = 1 << len(self.units) - len(self._blocks)
        unit = self._add(kind, self._all_waits(needs) | bit)
        unit.needs.update(needs or [self.root])
        return unit

    def _all_waits(self, needs: set[Unit]) -> int:
        waits = 0
        for unit in needs:
            waits |= self._waits[unit]
        return waits

    def _add(self, kind: Kind, waits: int) -> Unit:
        unit = self._code.unit(kind, self.frame)
        self.units.append(unit)
        self._waits[unit] = waits
        return unit


def _key(waits: int) -> tuple[int, int]:
    # Python hashes numbers modulo 2**61 - 1, under which bits that are 61 apart collide.
    return waits % 1_000_000_007, waits


def members_in_order(nodes: Nodes) -> dict[Frame, list[Node | Frame]]:
    """The nodes of each frame, in which an inner loop counts as one member."""
    frames = output_frames(nodes)
    homes = dict(frames)
    needs: dict[str | Frame, list[str | Frame]] = {}
    for name, node in nodes.items():
        sources = forward_predecessors(node, nodes)
        if node.op in EXITS:
            homes[name] = frames[sources[0]]
        needs[name] = []
        needs.setdefault(frames[name] if node.op in ENTERS else name, []).extend(
            [homes[source] if nodes[source].op in EXITS else source for source in sources]
        )

    def is_urgent(key: str | Frame) -> bool:
        return isinstance(key, str) and (nodes[key].op in _READS or not nodes[key].inputs)

    members: dict[Frame, list[Node | Frame]] = collections.defaultdict(list)
    for key in topological(needs, is_urgent):
        if isinstance(key, tuple):
            members[key[:-1]].append(key)
        else:
            members[homes[key]].append(nodes[key])
    return members
