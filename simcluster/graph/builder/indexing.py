"""Pick parts of a tensor: by slices, or by a tensor of positions."""

from __future__ import annotations

from typing import Any

import numpy as np

from simcluster.errors import UsageError
from simcluster.graph.builder import literals, shapes
from simcluster.graph.builder.core import Tensor, Value
from simcluster.graph.builder.emit import op, type_of
from simcluster.graph.builder.variables import Variable

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def take(x: Value, indices: Value, axis: int = 0, *, name: str | None = None) -> Tensor:
    """The slices at these positions, none negative.

    Rows of a variable are picked on its own device, and their gradient is sparse.
    """
    if (dtype := type_of(indices).name) not in ("int32", "int64"):
        raise UsageError(f"indices must be int32 or int64, not {dtype}")
    if isinstance(x, Variable) and shapes.axis_index(axis, x.ndim) == 0:
        return x.apply("ResourceGather", indices, name=name)
    return op("GatherV2", x, indices, axis, name=name)


def index(x: Tensor, key: Any) -> Tensor:
    """`x[key]`."""
    if isinstance(key, Tensor | np.ndarray | list):
        return take(x, key)
    masks: dict[str, Any] = dict.fromkeys(MASKS, 0)
    begin, end, strides = [], [], []
    for position, item in enumerate(key if isinstance(key, tuple) else (key,)):
        bit = 1 << position
        bounds = slice(0, 0, 1)
        if item is None:
            masks["new_axis_mask"] |= bit
        elif item is Ellipsis and not masks["ellipsis_mask"]:
            masks["ellipsis_mask"] |= bit
        elif isinstance(item, slice):
            masks["begin_mask"] |= bit * (item.start is None)
            masks["end_mask"] |= bit * (item.stop is None)
            bounds = item
        else:
            masks["shrink_axis_mask"] |= bit
            bounds = slice(item, _bound(item, 0) + 1)
        begin.append(_bound(bounds.start, 0))
        end.append(_bound(bounds.stop, 0))
        strides.append(_bound(bounds.step, 1))
    return op("StridedSlice", x, begin, end, strides, **masks) if begin else x.read()


def _bound(value: Any, default: int) -> Value:
    if value is None:
        return default
    if isinstance(value, Tensor) and value.shape == () and literals.kind(value.type) == "i":
        return value
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    raise UsageError(
        f"cannot index with {value!r}: use integers, slices, None and one '...', "
        "or take(x, indices, axis)"
    )
