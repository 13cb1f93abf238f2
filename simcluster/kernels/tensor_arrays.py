"""Control flow v1's TensorArray. The `flow` tensors only put its ops in order."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels.arguments import known_dims, scalar, vector
from simcluster.kernels.filling import zeros
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.variants import merge_shapes, shape_of
from simcluster.wire.dtypes import DType, Shape

_GRADIENT = "-> grad_handle: resource, flow_out: float32"
_FLOW = "flow: float32 -> flow_out: float32"


@dataclass(slots=True)
class _Cell:
    shape: tuple[int, ...]
    value: Array = None
    """None stands for zeros."""
    was_read: bool = False


@dataclass(eq=False)
class TensorArray:
    """The value of a TensorArray's handle. It lasts as long as the step that made it."""

    element_dtype: DType
    length: int
    element_shape: Shape
    grows: bool
    clears: bool
    identical_shapes: bool
    is_gradient: bool = False
    cells: dict[int, _Cell] = field(default_factory=dict)
    gradients: dict[str, TensorArray] = field(default_factory=dict)
    split_length: int | None = None
    """How many pieces a Split wrote: its gradient joins no more, though the array grew since."""
    has_sums: bool = False
    closed: bool = False

    def destroy(self) -> None:
        self.cells, self.closed = {}, True

    def check(self, dtype: DType | None = None) -> None:
        if self.closed:
            raise InvalidArgumentError("TensorArray has already been closed.")
        if dtype not in (None, self.element_dtype):
            raise InvalidArgumentError(
                f"the TensorArray holds {self.element_dtype.name}, not {dtype.name}"
            )

    def write(self, index: int, value: Array) -> None:
        if index < 0 or (index >= self.length and not self.grows):
            raise _refusal("write to", index, f"its size is fixed at {self.length}")
        self.length = max(self.length, index + 1)
        shape, cell = shape_of(value), self.cells.get(index)
        expected = Shape(cell.shape) if cell else self.element_shape
        if cell and cell.was_read:
            raise _refusal("write to", index, "it has already been read")
        if cell and not self.is_gradient:
            raise _refusal("write to", index, "it has already been written to")
        if expected.dims != shape and not expected.admits(shape):
            raise _refusal("write to", index, f"the shape {list(shape)} is not {expected}")
        if self.identical_shapes:
            self.element_shape = Shape(shape)
        if cell and cell.value is not None:
            value, self.has_sums = cell.value + value, True
        self.cells[index] = _Cell(shape, value)

    def read(self, xp: Namespace, index: int) -> Array:
        if index < 0 or (index >= self.length and not self.is_gradient):
            raise _refusal("read", index, f"its size is {self.length}")
        if index not in self.cells:
            subject = f"TensorArray index {index} is not written, and the element shape"
            self.cells[index] = _Cell(known_dims(self.element_shape, subject))
            self.length = max(self.length, index + 1)
        cell = self.cells[index]
        if cell.was_read and self.clears:
            raise _refusal("read", index, "an earlier read cleared it (see clear_after_read)")
        value = (
            zeros(cell.shape, self.element_dtype.numpy, xp) if cell.value is None else cell.value
        )
        cell.value, cell.was_read = None if self.clears else value, True
        return value

    def gradient(self, source: str, outer: tuple[int, ...]) -> TensorArray:
        """The array that sums the gradients of the elements. It starts as zeros of their shapes."""
        self.check()
        self.grows = False
        if self.has_sums:
            raise InvalidArgumentError("a TensorArray that has added up writes has no gradient")
        if source not in self.gradients:
            dims = self.element_shape.dims
            self.gradients[source] = replace(
                self,
                element_shape=Shape(None if dims is None else outer + dims),
                clears=True,
                is_gradient=True,
                cells={index: _Cell(outer + cell.shape) for index, cell in self.cells.items()},
                gradients={},
            )
        return self.gradients[source]


def _refusal(verb: str, index: int, reason: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"Could not {verb} TensorArray index {index}: {reason}")


def _no_rows(xp: Namespace, row_shape: Shape, dtype: DType) -> Array:
    try:
        dims = known_dims(row_shape, "the TensorArray has size zero, and the element shape")
    except InvalidArgumentError as error:
        raise UnimplementedError(error.message) from None
    return zeros((0, *dims), dtype.numpy, xp)


@op("TensorArrayV3", "size: int32 -> handle: resource, flow: float32", stateful=True)
def new_tensor_array(
    size: Array,
    *,
    xp: Namespace,
    dtype: DType,
    element_shape: Shape = Shape(),
    dynamic_size: bool = False,
    clear_after_read: bool = True,
    identical_element_shapes: bool = False,
) -> tuple[TensorArray, Array]:
    length = scalar(size, "size")
    if length < 0:
        raise InvalidArgumentError(f"a TensorArray cannot have size {length}")
    array = TensorArray(
        dtype, length, element_shape, dynamic_size, clear_after_read, identical_element_shapes
    )
    return array, xp.float32(0)


@op("TensorArrayGradV3", f"handle: resource, flow: float32 {_GRADIENT}", stateful=True)
def gradient(array: TensorArray, flow: Array, *, source: str) -> tuple[TensorArray, Array]:
    return array.gradient(source, ()), flow


@op(
    "TensorArrayGradWithShape",
    f"handle: resource, flow: float32, shape: int32 {_GRADIENT}",
    stateful=True,
)
def gradient_with_shape(
    array: TensorArray, flow: Array, outer: Array, *, source: str
) -> tuple[TensorArray, Array]:
    return array.gradient(source, tuple(vector(outer, "shape_to_prepend"))), flow


@op("TensorArrayWriteV3", f"handle: resource, index: int32, value: T, {_FLOW}", stateful=True)
def write(array: TensorArray, index: Array, value: Array, flow: Array, *, T: DType) -> Array:
    array.check(T)
    array.write(scalar(index, "index"), value)
    return flow


@op(
    "TensorArrayReadV3",
    "handle: resource, index: int32, flow: float32 -> value: dtype",
    stateful=True,
)
def read(array: TensorArray, index: Array, flow: Array, *, xp: Namespace, dtype: DType) -> Array:
    array.check(dtype)
    return array.read(xp, scalar(index, "index"))


@op("TensorArrayScatterV3", f"handle: resource, indices: int32, value: T, {_FLOW}", stateful=True)
def scatter(array: TensorArray, indices: Array, value: Array, flow: Array, *, T: DType) -> Array:
    array.check(T)
    places = vector(indices, "indices")
    if value.shape[:1] != indices.shape:
        raise InvalidArgumentError(f"{len(places)} indices do not fit shape {list(value.shape)}")
    for row, index in enumerate(places):
        array.write(index, value[row, ...])
    return flow


@op(
    "TensorArrayGatherV3",
    "handle: resource, indices: int32, flow: float32 -> value: dtype",
    stateful=True,
)
def gather(
    array: TensorArray,
    indices: Array,
    flow: Array,
    *,
    xp: Namespace,
    dtype: DType,
    element_shape: Shape = Shape(),
) -> Array:
    array.check(dtype)
    array.element_shape = merge_shapes(array.element_shape, element_shape)
    rows = [array.read(xp, index) for index in vector(indices, "indices")]
    # numpy hands the call on to the library that the rows belong to.
    return np.stack(rows) if rows else _no_rows(xp, element_shape, dtype)


@op("TensorArraySplitV3", f"handle: resource, value: T, lengths: int64, {_FLOW}", stateful=True)
def split(array: TensorArray, value: Array, lengths: Array, flow: Array, *, T: DType) -> Array:
    array.check(T)
    sizes = vector(lengths, "lengths")
    if value.shape[:1] != (sum(sizes),) or min(sizes, default=0) < 0:
        raise InvalidArgumentError(f"lengths {sizes} do not divide the shape {list(value.shape)}")
    if len(sizes) < array.length or (len(sizes) > array.length and not array.grows):
        raise InvalidArgumentError(f"{len(sizes)} pieces do not fit a size of {array.length}")
    if not array.is_gradient:
        array.split_length = len(sizes)
    for index, end in enumerate(itertools.accumulate(sizes)):
        array.write(index, value[end - sizes[index] : end])
    return flow


@op(
    "TensorArrayConcatV3",
    "handle: resource, flow: float32 -> value: dtype, lengths: int64",
    stateful=True,
)
def concat(
    array: TensorArray,
    flow: Array,
    *,
    xp: Namespace,
    dtype: DType,
    element_shape_except0: Shape = Shape(),
) -> tuple[Array, Array]:
    array.check(dtype)
    count = array.split_length if array.is_gradient else None
    pieces = [array.read(xp, index) for index in range(array.length if count is None else count)]
    joined = np.concatenate(pieces) if pieces else _no_rows(xp, element_shape_except0, dtype)
    merge_shapes(element_shape_except0, Shape(joined.shape[1:]))
    return joined, xp.array([len(piece) for piece in pieces], np.int64)


@op("TensorArraySizeV3", "handle: resource, flow: float32 -> size: int32", stateful=True)
def array_size(array: TensorArray, flow: Array, *, xp: Namespace) -> Array:
    array.check()
    return xp.int32(array.length)


op("TensorArrayCloseV3", "handle: resource ->", stateful=True)(TensorArray.destroy)
