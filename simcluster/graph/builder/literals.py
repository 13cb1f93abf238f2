"""Turn the user's values into arrays, and their names for types into types."""

from __future__ import annotations

from typing import Any

import numpy as np

from simcluster.errors import StatusError, UsageError
from simcluster.graph.builder.core import Value
from simcluster.wire.dtypes import DType
from simcluster.wire.tensors import as_tensor

_KINDS = "bifc"
"""Bool, integer, float, complex. A number of one kind can be written in the later ones."""


def as_dtype(dtype: Any) -> DType:
    if isinstance(dtype, DType):
        return dtype
    if isinstance(dtype, str) and dtype in DType.__members__:
        return DType[dtype]
    try:
        found = np.dtype(dtype)
        return DType.string if found.kind in "SU" else DType.of(found)
    except (TypeError, StatusError):
        raise UsageError(f"{dtype!r} is not a tensor type, such as 'float32'") from None


def kind(dtype: DType) -> str:
    """One letter of `_KINDS`, or "O" for what is not a number."""
    if dtype in (DType.string, DType.resource, DType.variant):
        return "O"
    return "f" if dtype is DType.bfloat16 else dtype.numpy.kind.replace("u", "i")


def as_array(value: Value, dtype: DType | None = None) -> np.ndarray[Any, Any]:
    """A private copy. Python's numbers default to 32 bits; numpy's keep their type."""
    try:
        array = as_tensor(value, dtype).copy()
    except (TypeError, ValueError, OverflowError) as error:
        wanted = f"{dtype.name} tensor" if dtype else "tensor"
        raise UsageError(f"cannot make a {wanted} of {value!r}: {error}") from None
    if dtype or isinstance(value, np.ndarray | np.generic):
        return array
    if array.dtype == np.float64:
        return array.astype(np.float32)
    if array.dtype == np.int64 and (array.astype(np.int32) == array).all():
        return array.astype(np.int32)
    return array


def widest(values: list[Value]) -> DType:
    """The type in which all of these numbers can be written."""
    dtypes = [as_dtype(as_array(value).dtype) for value in values]
    return max(dtypes, key=lambda dtype: (_KINDS.find(kind(dtype)), dtype.numpy.itemsize))


def adapted(value: Value, dtype: DType) -> np.ndarray[Any, Any]:
    """Write numbers in another operand's type, but never round a float to an integer."""
    own = as_array(value)
    if own.size and _KINDS.find(kind(as_dtype(own.dtype))) > _KINDS.find(kind(dtype)):
        raise UsageError(f"cannot use {value!r} as {dtype.name}; convert with astype()")
    return as_array(value.item() if isinstance(value, np.generic) else value, dtype)
