"""Save and restore variables in TensorFlow's checkpoint format."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Protocol

from simcluster.errors import UsageError
from simcluster.graph.builder import scopes
from simcluster.graph.builder.arrays import placeholder
from simcluster.graph.builder.core import default_graph
from simcluster.graph.builder.emit import group, op
from simcluster.graph.builder.variables import Variable

Prefix = str | os.PathLike[str]


class Session(Protocol):
    def run(self, fetches: Any, feed_dict: Any, /) -> Any: ...


class Saver:
    """Covers these variables, or else all that the default graph has by now.

    Each device writes and reads its own variables. The shards become one checkpoint only when
    all of them are written.
    """

    def __init__(self, variables: Sequence[Variable] | None = None) -> None:
        shards = defaultdict(list)
        for variable in default_graph().variables if variables is None else variables:
            if not isinstance(variable, Variable):
                raise UsageError(f"a Saver takes variables, got {variable!r}")
            shards[variable.device].append(variable)
        if not shards:
            raise UsageError("there are no variables to save; make the Saver after them")
        first = next(iter(shards.values()))[0]
        with first.graph, scopes.replaced(device=first.device, controls=(), prefix="saver/"):
            self._prefix = placeholder("string", (), name="saver/prefix")
            self._parts = placeholder("string", (len(shards),), name="saver/parts")
            self._shard_count = len(shards)
            saves, restores = [], []
            for number, (device, members) in enumerate(shards.items()):
                keys, whole = [member.op.name for member in members], [""] * len(members)
                with scopes.replaced(device=device):
                    saves.append(op("SaveV2", self._parts[number], keys, whole, members))
                    dtypes = [member.type for member in members]
                    values = op("RestoreV2", self._prefix, keys, whole, dtypes=dtypes)
                for member, value in zip(members, values, strict=True):
                    restores.append(member.assign(value))
            self._restore = group(*restores, name="saver/restore")
            with scopes.control_dependencies(saves):
                self._save = op("MergeV2Checkpoints", self._parts, self._prefix, name="saver/save")

    def save(self, session: Session, prefix: Prefix) -> str:
        """Write `prefix.index` and the data files beside it. Returns the absolute prefix."""
        path = os.path.abspath(prefix)
        parts = [f"{path}_temp/part-{number:05}" for number in range(self._shard_count)]
        session.run(self._save.name, {self._prefix.name: path, self._parts.name: parts})
        return path

    def restore(self, session: Session, prefix: Prefix) -> None:
        """The variables need not be initialized."""
        session.run(self._restore.name, {self._prefix.name: os.path.abspath(prefix)})
