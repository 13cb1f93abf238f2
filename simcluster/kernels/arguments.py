"""Read the inputs that steer a kernel, such as sizes and axes, as checked Python values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array
from simcluster.wire.dtypes import Shape


def scalar(tensor: Array, name: str) -> Any:
    if tensor.ndim:
        raise InvalidArgumentError(f"{name} must be a scalar, but has shape {list(tensor.shape)}")
    return tensor.item()


def vector(tensor: Array, name: str, length: int | None = None) -> list[Any]:
    if tensor.ndim != 1 or (length is not None and length != tensor.size):
        wanted = "a vector" if length is None else f"a vector of length {length}"
        raise InvalidArgumentError(f"{name} must be {wanted}, but has shape {list(tensor.shape)}")
    return tensor.tolist()


def scalar_or_vector(tensor: Array, name: str) -> list[Any]:
    return vector(tensor, name) if tensor.ndim else [tensor.item()]


def axis_index(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidArgumentError(f"axis {axis} is not in the range [{-rank}, {rank})")
    return axis % rank


def known_dims(shape: Shape, name: str) -> tuple[int, ...]:
    dims = tuple(size for size in shape.dims or () if size is not None)
    if dims != shape.dims:
        raise InvalidArgumentError(f"{name} {shape} is not fully known")
    return dims


def check_shape(tensor: Array, name: str, shape: Sequence[int]) -> None:
    """For inputs that numpy would broadcast and TensorFlow does not."""
    if tensor.shape != tuple(shape):
        raise InvalidArgumentError(
            f"{name} must have shape {list(shape)}, but has shape {list(tensor.shape)}"
        )
