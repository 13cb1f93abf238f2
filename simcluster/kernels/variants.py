"""The values of type variant. They are immutable, and add up as gradients do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.persistent import Slots
from simcluster.wire.dtypes import DType, Shape


class Variant:
    """A scalar to the ops that ask for a shape. The base class holds nothing, and acts as zero."""

    __slots__ = ()
    shape = ()
    ndim = 0
    size = 1

    def zeros_like(self) -> Variant:
        return self

    def __add__(self, other: Variant) -> Variant:
        if type(other) is Variant:
            return self
        if type(self) is Variant:
            return other
        if type(other) is not type(self):
            raise InvalidArgumentError("variants of different kinds cannot be added")
        return self._add(other)

    def _add(self, other: Any) -> Variant:
        raise InvalidArgumentError(f"a {type(self).__name__} cannot be added")


class TensorList(Variant):
    """An element that is not set is None, and reads as zeros."""

    __slots__ = ("capacity", "element_dtype", "element_shape", "length", "slots")

    def __init__(
        self, dtype: DType, shape: Shape, length: int, slots: Slots, capacity: int = -1
    ) -> None:
        self.element_dtype = dtype
        self.element_shape = shape
        self.length = length
        self.slots = slots
        self.capacity = capacity

    def holding(self, length: int, slots: Slots) -> TensorList:
        return TensorList(self.element_dtype, self.element_shape, length, slots, self.capacity)

    def put(self, index: int, item: Any) -> TensorList:
        """The list with that element, made longer if need be."""
        if index < self.length:
            return self.holding(self.length, self.slots.put(index, item))
        if 0 <= self.capacity <= index:
            raise InvalidArgumentError(f"the list is full: max_num_elements is {self.capacity}")
        return self.holding(index + 1, self.slots.put(index, item))

    def elements(self) -> list[Any]:
        return self.slots.first(self.length)

    def zeros_like(self) -> TensorList:
        return self.holding(self.length, Slots.of(map(_zeros_like, self.elements())))

    def _add(self, other: TensorList) -> TensorList:
        if (self.element_dtype, self.length) != (other.element_dtype, other.length):
            raise InvalidArgumentError(
                f"cannot add a list of {self.length} {self.element_dtype.name} tensors "
                f"to one of {other.length} {other.element_dtype.name} tensors"
            )
        shape = merge_shapes(self.element_shape, other.element_shape)
        slots = self.slots.merge(other.slots, _add_tensors)
        return TensorList(self.element_dtype, shape, self.length, slots)


class OptionalValue(Variant):
    __slots__ = ("components", "dtypes")

    def __init__(self, components: Sequence[Any] | None, dtypes: Sequence[DType] = ()) -> None:
        self.components = None if components is None else tuple(components)
        self.dtypes = tuple(dtypes)

    def zeros_like(self) -> OptionalValue:
        if self.components is None:
            return self
        return OptionalValue([_zeros_like(x) for x in self.components], self.dtypes)

    def _add(self, other: OptionalValue) -> OptionalValue:
        if self.components is None and other.components is None:
            return self
        if self.components is None or other.components is None or self.dtypes != other.dtypes:
            raise InvalidArgumentError("optionals must hold the same types to be added")
        return OptionalValue([*map(_add_tensors, self.components, other.components)], self.dtypes)


def shape_of(value: Any) -> tuple[int, ...]:
    """Resource handles are not arrays, and count as scalars."""
    return getattr(value, "shape", ())


def merge_shapes(a: Shape, b: Shape) -> Shape:
    """All that either says of one shape."""
    if a.dims is None or b.dims is None or a.dims == b.dims:
        return b if a.dims is None else a
    if len(a.dims) == len(b.dims):
        pairs = list(zip(a.dims, b.dims, strict=True))
        if all(None in pair or pair[0] == pair[1] for pair in pairs):
            return Shape(tuple(y if x is None else x for x, y in pairs))
    raise InvalidArgumentError(f"the element shapes {a} and {b} are not compatible")


def _zeros_like(value: Any) -> Any:
    if isinstance(value, Variant):
        return value.zeros_like()
    if not hasattr(value, "ndim"):  # Not set, or a resource handle.
        return value
    # numpy hands these calls on to the library that the array belongs to.
    return np.full_like(value, b"") if value.dtype == object else np.zeros_like(value)


def _add_tensors(a: Any, b: Any) -> Any:
    if a.shape != b.shape:
        raise InvalidArgumentError(f"cannot add shapes {list(a.shape)} and {list(b.shape)}")
    return a + b
