"""Lists of tensors: what TensorArray is made of, and where loops keep values for gradients."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.filling import zeros
from simcluster.kernels.persistent import Slots
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.variants import TensorList, Variant, merge_shapes, shape_of
from simcluster.wire.dtypes import DType, Shape

_LIST = "input_handle: variant"
_SHAPE = "element_shape: shape_type"
_TENSOR = "tensor: element_dtype"
_NEW_LIST = "output_handle: variant"


@op("EmptyTensorList", f"{_SHAPE}, max_num_elements: int32 -> handle: variant")
def empty_list(shape: Array, capacity: Array, *, element_dtype: DType) -> TensorList:
    return TensorList(element_dtype, _decode(shape), 0, Slots(), int(capacity))


@op("TensorListReserve", f"{_SHAPE}, num_elements: int32 -> handle: variant")
def reserve(shape: Array, length: Array, *, element_dtype: DType) -> TensorList:
    return TensorList(element_dtype, _decode(shape), _natural(length), Slots())


@op("TensorListFromTensor", f"{_TENSOR}, {_SHAPE} -> {_NEW_LIST}")
def from_tensor(tensor: Array, shape: Array, *, element_dtype: DType) -> TensorList:
    rows, element_shape = _rows(tensor), _decode(shape)
    merge_shapes(element_shape, Shape(tensor.shape[1:]))
    return TensorList(element_dtype, element_shape, len(rows), Slots.of(rows))


@op("TensorListSplit", f"{_TENSOR}, {_SHAPE}, lengths: int64 -> {_NEW_LIST}")
def split(tensor: Array, shape: Array, lengths: Array, *, element_dtype: DType) -> TensorList:
    element_shape, ends = _decode(shape), [0, *itertools.accumulate(map(_natural, lengths))]
    if ends[-1] != len(tensor):
        raise InvalidArgumentError(f"the lengths add up to {ends[-1]}, not to {len(tensor)}")
    merge_shapes(element_shape, Shape((None, *tensor.shape[1:])))
    pieces = [tensor[start:end] for start, end in itertools.pairwise(ends)]
    return TensorList(element_dtype, element_shape, len(pieces), Slots.of(pieces))


@op("TensorListScatter", f"{_TENSOR}, indices: int32, {_SHAPE} -> {_NEW_LIST}")
@op(
    "TensorListScatterV2",
    f"{_TENSOR}, indices: int32, {_SHAPE}, num_elements: int32 -> {_NEW_LIST}",
)
def scatter(
    tensor: Array, indices: Array, shape: Array, length: Array = -1, *, element_dtype: DType
) -> TensorList:
    blank = reserve(shape, 0 if length == -1 else length, element_dtype=element_dtype)
    result = scatter_into(blank, tensor, indices, element_dtype=element_dtype)
    if length not in (-1, result.length):
        raise InvalidArgumentError(f"index {result.length - 1} is outside a list of {length}")
    return result


@op("TensorListScatterIntoExistingList", f"{_LIST}, {_TENSOR}, indices: int32 -> {_NEW_LIST}")
def scatter_into(
    items: TensorList, tensor: Array, indices: Array, *, element_dtype: DType
) -> TensorList:
    _check(items, element_dtype)
    for index, row in zip(map(_natural, indices.tolist()), _rows(tensor), strict=True):
        items = items.put(index, row)
    return items


@op("TensorListPushBack", f"{_LIST}, {_TENSOR} -> {_NEW_LIST}")
def push_back(items: TensorList, item: Array, *, element_dtype: DType) -> TensorList:
    _check(items, element_dtype)
    return _put(items, items.length, item)


@op("TensorListSetItem", f"{_LIST}, index: int32, item: element_dtype -> {_NEW_LIST}")
def set_item(
    items: TensorList,
    index: Array,
    item: Array,
    *,
    element_dtype: DType,
    resize_if_index_out_of_bounds: bool = False,
) -> TensorList:
    _check(items, element_dtype)
    place = _natural(index) if resize_if_index_out_of_bounds else _place(items, index)
    return _put(items, place, item)


@op("TensorListResize", f"{_LIST}, size: int32 -> {_NEW_LIST}")
def resize(items: TensorList, size: Array) -> TensorList:
    _check(items)
    length = _natural(size)
    slots = items.slots if length >= items.length else Slots.of(items.slots.first(length))
    return items.holding(length, slots)


@op("TensorListPopBack", f"{_LIST}, element_shape: int32 -> {_NEW_LIST}, {_TENSOR}")
def pop_back(
    items: TensorList, shape: Array, *, xp: Namespace, element_dtype: DType
) -> tuple[TensorList, Array]:
    _check(items, element_dtype)
    if not items.length:
        raise InvalidArgumentError("Trying to pop from an empty list.")
    last = items.length - 1
    item = items.slots.get(last)
    if item is None:
        item = _zeros(xp, element_dtype, _known_shape(items, shape))
    return items.holding(last, items.slots.put(last, None)), item


@op(
    "TensorListGetItem",
    f"{_LIST}, index: int32, element_shape: Tshape=int32 -> item: element_dtype",
)
def get_item(
    items: TensorList, index: Array, shape: Array, *, xp: Namespace, element_dtype: DType
) -> Array:
    _check(items, element_dtype)
    item = items.slots.get(_place(items, index))
    if item is not None:
        return item
    elements = map(items.slots.get, range(items.length))
    return _zeros(xp, element_dtype, _known_shape(items, shape, elements))


@op("TensorListStack", f"{_LIST}, element_shape: int32 -> {_TENSOR}")
def stack(
    items: TensorList, shape: Array, *, xp: Namespace, element_dtype: DType, num_elements: int = -1
) -> Array:
    _check(items, element_dtype)
    if num_elements not in (-1, items.length):
        raise InvalidArgumentError(f"the list has {items.length} elements, not {num_elements}")
    return _stack(xp, items, shape, items.elements())


@op("TensorListGather", f"{_LIST}, indices: int32, element_shape: int32 -> values: element_dtype")
def gather(
    items: TensorList, indices: Array, shape: Array, *, xp: Namespace, element_dtype: DType
) -> Array:
    _check(items, element_dtype)
    chosen = [items.slots.get(_place(items, index)) for index in indices.ravel().tolist()]
    return _stack(xp, items, shape, chosen)


@op("TensorListConcat", f"{_LIST} -> {_TENSOR}, lengths: int64")
def concat(
    items: TensorList, *, xp: Namespace, element_dtype: DType, element_shape: Shape = Shape()
) -> tuple[Array, Array]:
    _check(items, element_dtype)
    dims = element_shape.dims
    return _concat(xp, items, Shape(dims and (None, *dims[1:])), [])


@op("TensorListConcatV2", f"{_LIST}, {_SHAPE}, leading_dims: int64 -> {_TENSOR}, lengths: int64")
def concat_v2(
    items: TensorList, shape: Array, leading_dims: Array, *, xp: Namespace, element_dtype: DType
) -> tuple[Array, Array]:
    _check(items, element_dtype)
    shape = merge_shapes(items.element_shape, _decode(shape))
    return _concat(xp, items, shape, leading_dims.tolist())


@op("TensorListLength", f"{_LIST} -> length: int32")
def length_of(items: TensorList) -> Array:
    _check(items)
    return np.int32(items.length)


@op("TensorListElementShape", f"{_LIST} -> {_SHAPE}")
def element_shape_of(items: TensorList, *, xp: Namespace, shape_type: DType) -> Array:
    _check(items)
    dims = items.element_shape.dims
    sizes = -1 if dims is None else [-1 if size is None else size for size in dims]
    return xp.array(sizes, shape_type.numpy)


def _check(items: object, dtype: DType | None = None) -> None:
    if not isinstance(items, TensorList):
        raise InvalidArgumentError(f"expected a list, not a {type(items).__name__}")
    if dtype is not items.element_dtype and dtype is not None:
        raise InvalidArgumentError(f"the list holds {items.element_dtype.name}, not {dtype.name}")


def _decode(shape: Array) -> Shape:
    """-1 is an unknown size, or on its own an unknown rank."""
    sizes = shape.tolist()
    if sizes == -1:
        return Shape()
    if shape.ndim != 1 or min(sizes, default=0) < -1:
        raise InvalidArgumentError(f"{sizes} is not an element shape")
    return Shape(tuple(None if size == -1 else size for size in sizes))


def _natural(number: Array) -> int:
    if number < 0:
        raise InvalidArgumentError(f"a length or an index of a list cannot be {number}")
    return int(number)


def _place(items: TensorList, index: Array) -> int:
    place = int(index)
    if not 0 <= place < items.length:
        raise InvalidArgumentError(f"index {place} is outside a list of {items.length} elements")
    return place


def _rows(tensor: Array) -> list[Array]:
    return [tensor[index, ...] for index in range(len(tensor))]


def _put(items: TensorList, index: int, item: Array) -> TensorList:
    allowed, shape = items.element_shape, shape_of(item)
    if allowed.dims != shape and not allowed.admits(shape):
        raise InvalidArgumentError(f"shape {list(shape)} does not fit a list of shape {allowed}")
    return items.put(index, item)


def _is_complete(shape: Shape) -> bool:
    return shape.dims is not None and None not in shape.dims


def _known_shape(items: TensorList, hint: Array, elements: Iterable[Array] = ()) -> Shape:
    shape = merge_shapes(items.element_shape, _decode(hint))
    if not _is_complete(shape):
        for dims in {shape_of(item) for item in elements if item is not None}:
            shape = merge_shapes(shape, Shape(dims))
    return shape


def _zeros(xp: Namespace, dtype: DType, shape: Shape) -> Array:
    if not _is_complete(shape):
        raise InvalidArgumentError(f"an element is not set, and its shape {shape} is not known")
    if dtype is DType.variant:
        return Variant()
    return zeros(cast(Sequence[int], shape.dims), dtype.numpy, xp)


def _stack(xp: Namespace, items: TensorList, hint: Array, elements: Sequence[Array]) -> Array:
    dtype = items.element_dtype.numpy
    blank = _zeros(xp, items.element_dtype, _known_shape(items, hint, elements))
    rows = [blank if item is None else item for item in elements]
    if dtype.hasobject and rows:
        return np.stack(rows)  # `array` would keep scalars as arrays within the array.
    return (np if dtype.hasobject else xp).array(rows, dtype).reshape(len(rows), *blank.shape)


def _concat(
    xp: Namespace, items: TensorList, shape: Shape, leading_dims: Sequence[int]
) -> tuple[Array, Array]:
    elements = items.elements()
    shapes = {item.shape for item in elements if item is not None}
    if shape.dims == () or () in shapes:
        raise InvalidArgumentError("a list of scalars cannot be concatenated")
    usual_length = shape.dims[0] if shape.dims else None
    row = Shape(shape.dims and shape.dims[1:])
    if not _is_complete(items.element_shape):
        for dims in shapes:
            row = merge_shapes(row, Shape(dims[1:]))
        if usual_length is None and len(shapes) == 1:
            usual_length = shapes.pop()[0]
    blank = _zeros(xp, items.element_dtype, row)[None]
    for index, item in enumerate(elements):
        if item is None:
            length = leading_dims[index] if index < len(leading_dims) else usual_length
            if length is None:
                raise InvalidArgumentError(f"element {index} is not set, and has no known length")
            elements[index] = blank.repeat(length, 0)
    lengths = xp.array([len(item) for item in elements], "int64")
    return np.concatenate([blank[:0], *elements]), lengths
