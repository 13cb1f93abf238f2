"""Make tensors, and rearrange them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from simcluster.errors import UsageError
from simcluster.graph.builder import literals, shapes
from simcluster.graph.builder.core import Axes, Tensor, Value
from simcluster.graph.builder.emit import convert, op

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

StatedShape = Sequence[int | None] | None

_SEED_STREAM = 0x5C
"""TensorFlow takes two seeds, and reads a pair of zeros as no seed at all."""


def placeholder(dtype: DTypeLike, shape: StatedShape = None, *, name: str | None = None) -> Tensor:
    """A tensor that each step is fed. None is any size, or in place of the shape any rank."""
    return op("Placeholder", dtype=dtype, shape=shape, name=name)


def zeros(shape: Value, dtype: DTypeLike = "float32", *, name: str | None = None) -> Tensor:
    return op("Fill", _vector(shape), False, T=dtype, name=name)


def ones(shape: Value, dtype: DTypeLike = "float32", *, name: str | None = None) -> Tensor:
    return op("Fill", _vector(shape), True, T=dtype, name=name)


def arange(
    start: Value,
    stop: Value = None,
    step: Value = 1,
    dtype: DTypeLike | None = None,
    *,
    name: str | None = None,
) -> Tensor:
    bounds = (0, start, step) if stop is None else (start, stop, step)
    return op("Range", *bounds, name=name, **({} if dtype is None else {"Tidx": dtype}))


def random_uniform(
    shape: Value,
    low: Value = 0,
    high: Value = 1,
    dtype: DTypeLike = "float32",
    *,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """New numbers from [low, high) at each step."""
    if literals.kind(literals.as_dtype(dtype)) == "i":
        seeds = _seeds(seed)
        return op("RandomUniformInt", _vector(shape), low, high, Tout=dtype, name=name, **seeds)
    return _random("RandomUniform", shape, low, high - low, dtype, seed, name)


def random_normal(
    shape: Value,
    mean: Value = 0,
    stddev: Value = 1,
    dtype: DTypeLike = "float32",
    *,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    return _random("RandomStandardNormal", shape, mean, stddev, dtype, seed, name)


def shape(x: Value, *, name: str | None = None) -> Tensor:
    """The shape that `x` has in the step, as an int32 vector."""
    return op("Shape", x, name=name)


def ensure_shape(x: Value, shape: StatedShape, *, name: str | None = None) -> Tensor:
    """Tell the builder a shape that it cannot infer. Each step checks it."""
    return op("EnsureShape", x, shape=shape, name=name)


def astype(x: Value, dtype: DTypeLike, *, name: str | None = None) -> Tensor:
    x = convert(x)
    if x.type is literals.as_dtype(dtype) and name is None:
        return x.read()
    return op("Cast", x, DstT=dtype, name=name)


def reshape(x: Value, shape: Value, *, name: str | None = None) -> Tensor:
    return op("Reshape", x, _vector(shape), name=name)


def broadcast_to(x: Value, shape: Value, *, name: str | None = None) -> Tensor:
    return op("BroadcastTo", x, _vector(shape), name=name)


def transpose(x: Value, axes: Sequence[int] | None = None, *, name: str | None = None) -> Tensor:
    x = convert(x)
    order = range(x.ndim)[::-1] if axes is None else axes
    return op("Transpose", x, [shapes.axis_index(axis, len(order)) for axis in order], name=name)


def expand_dims(x: Value, axis: int, *, name: str | None = None) -> Tensor:
    return op("ExpandDims", x, axis, name=name)


def squeeze(x: Value, axis: Axes = None, *, name: str | None = None) -> Tensor:
    axes = [] if axis is None else _vector(axis)
    return op("Squeeze", x, squeeze_dims=[*map(int, axes)], name=name)


def concatenate(parts: Sequence[Value], axis: int = 0, *, name: str | None = None) -> Tensor:
    if len(_some(parts)) == 1:
        return op("Identity", parts[0], name=name)
    return op("ConcatV2", parts, axis, name=name)


def stack(parts: Sequence[Value], axis: int = 0, *, name: str | None = None) -> Tensor:
    return op("Pack", _some(parts), axis=axis, name=name)


def one_hot(
    indices: Value, depth: Value, dtype: DTypeLike = "float32", *, name: str | None = None
) -> Tensor:
    return op("OneHot", indices, depth, True, False, T=dtype, axis=-1, name=name)


def _some(parts: Sequence[Value]) -> Sequence[Value]:
    if not isinstance(parts, list | tuple) or not parts:
        raise UsageError(f"expected a list of at least one tensor, got {parts!r}")
    return parts


def _vector(sizes: Value) -> Value:
    """As in numpy, a lone size is the shape of a vector."""
    return [sizes] if isinstance(sizes, int) or getattr(sizes, "shape", None) == () else sizes


def _seeds(seed: int | None) -> dict[str, Value]:
    return {} if seed is None else {"seed": int(seed), "seed2": _SEED_STREAM}


def _random(
    type: str,
    shape: Value,
    offset: Value,
    scale: Value,
    dtype: DTypeLike,
    seed: int | None,
    name: str | None,
) -> Tensor:
    numbers = op(type, _vector(shape), dtype=dtype, **_seeds(seed))
    if not (isinstance(scale, int | float) and scale == 1):
        numbers = numbers * scale
    if not (isinstance(offset, int | float) and offset == 0):
        numbers = numbers + offset
    return numbers if name is None else op("Identity", numbers, name=name)
