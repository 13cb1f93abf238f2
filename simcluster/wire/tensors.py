"""Convert between numpy values and TensorProto."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError, ResourceExhaustedError
from simcluster.wire.dtypes import DType
from simcluster.wire.tensor_pb2 import TensorProto

MAX_MESSAGE_BYTES = 2**31 - 1
"""No protobuf message can be larger."""

_LIST_FIELDS = {
    DType.float32: "float_val",
    DType.float64: "double_val",
    DType.int64: "int64_val",
    DType.bool: "bool_val",
    DType.string: "string_val",
    DType.complex64: "scomplex_val",
    DType.complex128: "dcomplex_val",
    DType.float16: "half_val",
    DType.bfloat16: "half_val",
    DType.uint32: "uint32_val",
    DType.uint64: "uint64_val",
}


def as_tensor(value: Any, dtype: DType | None = None) -> np.ndarray[Any, Any]:
    """Turn a user's value into an array. Text becomes UTF-8 `bytes` objects."""
    if dtype is None:
        dtype = DType.string if np.asarray(value).dtype.kind in "SUO" else None
    if dtype is not DType.string:
        return np.asarray(value, dtype and dtype.numpy)
    strings = np.array(value, dtype=object)
    for index, item in np.ndenumerate(strings):
        if not isinstance(item, str | bytes):
            raise TypeError(f"expected a string, got {item!r}")
        strings[index] = item.encode() if isinstance(item, str) else bytes(item)
    return strings


def encode_tensor(value: Any, proto: TensorProto, name: str = "") -> None:
    """Fill `proto` from an array or a numpy scalar. `name` is for error messages."""
    dtype = DType.of(value.dtype)
    size = sum(map(len, value.flat)) if dtype is DType.string else value.nbytes
    if size > MAX_MESSAGE_BYTES:
        raise ResourceExhaustedError(
            f"tensor {name} has {size} bytes; the limit of a message is {MAX_MESSAGE_BYTES}"
        )
    proto.dtype = dtype.value
    for extent in value.shape:
        proto.tensor_shape.dim.add(size=extent)
    if dtype is DType.string:
        proto.string_val.extend(value.flat)
    else:
        proto.tensor_content = value.tobytes()


def decode_tensor(proto: TensorProto) -> np.ndarray[Any, Any]:
    """The result may be read-only."""
    dtype = DType.from_wire(proto.dtype)
    shape = tuple([dim.size for dim in proto.tensor_shape.dim])
    if proto.tensor_shape.unknown_rank or (shape and min(shape) < 0):
        raise InvalidArgumentError(f"a tensor cannot have the shape {list(shape)}")
    count = math.prod(shape)
    content = proto.tensor_content
    try:
        if not content:
            flat = _from_list(proto, dtype, count)
        elif dtype is DType.string:
            flat = _unpack_strings(content, count)
        else:
            flat = np.frombuffer(content, dtype.numpy)
        return flat.reshape(shape)
    except (ValueError, OverflowError) as error:
        raise InvalidArgumentError(
            f"the data does not fit a {dtype.name} tensor of shape {list(shape)}: {error}"
        ) from None
    except MemoryError:
        raise ResourceExhaustedError(f"no memory for a tensor of shape {list(shape)}") from None


def _from_list(proto: TensorProto, dtype: DType, count: int) -> np.ndarray[Any, Any]:
    listed = list(getattr(proto, _LIST_FIELDS.get(dtype, "int_val")))
    if dtype in (DType.float16, DType.bfloat16):
        values = np.array(listed, np.int32).astype(np.uint16).view(dtype.numpy)
    elif dtype.numpy.kind == "c":
        values = np.array(listed, np.finfo(dtype.numpy).dtype).view(dtype.numpy)
    else:
        values = np.array(listed, dtype.numpy)
    if len(values) >= count:
        return values[:count]
    # A short list repeats its last value, and an empty one means zeros.
    flat = np.empty(count, dtype.numpy)
    flat[: len(values)] = values
    flat[len(values) :] = values[-1] if listed else b"" if dtype is DType.string else 0
    return flat


def _unpack_strings(content: bytes, count: int) -> np.ndarray[Any, Any]:
    lengths, offset = read_varints(content, count)
    if offset + sum(lengths) != len(content):
        raise ValueError("the string lengths do not add up")
    return split_strings(content, offset, lengths)


def split_strings(content: bytes, offset: int, lengths: list[int]) -> np.ndarray[Any, Any]:
    strings = np.empty(len(lengths), object)
    for index, length in enumerate(lengths):
        strings[index] = content[offset : offset + length]
        offset += length
    return strings


def read_varints(data: bytes, count: int, offset: int = 0) -> tuple[list[int], int]:
    """Read `count` numbers, and say where they end. Raises ValueError on bad data."""
    numbers: list[int] = []
    number = shift = 0
    while len(numbers) < count:
        if offset >= len(data) or shift > 63:
            raise ValueError("a varint is cut short or too long")
        byte = data[offset]
        offset += 1
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            numbers.append(number)
            number = shift = 0
    return numbers, offset


def write_varints(numbers: Iterable[int]) -> bytes:
    data = bytearray()
    for number in numbers:
        while number >= 0x80:
            data.append(number & 0x7F | 0x80)
            number >>= 7
        data.append(number)
    return bytes(data)
