"""The stacks on which a control flow v1 loop keeps values for its gradient."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.registry import Array, op
from simcluster.wire.dtypes import DType


class Stack:
    """The value of a stack's handle. It lasts as long as the step that made it."""

    def __init__(self, name: str, dtype: DType, max_size: int) -> None:
        self.name, self.element_dtype, self.max_size = name, dtype, max_size
        self._items: list[Array] | None = []

    def items(self, dtype: DType) -> list[Array]:
        if self._items is None:
            raise InvalidArgumentError(f"Stack[{self.name}] has already been closed.")
        if dtype is not self.element_dtype:
            raise InvalidArgumentError(
                f"the stack holds {self.element_dtype.name}, not {dtype.name}"
            )
        return self._items

    def destroy(self) -> None:
        self._items = None


@op("StackV2", "max_size: int32 -> handle: resource", stateful=True)
def new_stack(max_size: Array, *, node: str, elem_type: DType, stack_name: str = "") -> Stack:
    return Stack(stack_name or node, elem_type, scalar(max_size, "max_size"))


@op("StackPushV2", "handle: resource, elem: T -> output: T", stateful=True)
def push(stack: Stack, value: Array, *, T: DType) -> Array:
    items = stack.items(T)
    if len(items) == stack.max_size:
        raise InvalidArgumentError(f"Stack[{stack.name}] overflowed its max_size ({len(items)})")
    items.append(value)
    return value


@op("StackPopV2", "handle: resource -> elem: elem_type", stateful=True)
def pop(stack: Stack, *, elem_type: DType) -> Array:
    items = stack.items(elem_type)
    if not items:
        raise InvalidArgumentError(f"Stack[{stack.name}] is empty when calling Pop().")
    return items.pop()


op("StackCloseV2", "handle: resource ->", stateful=True)(Stack.destroy)
