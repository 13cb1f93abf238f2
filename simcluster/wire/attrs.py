"""Convert between a node's attributes and Python values.

An attribute is a bool, int, float, str, DType, Shape, array or FunctionRef, or a list of one kind.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.wire.dtypes import DType, Shape
from simcluster.wire.graph_pb2 import AttrValue, NameAttrList
from simcluster.wire.tensor_pb2 import TensorShapeProto
from simcluster.wire.tensors import decode_tensor, encode_tensor


@dataclass(frozen=True)
class FunctionRef:
    name: str
    attrs: Mapping[str, Any] = field(default_factory=dict)


class WireAttrs(Mapping[str, Any]):
    """Attributes that are decoded when read: most never are, and some hold large tensors."""

    __slots__ = ("_decoded", "encoded")

    def __init__(self, encoded: Mapping[str, AttrValue]) -> None:
        self.encoded = encoded
        self._decoded: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if (value := self.get(name)) is None:
            raise KeyError(name)
        return value

    def get(self, name: str, default: Any = None) -> Any:
        if name in self._decoded:
            return self._decoded[name]
        # Indexing a protobuf map would insert the key.
        if name not in self.encoded:
            return default
        value = _decode(name, self.encoded[name])
        if not isinstance(value, np.ndarray):
            self._decoded[name] = value
        return value

    def __contains__(self, name: object) -> bool:
        return name in self.encoded

    def __iter__(self) -> Iterator[str]:
        return iter(self.encoded)

    def __len__(self) -> int:
        return len(self.encoded)


def encode_attrs(attrs: Mapping[str, Any], encoded: Mapping[str, AttrValue]) -> None:
    if isinstance(attrs, WireAttrs):
        encoded.MergeFrom(attrs.encoded)  # type: ignore[attr-defined]
        return
    for name, value in attrs.items():
        if isinstance(value, list | tuple):
            encoded[name].list.SetInParent()
            for item in value:
                _encode(item, encoded[name].list, in_list=True)
        else:
            _encode(value, encoded[name], in_list=False)


def encode_shape(shape: Shape, proto: TensorShapeProto) -> None:
    proto.unknown_rank = shape.dims is None
    for size in shape.dims or ():
        proto.dim.add(size=-1 if size is None else size)


def _decode(name: str, attr: AttrValue) -> Any:
    kind = attr.WhichOneof("value")
    if kind is None:
        raise InvalidArgumentError(f"attribute {name!r} has no value")
    if kind == "list":
        return [
            _decode_item(descriptor.name, item)
            for descriptor, items in attr.list.ListFields()
            for item in items
        ]
    return _decode_item(kind, getattr(attr, kind))


def _decode_item(kind: str, item: Any) -> Any:
    match kind:
        case "type":
            return DType.from_wire(item)
        case "s":
            return item.decode(errors="surrogateescape")
        case "tensor":
            return decode_tensor(item)
        case "shape" if item.unknown_rank:
            return Shape()
        case "shape":
            return Shape(tuple(dim.size if dim.size >= 0 else None for dim in item.dim))
        case "func":
            return FunctionRef(item.name, WireAttrs(item.attr))
        case "placeholder":
            raise UnimplementedError(f"the function attribute ${item} is not supported")
    return item


def _encode(value: Any, into: Any, *, in_list: bool) -> None:
    match value:
        case DType():
            kind, value = "type", value.value
        case np.ndarray() | np.generic():
            return encode_tensor(value, into.tensor.add() if in_list else into.tensor)
        case bool():
            kind = "b"
        case int():
            kind = "i"
        case float():
            kind = "f"
        case str():
            kind, value = "s", value.encode(errors="surrogateescape")
        case Shape():
            return encode_shape(value, into.shape.add() if in_list else into.shape)
        case FunctionRef():
            function = into.func.add() if in_list else into.func
            function.name = value.name
            return encode_attrs(value.attrs, function.attr)
        case _:
            raise TypeError(f"{value!r} cannot be an attribute")
    if in_list:
        getattr(into, kind).append(value)
    else:
        setattr(into, kind, value)
    return None


def attrs_key(attrs: Mapping[str, Any]) -> tuple[tuple[str, bytes], ...]:
    """Equal for attributes that mean the same. Names that start with "_" are only hints."""
    if isinstance(attrs, WireAttrs):
        encoded = attrs.encoded
    else:
        encoded = NameAttrList().attr
        encode_attrs(attrs, encoded)
    names = sorted(name for name in encoded if not name.startswith("_"))
    return tuple([(name, encoded[name].SerializeToString()) for name in names])
