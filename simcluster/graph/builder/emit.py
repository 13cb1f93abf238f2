"""Add a node to a graph. Its type attributes follow from its inputs and the op's signature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from simcluster.errors import StatusError, UsageError
from simcluster.graph.builder import literals, scopes, shapes
from simcluster.graph.builder.core import Graph, Operation, Tensor, Value, default_graph
from simcluster.graph.form import Node
from simcluster.kernels import OPS, OpDef
from simcluster.kernels.registry import Arg
from simcluster.wire.dtypes import DType, Shape

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def op(type: str, /, *inputs: Value, name: str | None = None, **attrs: Any) -> Any:
    """Add any op by its TensorFlow name. An input that stands for several tensors is a list.

    Returns its one output, a tuple if it has several, or the Operation if it has none.
    """
    if type not in OPS:
        raise UsageError(f"there is no op {type!r}")
    definition = OPS[type]
    if len(inputs) != len(definition.inputs):
        raise UsageError(f"{type} takes ({definition.signature}), but got {len(inputs)} inputs")
    scope = scopes.current()
    graph = _graph_of([*_tensors_in(inputs), *scope.controls])
    try:
        attrs = _normalized(definition, attrs)
        with graph:
            tensors = _bind_inputs(definition, inputs, attrs)
        dtypes = definition.output_dtypes(attrs)
        static_shapes = shapes.infer(type, tensors, attrs) or [None] * len(dtypes)
    except (UsageError, StatusError) as error:
        raise UsageError(f"{type}: {error.args[0]}") from None
    node = Node(
        graph.free_name(scope.prefix + type if name is None else name),
        type,
        tuple(tensor.output for tensor in tensors),
        () if type in ("Const", "Placeholder") else tuple(c.name for c in scope.controls),
        scope.device,
        attrs,
    )
    operation = Operation(graph, node, tensors, list(zip(dtypes, static_shapes, strict=True)))
    if definition.returns_sequence:
        return operation.outputs
    return operation.outputs[0] if operation.outputs else operation


def constant(value: Value, dtype: DTypeLike | None = None, *, name: str | None = None) -> Tensor:
    array = literals.as_array(value, None if dtype is None else literals.as_dtype(dtype))
    return op("Const", value=array, dtype=array.dtype, name=name)


def convert(value: Value) -> Tensor:
    """A tensor as it is, a list that holds tensors stacked, and anything else as a constant."""
    if isinstance(value, Tensor):
        return value
    return op("Pack", value, axis=0) if _tensors_in(value) else constant(value)


def type_of(value: Value) -> DType:
    """The type that `convert` would give it."""
    tensors = _tensors_in(value)
    return tensors[0].type if tensors else literals.widest([value])


def group(*members: scopes.Runnable, name: str | None = None) -> Operation:
    """One operation that runs all of these."""
    with scopes.control_dependencies(members):
        return op("NoOp", name=name)


def _tensors_in(value: Value) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def _graph_of(items: Sequence[scopes.Runnable]) -> Graph:
    for item in items:
        if item.graph is not items[0].graph:
            raise UsageError(f"{items[0].name!r} and {item.name!r} belong to different graphs")
    return items[0].graph if items else default_graph()


def _normalized(definition: OpDef, attrs: dict[str, Any]) -> dict[str, Any]:
    """Accept "float32" for a type, and a tuple for a shape."""
    for arg in definition.inputs + definition.outputs:
        if (given := attrs.get(arg.type)) is not None:
            is_many = isinstance(given, list | tuple)
            attrs[arg.type] = (
                [*map(literals.as_dtype, given)] if is_many else literals.as_dtype(given)
            )
    if "shape" in attrs and not isinstance(attrs["shape"], Shape):
        attrs["shape"] = Shape(shapes.declared(attrs["shape"]))
    return attrs


def _bind_inputs(definition: OpDef, inputs: Sequence[Value], attrs: dict[str, Any]) -> list[Tensor]:
    """Make the flat list of input tensors, and complete `attrs` with their types and counts."""
    operands: list[tuple[str, Value]] = []
    for arg, given in zip(definition.inputs, inputs, strict=True):
        operands += [(arg.type, item) for item in _items(arg, given, attrs)]
    for arg in definition.inputs + definition.outputs:
        if arg.type not in attrs and arg.type not in DType.__members__:
            values = [value for type_, value in operands if type_ == arg.type]
            if dtype := _common_type(values, arg.default):
                attrs[arg.type] = dtype
    return [
        _as_input(value, dtype)
        for (_, value), dtype in zip(operands, definition.input_dtypes(attrs), strict=True)
    ]


def _items(arg: Arg, given: Value, attrs: dict[str, Any]) -> list[Value]:
    """The operands of one argument. Only bare numbers are left to be converted."""
    if arg.is_list and not isinstance(given, list | tuple):
        raise UsageError(f"the input {arg.name!r} must be a list")
    items = [
        convert(item) if isinstance(item, np.ndarray) or _tensors_in(item) else item
        for item in (given if arg.is_list else [given])
    ]
    if arg.count:
        if attrs.setdefault(arg.count, len(items)) != len(items):
            raise UsageError(f"the input {arg.name!r} must have {attrs[arg.count]} items")
    elif arg.is_list:
        items = [convert(item) for item in items]
        attrs.setdefault(arg.type, [item.type for item in items])
    return items


def _common_type(values: list[Value], default: DType | None) -> DType | None:
    for value in values:
        if isinstance(value, Tensor):
            return value.type
    # An empty list says nothing about its type. It is the shape or the axes of a scalar.
    telling = [value for value in values if literals.as_array(value).size]
    if telling:
        return literals.widest(telling)
    return default or (DType.int32 if values else None)


def _as_input(value: Value, dtype: DType) -> Tensor:
    if not isinstance(value, Tensor):
        if dtype is DType.resource:
            raise UsageError(f"expected a variable, got {value!r}")
        return constant(literals.adapted(value, dtype))
    tensor = getattr(value, "handle", value) if dtype is DType.resource else value.read()
    if tensor.type is not dtype:
        raise UsageError(
            f"expected {dtype.name}, but {value.name!r} is {value.type.name}; convert with astype()"
        )
    return tensor
