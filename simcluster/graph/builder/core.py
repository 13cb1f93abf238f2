"""Graphs under construction, and the handles to their nodes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np

from simcluster.errors import UsageError
from simcluster.graph import builder
from simcluster.graph.form import Node, Output
from simcluster.wire.dtypes import DType, Shape

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Value = Any
"""A tensor, an array, a number, a string, or nested lists of them."""
Axes = int | Sequence[int] | None
Dims = tuple[int | None, ...]
"""A shape as far as it is known before a step. Where the rank is unknown too, None replaces it."""

_NODE_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./-]*")


class Graph:
    """Inside `with graph:`, it receives the ops that have no input to say where they belong."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        """Append-only, and each node comes after its inputs."""
        self.variables: list[builder.Variable] = []
        self._next_suffix: dict[str, int] = {}
        """For each name in use, where the search for a free variant of it goes on."""

    def __enter__(self) -> Graph:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])

    def free_name(self, wanted: str) -> str:
        """This name, or if it is taken the first free one of `wanted_1`, `wanted_2`..."""
        if not _NODE_NAME.fullmatch(wanted):
            raise UsageError(
                f"{wanted!r} is not a valid name: start with a letter or a digit, "
                "and go on with those or _ . / -"
            )
        if wanted not in self._next_suffix:
            return wanted
        while (name := f"{wanted}_{self._next_suffix[wanted]}") in self._next_suffix:
            self._next_suffix[wanted] += 1
        return name

    def append(self, node: Node) -> None:
        self._next_suffix[node.name] = 1
        self.nodes.append(node)


_entered: ContextVar[tuple[Graph, ...]] = ContextVar("entered_graphs", default=())
_process_graph = Graph()


def default_graph() -> Graph:
    """The graph of the innermost `with Graph():`, or else the one that the process shares."""
    entered = _entered.get()
    return entered[-1] if entered else _process_graph


def reset_default_graph() -> None:
    """Replace the graph that the process shares with an empty one."""
    global _process_graph
    _process_graph = Graph()


class Operation:
    """A node of a graph. Fetching it runs it for its effect."""

    def __init__(
        self,
        graph: Graph,
        node: Node,
        inputs: Sequence[Tensor],
        outputs: Sequence[tuple[DType, Dims | None]],
    ) -> None:
        self.graph = graph
        self.node = node
        self.name = node.name
        self.inputs = tuple(inputs)
        self.outputs = tuple(Tensor(self, port, *output) for port, output in enumerate(outputs))
        self._position = len(graph.nodes)
        graph.append(node)

    def __repr__(self) -> str:
        return f"<Operation {self.name!r} {self.node.op}>"


def ancestors(tensors: Sequence[Tensor]) -> list[Operation]:
    """The ops whose values these tensors are computed from, and their own, inputs first."""
    found = {tensor.op for tensor in tensors}
    pending = list(found)
    while pending:
        new = {tensor.op for tensor in pending.pop().inputs} - found
        found |= new
        pending += new
    return sorted(found, key=lambda operation: operation._position)


def _operator(function: str) -> Callable[[Tensor, Value], Tensor]:
    # Looked up at the call, because the builder's functions import this module.
    return lambda tensor, other: getattr(builder, function)(tensor, other)


def _reflected(function: str) -> Callable[[Tensor, Value], Tensor]:
    return lambda tensor, other: getattr(builder, function)(other, tensor)


class Tensor:
    """A value that a step computes. `==` compares identities, so that it can be a key of feeds."""

    # Makes `array + tensor` call `__radd__`, where numpy would loop over the array.
    __array_ufunc__ = None

    def __init__(self, op: Operation, port: int, type: DType, shape: Dims | None) -> None:
        self.op = op
        self.graph = op.graph
        self.output = Output(op.name, port)
        self.name = str(self.output)
        self.type = type
        self.shape = shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.numpy

    @property
    def device(self) -> str:
        return self.op.node.device

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def dims(self) -> Dims:
        """The shape, for those who cannot do without the rank."""
        if self.shape is None:
            raise UsageError(f"the rank of {self.name!r} is unknown; state it with ensure_shape()")
        return self.shape

    def read(self) -> Tensor:
        """What an op that is built now gets as its input. Only a variable has a choice."""
        return self

    @property
    def T(self) -> Tensor:
        return builder.transpose(self)

    def astype(self, dtype: DTypeLike) -> Tensor:
        return builder.astype(self, dtype)

    def reshape(self, *shape: Value) -> Tensor:
        is_whole = len(shape) == 1 and isinstance(shape[0], list | tuple | Tensor)
        return builder.reshape(self, shape[0] if is_whole else shape)

    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return builder.sum(self, axis, keepdims=keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return builder.mean(self, axis, keepdims=keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return builder.max(self, axis, keepdims=keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        return builder.min(self, axis, keepdims=keepdims)

    def __getitem__(self, key: Any) -> Tensor:
        return builder.indexing.index(self, key)

    def __iter__(self) -> Iterator[Tensor]:
        if not self.shape or self.shape[0] is None:
            raise UsageError(f"cannot iterate over {self!r}: it has no known length")
        return (self[row] for row in range(self.shape[0]))

    def __bool__(self) -> bool:
        raise UsageError(f"{self.name!r} has no value until a step runs; choose with where()")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} {self.type.name} {Shape(self.shape)}>"

    def __neg__(self) -> Tensor:
        return builder.negative(self)

    def __abs__(self) -> Tensor:
        return builder.abs(self)

    def __invert__(self) -> Tensor:
        return builder.logical_not(self)

    def __pos__(self) -> Tensor:
        return self.read()

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _operator("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _operator("mod"), _reflected("mod")
    __pow__, __rpow__ = _operator("power"), _reflected("power")
    __matmul__, __rmatmul__ = _operator("matmul"), _reflected("matmul")
    __and__, __rand__ = _operator("logical_and"), _reflected("logical_and")
    __or__, __ror__ = _operator("logical_or"), _reflected("logical_or")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
