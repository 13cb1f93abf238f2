"""The files in which a cluster's processes leave their traces."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_KEPT_NODES = 2000
_MAX_PARTITIONS_BYTES = 2 << 20


@dataclass(frozen=True)
class Layout:
    directory: Path

    def log(self, task: str) -> Path:
        return self._file(task, "log")

    def journal(self, task: str) -> Path:
        return self._file(task, "journal")

    def disk(self, task: str) -> Path:
        return self._file(task, "disk")

    def keep_partition(self, task: str, graph_def: Any) -> None:
        """Note the outline of a registered graph, for the report, up to a limit."""
        with self._file(task, "partitions").open("a") as file:
            if file.tell() < _MAX_PARTITIONS_BYTES:
                nodes = [
                    [node.name, node.op, list(node.input), _edge_label(node)]
                    for node in graph_def.node[:MAX_KEPT_NODES]
                ]
                file.write(json.dumps({"size": len(graph_def.node), "nodes": nodes}) + "\n")

    def partitions(self, task: str) -> Iterator[dict[str, Any]]:
        """Each has a `size`, and `nodes` as lists of name, op, inputs and, for an edge, its key."""
        path = self._file(task, "partitions")
        for line in path.read_text().splitlines() if path.exists() else ():
            try:
                yield json.loads(line)
            except ValueError:
                # The task was killed as it wrote this one.
                continue

    def _file(self, task: str, suffix: str) -> Path:
        return self.directory / f"{task.replace(':', '-')}.{suffix}"


def _edge_label(node: Any) -> str:
    if "tensor_name" not in node.attr:
        return ""
    fields = ("send_device", "recv_device", "tensor_name")
    return ";".join(node.attr[name].s.decode(errors="replace") for name in fields)
