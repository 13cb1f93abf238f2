"""Tensors that keep their value between steps, on one device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from simcluster.errors import UsageError
from simcluster.graph.builder import scopes, shapes
from simcluster.graph.builder.core import Operation, Tensor, Value, ancestors, default_graph
from simcluster.graph.builder.emit import constant, group, op

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

READS = ("ReadVariableOp", "ResourceGather")
"""The ops that take a variable's value."""


class Variable(Tensor):
    """As a tensor it is one read, which all its users share. `variable()` makes one."""

    def __init__(self, initial_value: Tensor, name: str, trainable: bool) -> None:
        self.initial_value = initial_value
        self.trainable = trainable
        dtype, shape = initial_value.type, initial_value.shape
        # The read gets the plain name, so that fetching "w:0" gives the value.
        name = initial_value.graph.free_name(name)
        self.handle: Tensor = op(
            "VarHandleOp", dtype=dtype, shape=shape, shared_name=name, name=f"{name}/handle"
        )
        self._shared_read: Tensor = op("ReadVariableOp", self.handle, dtype=dtype, name=name)
        super().__init__(self._shared_read.op, 0, dtype, shape)
        self.initializer = self.assign(initial_value, name=f"{name}/initialize")
        self.graph.variables.append(self)

    def read(self) -> Tensor:
        """Inside `control_dependencies`, a new read, which sees what those ops did."""
        return self.apply("ReadVariableOp") if scopes.current().controls else self._shared_read

    def assign(self, value: Value, *, name: str | None = None) -> Operation:
        return self.apply("AssignVariableOp", value, name=name)

    def assign_add(self, value: Value, *, name: str | None = None) -> Operation:
        return self.apply("AssignAddVariableOp", value, name=name)

    def assign_sub(self, value: Value, *, name: str | None = None) -> Operation:
        return self.apply("AssignSubVariableOp", value, name=name)

    def scatter_add(self, indices: Value, rows: Value, *, name: str | None = None) -> Operation:
        """Add each row at its index. Rows with the same index add up."""
        return self.apply("ResourceScatterAdd", indices, rows, name=name)

    def apply(self, type: str, *inputs: Value, name: str | None = None) -> Any:
        """Add an op that takes this variable first and has a `dtype`, on the variable's device."""
        with scopes.replaced(device=self.device):
            return op(type, self, *inputs, dtype=self.type, name=name)


def variable(
    initial_value: Value,
    dtype: DTypeLike | None = None,
    *,
    name: str = "Variable",
    trainable: bool = True,
) -> Variable:
    """A variable on the current device. It has its value once an `initializer()` has run."""
    with scopes.replaced(controls=()):
        if isinstance(initial_value, Tensor):
            initial = initial_value if dtype is None else initial_value.astype(dtype)
        else:
            initial = constant(initial_value, dtype)
        if not shapes.is_static(initial.shape):
            raise UsageError(f"variable {name!r} needs a fully known shape, but got {initial!r}")
        if any(source.node.op in READS for source in ancestors([initial])):
            raise UsageError(
                f"variable {name!r} starts from another, which may not be initialized yet; "
                "use the other's .initial_value"
            )
        with initial.graph:
            return Variable(initial, name, trainable)


def initializer(*, name: str = "init") -> Operation:
    """Sets every variable that the default graph has by now, optimisers' own included."""
    return group(*(each.initializer for each in default_graph().variables), name=name)
