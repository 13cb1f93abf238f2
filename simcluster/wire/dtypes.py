"""Element types and static shapes."""

from __future__ import annotations

import enum
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """Strings are arrays of `bytes` objects. Resources and variants are not arrays."""
        if self in (DType.resource, DType.variant):
            raise UnimplementedError(f"a value of type {self.name} cannot be used as an array")
        if self is DType.bfloat16:
            return np.dtype(_ml_dtypes().bfloat16)
        return np.dtype(object if self is DType.string else self.name)

    @staticmethod
    @functools.lru_cache(maxsize=256)
    def of(dtype: np.dtype[Any]) -> DType:
        name = "string" if dtype.kind == "O" else dtype.name
        if name not in DType.__members__ or not dtype.isnative:
            raise UnimplementedError(f"arrays of type {dtype} are not supported")
        return DType[name]

    @staticmethod
    def from_wire(number: int) -> DType:
        number %= _REFERENCE_OFFSET
        if number in _FROM_WIRE:
            return _FROM_WIRE[number]
        if number and number in tensor_pb2.DataType.values():
            raise UnimplementedError(f"type {tensor_pb2.DataType.Name(number)} is not supported")
        raise InvalidArgumentError(f"{number} is not a tensor type")


_FROM_WIRE = {dtype.value: dtype for dtype in DType}


def limits_of(dtype: np.dtype[Any]) -> Any:
    """Has the `min` and the `max` of an integer or a floating type."""
    if dtype.kind in "iu":
        return np.iinfo(dtype)
    return np.finfo(dtype) if dtype.kind == "f" else _ml_dtypes().finfo(dtype)


def _ml_dtypes() -> Any:
    # Importing it takes longer than starting a cluster does.
    import ml_dtypes

    return ml_dtypes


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
