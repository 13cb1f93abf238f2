"""Optionals, which carry the intermediate values of a conditional to its gradient."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, op
from simcluster.kernels.variants import OptionalValue, Variant, shape_of
from simcluster.wire.dtypes import DType, Shape


@op("OptionalNone", "-> optional: variant")
def optional_none() -> OptionalValue:
    return OptionalValue(None)


@op("OptionalFromValue", "components: *Toutput_types -> optional: variant")
def optional_from_value(*components: Array, Toutput_types: Sequence[DType]) -> OptionalValue:
    return OptionalValue(components, Toutput_types)


@op("OptionalHasValue", "optional: variant -> has_value: bool")
def optional_has_value(optional: Variant) -> Array:
    return np.bool_(_checked(optional).components is not None)


@op("OptionalGetValue", "optional: variant -> components: *output_types")
def optional_get_value(
    optional: Variant, *, output_types: Sequence[DType], output_shapes: Sequence[Shape]
) -> tuple[Array, ...]:
    optional = _checked(optional)
    if optional.components is None:
        raise InvalidArgumentError("The given optional does not have a value.")
    if optional.dtypes != tuple(output_types):
        raise InvalidArgumentError(
            f"the optional holds {[dtype.name for dtype in optional.dtypes]}, "
            f"not {[dtype.name for dtype in output_types]}"
        )
    for value, shape in zip(optional.components, output_shapes, strict=True):
        if not shape.admits(shape_of(value)):
            raise InvalidArgumentError(f"the optional holds {list(shape_of(value))}, not {shape}")
    return optional.components


def _checked(value: Variant) -> OptionalValue:
    if not isinstance(value, OptionalValue):
        raise InvalidArgumentError(f"expected an optional, not a {type(value).__name__}")
    return value
