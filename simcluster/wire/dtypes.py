"""Element types and static shapes."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes  # noqa: F401  # Teaches numpy the name "bfloat16".
import numpy as np

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.wire import tensor_pb2

_REFERENCE_OFFSET = 100


class DType(enum.Enum):
    """An element type. The value is its number on the wire."""

    float32 = 1
    float64 = 2
    int32 = 3
    uint8 = 4
    int16 = 5
    int8 = 6
    string = 7
    complex64 = 8
    int64 = 9
    bool = 10
    bfloat16 = 14
    uint16 = 17
    complex128 = 18
    float16 = 19
    resource = 20
    variant = 21
    uint32 = 22
    uint64 = 23

    @property
    def numpy(self) -> np.dtype[Any]:
        """Strings are arrays of `bytes` objects. Resources and variants are not arrays."""
        if self not in _TO_NUMPY:
            raise UnimplementedError(f"a value of type {self.name} cannot be used as an array")
        return _TO_NUMPY[self]

    @staticmethod
    def of(dtype: np.dtype[Any]) -> DType:
        if dtype not in _FROM_NUMPY:
            raise UnimplementedError(f"arrays of type {dtype} are not supported")
        return _FROM_NUMPY[dtype]

    @staticmethod
    def from_wire(number: int) -> DType:
        number %= _REFERENCE_OFFSET
        if number in _FROM_WIRE:
            return _FROM_WIRE[number]
        if number and number in tensor_pb2.DataType.values():
            raise UnimplementedError(f"type {tensor_pb2.DataType.Name(number)} is not supported")
        raise InvalidArgumentError(f"{number} is not a tensor type")


_TO_NUMPY: dict[DType, np.dtype[Any]] = {
    dtype: np.dtype(object if dtype is DType.string else dtype.name)
    for dtype in DType
    if dtype not in (DType.resource, DType.variant)
}
_FROM_NUMPY = {numpy: dtype for dtype, numpy in _TO_NUMPY.items()}
_FROM_WIRE = {dtype.value: dtype for dtype in DType}


@dataclass(frozen=True)
class Shape:
    """What is known of a shape before a step. None is an unknown rank or an unknown size."""

    dims: tuple[int | None, ...] | None = None

    def admits(self, actual: Sequence[int]) -> bool:
        return self.dims is None or (
            len(self.dims) == len(actual)
            and all(size in (None, found) for size, found in zip(self.dims, actual, strict=True))
        )

    def __str__(self) -> str:
        return "<unknown>" if self.dims is None else str(list(self.dims)).replace("None", "?")
