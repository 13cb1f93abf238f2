"""Take a message in any of the forms that users have one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from google.protobuf.message import DecodeError

from simcluster.errors import UsageError


def as_message(kind: Any, given: Any) -> Any:
    """`given` is None, a dict of fields, serialized bytes, or a message: ours or TensorFlow's."""
    try:
        if given is None or isinstance(given, Mapping):
            return kind(**given or {})
        return kind.FromString(given if isinstance(given, bytes) else given.SerializeToString())
    except (AttributeError, DecodeError, TypeError, ValueError) as error:
        raise UsageError(
            f"expected a {kind.__name__}, its serialized bytes or a dict of its fields: {error}"
        ) from None
