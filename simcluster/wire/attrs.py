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

    __slots__ = ("encoded",)

    def __init__(self, encoded: Mapping[str, AttrValue]) -> None:
        self.encoded = encoded

    def __getitem__(self, name: str) -> Any:
        # Indexing a protobuf map would insert the key.
        if name not in self.encoded:
            raise KeyError(name)
        return _decode(name, self.encoded[name])

    def __contains__(self, name: object) -> bool:
        return name in self.encoded

    def __iter__(self) -> Iterator[str]:
        return iter(self.encoded)

    def __len__(self) -> int:
        return len(self.encoded)


def encode_attrs(attrs: Mapping[str, Any], encoded: Mapping[str, AttrValue]) -> None:
    if isinstance(attrs, WireAttrs):
        for name in attrs:
            encoded[name].CopyFrom(attrs.encoded[name])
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
    def scalar(kind: str, item: Any) -> None:
        if in_list:
            getattr(into, kind).append(item)
        else:
            setattr(into, kind, item)

    def message(kind: str) -> Any:
        return getattr(into, kind).add() if in_list else getattr(into, kind)

    match value:
        case DType():
            scalar("type", value.value)
        case np.ndarray() | np.generic():
            encode_tensor(value, message("tensor"))
        case bool():
            scalar("b", value)
        case int():
            scalar("i", value)
        case float():
            scalar("f", value)
        case str():
            scalar("s", value.encode(errors="surrogateescape"))
        case Shape():
            encode_shape(value, message("shape"))
        case FunctionRef():
            function = message("func")
            function.name = value.name
            encode_attrs(value.attrs, function.attr)
        case _:
            raise TypeError(f"{value!r} cannot be an attribute")


def attrs_key(attrs: Mapping[str, Any]) -> tuple[tuple[str, bytes], ...]:
    """Equal for attributes that mean the same. Names that start with "_" are only hints."""
    if isinstance(attrs, WireAttrs):
        encoded = attrs.encoded
    else:
        encoded = NameAttrList().attr
        encode_attrs(attrs, encoded)
    names = sorted(name for name in encoded if not name.startswith("_"))
    return tuple([(name, encoded[name].SerializeToString()) for name in names])
