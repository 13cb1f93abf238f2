"""Put the partitions that tasks registered back together, into the graphs they were cut from."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from simcluster.errors import InvalidArgumentError
from simcluster.history.layout import Layout
from simcluster.names import task_of

_SENDS = ("_Send", "_HostSend")


class _Partition:
    def __init__(self, task: str, outline: dict[str, Any]) -> None:
        self.task, self.size, self.nodes = task, outline["size"], outline["nodes"]
        self.is_whole = self.size == len(self.nodes)
        self.edges: dict[str, set[str]] = defaultdict(set)
        """For each other task, the keys of the tensors that go to it or come from it."""
        for *_, key in self.nodes:
            for peer in set(_ends_of(key)) - {task}:
                self.edges[peer].add(key)

    def fits(self, other: _Partition) -> bool:
        ours, theirs = self.edges[other.task], other.edges.get(self.task, set())
        return ours == theirs if self.is_whole and other.is_whole else bool(ours & theirs)


def graphs_of(layout: Layout, tasks: list[str]) -> list[dict[str, Any]]:
    """Each has `parts`, `nodes`, and `edges` as pairs of positions in `nodes`. Largest first."""
    partitions = {
        task: [_Partition(task, outline) for outline in _distinct(layout.partitions(task))]
        for task in tasks
    }
    graphs = [
        _joined([parts[task] for task in tasks if task in parts]) for parts in _matches(partitions)
    ]
    return sorted(graphs, key=lambda graph: -len(graph["nodes"]))


def _distinct(outlines: Iterable[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    """Each new session registers the same partitions again."""
    return {json.dumps(outline): outline for outline in outlines}.values()


def _matches(partitions: dict[str, list[_Partition]]) -> Iterator[dict[str, _Partition]]:
    """Nothing names the graph that a partition came from, but its edges fit its neighbours'."""
    holders: dict[tuple[str, str], list[_Partition]] = defaultdict(list)
    everything = [part for parts in partitions.values() for part in parts]
    for part in everything:
        for keys in part.edges.values():
            for key in keys:
                holders[part.task, key].append(part)
    used: set[_Partition] = set()
    for first in everything:
        if first in used:
            continue
        parts, pending = {first.task: first}, [first]
        for part in pending:
            for peer in sorted(part.edges.keys() - parts.keys()):
                sharing = (
                    other for key in sorted(part.edges[peer]) for other in holders[peer, key]
                )
                if fitting := [other for other in dict.fromkeys(sharing) if part.fits(other)]:
                    parts[peer] = min(fitting, key=used.__contains__)
                    pending.append(parts[peer])
        used.update(pending)
        yield parts


def _joined(parts: list[_Partition]) -> dict[str, Any]:
    nodes: list[tuple[int, str, str, str]] = []
    edges: list[tuple[int, int]] = []
    sends: dict[str, int] = {}
    receives: dict[str, int] = {}
    for number, part in enumerate(parts):
        positions = {node[0]: position for position, node in enumerate(part.nodes, len(nodes))}
        for name, op, inputs, key in part.nodes:
            sources = dict.fromkeys(text.lstrip("^").partition(":")[0] for text in inputs)
            edges += [(positions[source], len(nodes)) for source in sources if source in positions]
            if key:
                (sends if op in _SENDS else receives)[key] = len(nodes)
            nodes.append((number, name, op, _transfer(op, key)))
    edges += [(position, receives[key]) for key, position in sends.items() if key in receives]
    return {
        "parts": [{"task": p.task, "omitted": p.size - len(p.nodes)} for p in parts],
        "nodes": nodes,
        "edges": edges,
    }


def _transfer(op: str, key: str) -> str:
    """What a send or a receive does, in words."""
    if not (ends := _ends_of(key)):
        return ""
    sender, receiver = ends
    if sender == receiver:
        return "fetch" if op in _SENDS else "feed"
    return f"to {receiver}" if op in _SENDS else f"from {sender}"


def _ends_of(key: str) -> list[str]:
    """The sending and the receiving task, if the key names them."""
    try:
        return [task_of(device) for device in key.split(";", 2)[:2]] if key else []
    except InvalidArgumentError:
        # The report of a test that registered a malformed graph must still be written.
        return []
