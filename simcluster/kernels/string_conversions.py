"""Ops that turn numbers into strings and strings into numbers or other bytes."""

from __future__ import annotations

import base64
import math
import re

import numpy as np
from google.protobuf.message import DecodeError

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.registry import Array, op
from simcluster.kernels.strings import each
from simcluster.wire.dtypes import DType
from simcluster.wire.tensor_pb2 import TensorProto
from simcluster.wire.tensors import decode_tensor, encode_tensor

_REAL = rb"(?i)[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity|nan(?:\(\w*\))?)"
_HEXADECIMAL_REAL = rb"(?i)[+-]?0x(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+)(?:p[+-]?\d+)?"
_WEB_SAFE_BASE64 = rb"(?:[\w-]{4})*(?:[\w-]{2}(?:==)?|[\w-]{3}=?)?"


@op("AsString", "input: T -> output: string")
def as_string(
    x: Array,
    *,
    T: DType,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Array:
    if T in (DType.variant, DType.resource):
        raise UnimplementedError(f"AsString of type {T.name} is not supported")
    kind = x.dtype.kind
    if kind in "iub" and (precision >= 0 or scientific or shortest):
        raise InvalidArgumentError(f"precision, scientific and shortest do not apply to {T.name}")
    if (scientific and shortest) or fill not in ("", " ", "+", "-", "0", "#"):
        raise InvalidArgumentError("choose scientific or shortest, and a fill of ' +-0#' or none")
    if kind == "O" and width <= 0:
        return x
    if kind == "b":
        return each(lambda flag: b"true" if flag else b"false", x)
    size = (str(width) if width > 0 else "") + (f".{precision}" if precision >= 0 else "")
    code = {"O": "b", "i": "d", "u": "d"}.get(kind, "g" if shortest else "e" if scientific else "f")
    flag = "" if kind == "u" and fill in "+ " else fill
    template = f"%{flag}{size}{code}".encode()
    # C pads infinities and NaN with spaces, where Python would use the zeros.
    unpadded = f"%{flag.strip('0')}{size}{code}".encode()

    def real(value: float) -> bytes:
        return (template if math.isfinite(value) else unpadded) % value

    if kind == "c":
        return each(lambda value: b"(%b,%b)" % (real(value.real), real(value.imag)), x)
    return each(template.__mod__ if kind in "iuO" else real, x)


@op("StringToNumber", "string_tensor: string -> output: out_type=float32")
def string_to_number(x: Array, *, out_type: DType) -> Array:
    dtype = out_type.numpy

    def parse(string: bytes) -> float:
        text = string.strip()
        if dtype.kind != "f":
            if re.fullmatch(rb"\+?\d+" if dtype.kind == "u" else rb"[+-]?\d+", text):
                return int(text)
        elif re.fullmatch(_REAL, text):
            return float(text.partition(b"(")[0])
        elif re.fullmatch(_HEXADECIMAL_REAL, text):
            return float.fromhex(text.decode())
        raise InvalidArgumentError(f"StringToNumberOp could not correctly convert {string!r}")

    return each(parse, x, dtype=dtype)


@op("DecodeRaw", "bytes: string -> output: out_type")
def decode_raw(x: Array, *, out_type: DType, little_endian: bool = True) -> Array:
    strings, dtype = x.reshape(-1).tolist(), out_type.numpy
    length = len(strings[0]) if strings else 0
    if length % dtype.itemsize or any(len(string) != length for string in strings):
        raise InvalidArgumentError(f"the strings must have one length, in units of {out_type.name}")
    values = np.frombuffer(b"".join(strings), dtype).reshape(*x.shape, length // dtype.itemsize)
    return values if little_endian else values.byteswap()


@op("DecodePaddedRaw", "input_bytes: string, fixed_length: int32 -> output: out_type")
def decode_padded_raw(
    x: Array, fixed_length: Array, *, out_type: DType, little_endian: bool = True
) -> Array:
    length, size = scalar(fixed_length, "fixed_length"), out_type.numpy.itemsize
    if length < 1 or length % size:
        raise InvalidArgumentError(f"fixed_length {length} is not a positive multiple of {size}")
    padded = each(lambda string: string[:length].ljust(length, b"\0"), x)
    values = decode_raw(padded, out_type=out_type, little_endian=little_endian)
    return values.reshape(*x.shape, length // size)


@op("EncodeBase64", "input: string -> output: string")
def encode_base64(x: Array, *, pad: bool = False) -> Array:
    return each(lambda string: base64.urlsafe_b64encode(string).rstrip(b"" if pad else b"="), x)


@op("DecodeBase64", "input: string -> output: string")
def decode_base64(x: Array) -> Array:
    def decode(string: bytes) -> bytes:
        if not re.fullmatch(_WEB_SAFE_BASE64, string):
            raise InvalidArgumentError(f"{string[:40]!r} is not web-safe base64")
        return base64.urlsafe_b64decode(string + b"=" * (-len(string) % 4))

    return each(decode, x)


@op("SerializeTensor", "tensor: T -> serialized: string")
def serialize_tensor(x: Array) -> Array:
    proto = TensorProto()
    encode_tensor(x, proto)
    return np.array(proto.SerializeToString(), object)


@op("ParseTensor", "serialized: string -> output: out_type")
def parse_tensor(serialized: Array, *, out_type: DType) -> Array:
    try:
        proto = TensorProto.FromString(scalar(serialized, "serialized"))
    except DecodeError:
        raise InvalidArgumentError("the string is not a serialized tensor") from None
    if proto.dtype != out_type.value:
        raise InvalidArgumentError(f"the serialized tensor is not of type {out_type.name}")
    return decode_tensor(proto)
