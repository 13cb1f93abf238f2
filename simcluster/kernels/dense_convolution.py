"""Choosing the quickest method for a convolution that is not depthwise.

Layouts are those of `patches`, which can compute any of them.
"""

from __future__ import annotations

from simcluster.kernels import patches, strips, winograd
from simcluster.kernels.registry import Array, Namespace
from simcluster.kernels.windows import Window, mirrored

_LARGE = 4096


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
    """Where it can be, this is a convolution of the gradient with the flipped filters."""
    backwards = mirrored(window)
    plain = _is_large_and_plain(window, grad, channels, filters.shape)
    if backwards and plain and winograd.pays(backwards, len(grad), filters.shape):
        result = winograd.convolve(xp, backwards, grad, _flipped(filters, channels))
        if _is_finite(xp, result):
            return result
    # Convolving copies the gradient once for each tap. Spreading makes three passes of the result.
    if backwards and grad.shape[-1] <= 2 * channels:
        return convolve(xp, backwards, grad, _flipped(filters, channels))
    return patches.images_gradient(xp, window, filters, grad, channels)


def _is_large_and_plain(window: Window, x: Array, channels: int, filters: tuple[int, ...]) -> bool:
    """Plain is of floats in two dimensions, without groups or dilation."""
    if x.size < _LARGE or len(window) != 2 or x.dtype.kind != "f" or channels != filters[-2]:
        return False
    return window[0].dilation == window[1].dilation == 1


def _is_finite(xp: Namespace, result: Array) -> bool:
    """If not, Winograd's method has spread an infinity or a NaN over whole tiles."""
    return bool(xp.isfinite(xp.vdot(result, result)))


def _flipped(filters: Array, channels: int) -> Array:
    *sizes, depth, _ = filters.shape
    by_group = filters.reshape(-1, depth, channels // depth, filters.shape[-1] * depth // channels)
    return by_group[::-1].swapaxes(1, 3).reshape(*sizes, -1, channels)
