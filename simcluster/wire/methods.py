"""The methods that tasks serve, and where their messages hold tensors.

Inside simcluster a message travels with its tensors beside it, as arrays, and its TensorProto
fields empty. They are filled only for gRPC.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError, EncodeError

from simcluster.errors import InvalidArgumentError, ResourceExhaustedError
from simcluster.wire import collective_pb2, inspect_pb2, master_pb2, worker_pb2
from simcluster.wire.keys import Key
from simcluster.wire.tensors import MAX_MESSAGE_BYTES, decode_tensor, encode_tensor

Tensors = Sequence[Any]
Message = tuple[Any, Tensors]
"""A protobuf message and its tensors."""


@dataclass(frozen=True)
class Method:
    name: str
    path: str
    request: Any
    response: Any


METHODS: dict[str, Method] = {
    method.name: Method(
        method.name,
        f"/{package}.{service.name}/{method.name}",
        getattr(module, method.input_type.name),
        getattr(module, method.output_type.name),
    )
    for package, module in (
        ("tensorflow", master_pb2),
        ("tensorflow", worker_pb2),
        ("simcluster", collective_pb2),
        ("simcluster", inspect_pb2),
    )
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}

_NAMED: dict[type, str] = {
    master_pb2.RunStepRequest: "feed",
    master_pb2.RunStepResponse: "tensor",
    worker_pb2.RunGraphRequest: "send",
    worker_pb2.RunGraphResponse: "recv",
}
_POSITIONAL: dict[type, str] = {
    master_pb2.RunCallableRequest: "feed",
    master_pb2.RunCallableResponse: "fetch",
    collective_pb2.CollectiveRequest: "tensor",
    collective_pb2.CollectiveResponse: "tensor",
}


def tensor_names(message: Any) -> list[str]:
    field = _NAMED.get(type(message))
    return [entry.name for entry in getattr(message, field)] if field else []


def serialize(message: Any, tensors: Tensors, key: str = "") -> bytes:
    """The bytes of the message with its tensors in it. `key` is that of a received tensor."""
    kind = type(message)
    if kind in _NAMED:
        for entry, tensor in zip(getattr(message, _NAMED[kind]), tensors, strict=True):
            encode_tensor(tensor, entry.tensor, entry.name)
    elif kind in _POSITIONAL:
        for index, tensor in enumerate(tensors):
            encode_tensor(tensor, getattr(message, _POSITIONAL[kind]).add(), f"#{index}")
    elif tensors:
        encode_tensor(tensors[0], message.tensor, key and Key.parse(key).tensor)
    try:
        data: bytes = message.SerializeToString()
        if len(data) <= MAX_MESSAGE_BYTES:
            return data
    except EncodeError:
        pass
    raise ResourceExhaustedError(
        f"a {kind.__name__} with {sum(tensor.nbytes for tensor in tensors)} bytes of tensors "
        f"{tensor_names(message)} is over the limit of a message, {MAX_MESSAGE_BYTES} bytes"
    )


def parse(kind: Any, data: bytes) -> Any:
    try:
        return kind.FromString(data)
    except DecodeError as error:
        raise InvalidArgumentError(f"malformed {kind.__name__}: {error}") from None


def deserialize(kind: Any, data: bytes) -> Message:
    message = parse(kind, data)
    if kind in _NAMED:
        protos = [entry.tensor for entry in getattr(message, _NAMED[kind])]
    elif kind in _POSITIONAL:
        protos = getattr(message, _POSITIONAL[kind])
    else:
        has_tensor = kind is worker_pb2.RecvTensorResponse and not message.is_dead
        protos = [message.tensor] if has_tensor else []
    return message, [decode_tensor(proto) for proto in protos]
