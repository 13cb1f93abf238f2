"""Convolution in which each output channel sees one input channel, so no matrix product helps.

Images are [batch, height, width, channels] and filters [height, width, 1, outputs]. Each place in
the window is one multiplication and one addition of the shifted images.
"""

from __future__ import annotations

from simcluster.kernels.blocks import batch_parts
from simcluster.kernels.registry import Array, Namespace
from simcluster.kernels.windows import Region, Window, output_shape, taps


def convolve(xp: Namespace, window: Window, images: Array, filters: Array) -> Array:
    shape = (len(images), *output_shape(window), filters.shape[-1])
    return _weighted_sum(xp, _per_output(images, shape[-1]), filters, taps(window), shape)


def images_gradient(
    xp: Namespace, window: Window, filters: Array, grad: Array, channels: int
) -> Array:
    shape = (len(grad), *(slide.length for slide in window), grad.shape[-1])
    backwards = [(outputs, inputs) for inputs, outputs in taps(window)]
    result = _weighted_sum(xp, grad, filters, backwards, shape)
    return result if channels == shape[-1] else result.reshape(*shape[:-1], channels, -1).sum(-1)


def filters_gradient(
    xp: Namespace, window: Window, images: Array, grad: Array, shape: tuple[int, ...]
) -> Array:
    images, regions = _per_output(images, shape[-1]), taps(window)
    # The width is summed last: with the channels, it makes the long runs that numpy is quick at.
    totals = xp.zeros((len(regions), *grad.shape[2:]), grad.dtype)
    for part in batch_parts(xp, len(grad), images[0].nbytes + grad[0].nbytes):
        for total, (inputs, outputs) in zip(totals, regions, strict=True):
            met = images[part, *inputs], grad[part, *outputs]
            total[outputs[1]] += xp.einsum("nhwc,nhwc->wc", *met)
    return totals.sum(1).reshape(shape)


def _per_output(images: Array, outputs: int) -> Array:
    multiplier = outputs // images.shape[-1]
    return images if multiplier == 1 else images.repeat(multiplier, -1)


def _weighted_sum(
    xp: Namespace,
    x: Array,
    filters: Array,
    moves: list[tuple[Region, Region]],
    shape: tuple[int, ...],
) -> Array:
    """Each move takes a region of `x`, times one place of the filters, to one of the result."""
    result = xp.zeros(shape, x.dtype)
    weights = filters.reshape(len(moves), 1, -1).repeat(x.shape[2], 1)
    for part in batch_parts(xp, len(x), x[0].nbytes + 2 * result[0].nbytes):
        for row, (source, destination) in zip(weights, moves, strict=True):
            target = result[part, *destination]
            target += x[part, *source] * row[: target.shape[2]]
    return result
