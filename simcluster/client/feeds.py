"""Turn what a user feeds into the arrays that the graph declares."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.graph.form import Node, Output
from simcluster.wire.dtypes import DType, Shape
from simcluster.wire.tensors import as_tensor


class FeedTypes:
    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}
        self._declared: dict[str, tuple[DType | None, Shape]] = {}

    def __bool__(self) -> bool:
        return bool(self._nodes)

    def learn(self, nodes: Iterable[Node]) -> None:
        self._nodes.update((node.name, node) for node in nodes)
        self._declared.clear()

    def convert(self, name: str, value: Any) -> np.ndarray[Any, Any]:
        if name not in self._declared:
            self._declared[name] = self._declaration(Output.parse(name))
        dtype, shape = self._declared[name]
        try:
            array = as_tensor(value, dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidArgumentError(f"cannot feed that value to {name}: {error}") from None
        if array.dtype.kind in "iu" and array is not value and not np.array_equal(array, value):
            raise InvalidArgumentError(
                f"{name} is {array.dtype}, which cannot hold what it was fed"
            )
        if shape.dims != array.shape and not shape.admits(array.shape):
            raise InvalidArgumentError(f"{name} has shape {shape}, and was fed {list(array.shape)}")
        return array

    def _declaration(self, tensor: Output) -> tuple[DType | None, Shape]:
        """The master reports a name that the graph lacks, and checks types that we cannot tell."""
        node = self._nodes.get(tensor.node)
        if node is None:
            return None, Shape()
        shape = node.attrs.get("shape", Shape()) if node.op.startswith("Placeholder") else Shape()
        return node.known_dtype(tensor.port), shape
