"""Ops that mirror, rotate or regroup the elements along some axes."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels.arguments import axis_index, check_shape, scalar_or_vector, vector
from simcluster.kernels.filling import margins, pad
from simcluster.kernels.registry import Array, Namespace, op


@op("MirrorPad", "input: T, paddings: Tpaddings=int32 -> output: T")
def mirror_pad(x: Array, paddings: Array, *, xp: Namespace, mode: str) -> Array:
    for axis, (before, after) in enumerate(margins(paddings, x.ndim)):
        head, tail = _mirrored(x, axis, before, after, mode)
        if before or after:
            x = xp.concatenate([head, x, tail], axis)
    return x


@op("MirrorPadGrad", "input: T, paddings: Tpaddings=int32 -> output: T")
def mirror_pad_grad(x: Array, paddings: Array, *, mode: str) -> Array:
    x = x.copy()
    for axis, (before, after) in enumerate(margins(paddings, x.ndim)):
        head, x, tail = _cut(x, axis, before, after)
        head_source, tail_source = _mirrored(x, axis, before, after, mode)
        head_source += head
        tail_source += tail
    return x


def _mirrored(x: Array, axis: int, before: int, after: int, mode: str) -> tuple[Array, Array]:
    """Views of the elements that are repeated before and after the axis, in their new order."""
    if mode not in ("REFLECT", "SYMMETRIC"):
        raise InvalidArgumentError(f"mode must be REFLECT or SYMMETRIC, but is {mode!r}")
    edge, size = int(mode == "REFLECT"), x.shape[axis]
    if max(before, after) + edge > size:
        raise InvalidArgumentError(f"cannot mirror {before} and {after} elements of {size}")
    backwards = _along(x, axis, slice(None, None, -1))
    head = _along(backwards, axis, slice(size - edge - before, size - edge))
    return head, _along(backwards, axis, slice(edge, edge + after))


def _cut(x: Array, axis: int, before: int, after: int) -> Iterator[Array]:
    """The margin before, the middle and the margin after."""
    end = x.shape[axis] - after
    if before > end:
        raise InvalidArgumentError(
            f"cannot remove {before} and {after} of {x.shape[axis]} elements"
        )
    return (_along(x, axis, part) for part in (slice(before), slice(before, end), slice(end, None)))


def _along(x: Array, axis: int, part: slice) -> Array:
    return x[(slice(None),) * axis + (part,)]


@op("Roll", "input: T, shift: Tshift, axis: Taxis -> output: T")
def roll(x: Array, shift: Array, axis: Array, *, xp: Namespace) -> Array:
    check_shape(shift, "shift", axis.shape)
    if x.ndim == 0:
        raise InvalidArgumentError("the input must not be a scalar")
    axes = [axis_index(given, x.ndim) for given in scalar_or_vector(axis, "axis")]
    return xp.roll(x, scalar_or_vector(shift, "shift"), axes)


@op("ReverseSequence", "input: T, seq_lengths: Tlen=int64 -> output: T")
def reverse_sequence(
    x: Array, lengths: Array, *, xp: Namespace, seq_dim: int, batch_dim: int = 0
) -> Array:
    if min(seq_dim, batch_dim) < 0:
        raise InvalidArgumentError("seq_dim and batch_dim must not be negative")
    x = xp.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    batch, steps = x.shape[:2]
    if not all(0 <= length <= steps for length in vector(lengths, "seq_lengths", batch)):
        raise InvalidArgumentError(f"seq_lengths must be in the range [0, {steps}]")
    step, length = xp.arange(steps), lengths[:, None]
    result = x[xp.arange(batch)[:, None], xp.where(step < length, length - 1 - step, step)]
    return xp.moveaxis(result, (0, 1), (batch_dim, seq_dim))


@op(
    "SpaceToBatchND",
    "input: T, block_shape: Tblock_shape=int32, paddings: Tpaddings=int32 -> output: T",
)
def space_to_batch(x: Array, block_shape: Array, paddings: Array, *, xp: Namespace) -> Array:
    blocks = _blocks(block_shape, x)
    rank, rest = len(blocks), x.shape[len(blocks) + 1 :]
    x = pad(x, np.array([[0, 0], *margins(paddings, rank), *[[0, 0]] * len(rest)]), xp=xp)
    counts = [_divide(size, block) for size, block in zip(x.shape[1:], blocks, strict=False)]
    split = x.reshape(len(x), *_interleave(counts, blocks), *rest)
    within_block = range(2, 2 * rank + 1, 2)
    moved = xp.moveaxis(split, within_block, range(rank))
    return moved.reshape(len(x) * math.prod(blocks), *counts, *rest)


@op("BatchToSpaceND", "input: T, block_shape: Tblock_shape=int32, crops: Tcrops=int32 -> output: T")
def batch_to_space(x: Array, block_shape: Array, crops: Array, *, xp: Namespace) -> Array:
    blocks = _blocks(block_shape, x)
    rank, batch = len(blocks), _divide(len(x), math.prod(blocks))
    split = x.reshape(*blocks, batch, *x.shape[1:])
    sizes = [size * block for size, block in zip(x.shape[1:], blocks, strict=False)]
    moved = xp.moveaxis(split, range(rank), range(2, 2 * rank + 1, 2))
    x = moved.reshape(batch, *sizes, *x.shape[rank + 1 :])
    for axis, (before, after) in enumerate(margins(crops, rank), 1):
        _, x, _ = _cut(x, axis, before, after)
    return x


@op("SpaceToDepth", "input: T -> output: T")
def space_to_depth(x: Array, *, block_size: int, data_format: str = "NHWC") -> Array:
    batch, height, width, depth = _image_shape(x, data_format)
    rows, columns = _divide(height, block_size), _divide(width, block_size)
    split = x.reshape(batch, rows, block_size, columns, block_size, depth)
    return split.swapaxes(2, 3).reshape(batch, rows, columns, depth * block_size**2)


@op("DepthToSpace", "input: T -> output: T")
def depth_to_space(x: Array, *, block_size: int, data_format: str = "NHWC") -> Array:
    batch, rows, columns, depth = _image_shape(x, data_format)
    depth = _divide(depth, block_size**2)
    split = x.reshape(batch, rows, columns, block_size, block_size, depth)
    return split.swapaxes(2, 3).reshape(batch, rows * block_size, columns * block_size, depth)


def _image_shape(x: Array, data_format: str) -> tuple[int, int, int, int]:
    if data_format != "NHWC":
        raise UnimplementedError(f"data_format {data_format} is not supported")
    if x.ndim != 4:
        raise InvalidArgumentError(f"the input must have rank 4, but has shape {list(x.shape)}")
    return x.shape


def _blocks(block_shape: Array, x: Array) -> list[int]:
    blocks = vector(block_shape, "block_shape")
    if len(blocks) >= x.ndim or min(blocks, default=1) < 1:
        raise InvalidArgumentError(f"block_shape {blocks} does not suit shape {list(x.shape)}")
    return blocks


def _divide(size: int, block: int) -> int:
    if block < 1 or size % block:
        raise InvalidArgumentError(f"size {size} is not divisible by the block size {block}")
    return size // block


def _interleave(first: list[int], second: list[int]) -> list[int]:
    return [size for pair in zip(first, second, strict=True) for size in pair]
