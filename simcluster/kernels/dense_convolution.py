"""Choosing the quickest method for a convolution that is not depthwise.

Layouts are those of `patches`, which can compute any of them.
"""

from __future__ import annotations

import math

from simcluster.kernels import mirroring, patches, strips, winograd
from simcluster.kernels.registry import Array, Namespace
from simcluster.kernels.windows import Window

_LARGE = 4096
_SPREADING_COST = 48
"""Adding a share to the result takes as long as so many multiplications."""


def convolve(xp: Namespace, window: Window, images: Array, filters: Array) -> Array:
    plain = _is_large_and_plain(window, images, images.shape[-1], filters.shape)
    if plain and strips.outputs_per_product(xp, window, filters.shape):
        return strips.convolve(xp, window, images, filters)
    return patches.convolve(xp, window, images, filters)


def filters_gradient(
    xp: Namespace, window: Window, images: Array, grad: Array, shape: tuple[int, ...]
) -> Array:
    plain = _is_large_and_plain(window, images, images.shape[-1], shape)
    if plain and winograd.pays(window, len(grad), shape):
        result = winograd.filters_gradient(xp, window, images, grad)
        if _is_finite(xp, result):
            return result
    return patches.filters_gradient(xp, window, images, grad, shape)


def images_gradient(
    xp: Namespace, window: Window, filters: Array, grad: Array, channels: int
) -> Array:
    backwards = mirroring.mirrored(window)
    plain = _is_large_and_plain(window, grad, channels, filters.shape)
    if backwards and all(slide.stride == 1 for slide in window):
        result = _mirrored_convolution(xp, backwards, filters, grad, channels, plain)
        if result is not None:
            return result
    elif backwards and plain and _phases_pay(window, backwards, grad.shape[-1]):
        phases = mirroring.by_phase(xp, window, filters)
        result = _mirrored_convolution(xp, backwards, phases, grad, phases.shape[-2], plain)
        if result is not None and _is_finite(xp, result):
            return mirroring.interleaved(xp, window, result)
    return patches.images_gradient(xp, window, filters, grad, channels)


def _mirrored_convolution(
    xp: Namespace, backwards: Window, filters: Array, grad: Array, channels: int, plain: bool
) -> Array | None:
    """None if spreading each tap's share over the result is quicker."""
    if plain and winograd.pays(backwards, len(grad), filters.shape):
        result = winograd.convolve(xp, backwards, grad, mirroring.flipped(filters, channels))
        if _is_finite(xp, result):
            return result
    # Convolving copies the gradient once for each tap. Spreading makes three passes of the result.
    if grad.shape[-1] <= 4 * channels:
        return convolve(xp, backwards, grad, mirroring.flipped(filters, channels))
    return None


def _phases_pay(window: Window, backwards: Window, outputs: int) -> bool:
    """Whether multiplying by the missing taps costs less than spreading the real ones."""
    taps = math.prod(slide.size for slide in window)
    padded = math.prod(back.size * s.stride for s, back in zip(window, backwards, strict=True))
    return (padded - taps) * outputs < taps * _SPREADING_COST


def _is_large_and_plain(window: Window, x: Array, channels: int, filters: tuple[int, ...]) -> bool:
    """Plain is of floats in two dimensions, without groups or dilation."""
    if x.size < _LARGE or len(window) != 2 or x.dtype.kind != "f" or channels != filters[-2]:
        return False
    return window[0].dilation == window[1].dilation == 1


def _is_finite(xp: Namespace, result: Array) -> bool:
    """If not, an infinity or a NaN may have leaked through a tile or a missing tap."""
    return bool(xp.isfinite(xp.vdot(result, result)))
