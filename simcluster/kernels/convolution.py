"""The convolution ops: their attributes and checks. Other modules do the sums."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from types import ModuleType

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels import dense_convolution, depthwise, patches
from simcluster.kernels.arguments import check_shape, vector
from simcluster.kernels.registry import Array, Kernel, Namespace, op, op_factory
from simcluster.kernels.widening import widen
from simcluster.kernels.windows import (
    Window,
    channel_axis,
    output_shape,
    window_over,
)

_Dims = tuple[int, ...]


class _Convolution:
    """The attributes of a node, and the three kernels that can use them."""

    def __init__(
        self,
        xp: Namespace,
        is_depthwise: bool,
        strides: _Dims,
        dilations: _Dims,
        padding: tuple[str, _Dims],
        channels: int,
    ) -> None:
        self.xp, self.is_depthwise, self.channels = xp, is_depthwise, channels
        self.method: ModuleType = depthwise if is_depthwise else dense_convolution
        self.strides, self.dilations, self.padding = strides, dilations, padding

    def forward(self, images: Array, filters: Array) -> Array:
        window, grouped, shape = self._plan(images.shape, filters.shape)
        if not images.size or 0 in shape:
            return self.xp.zeros(shape, images.dtype)
        weights = widen(filters).reshape(grouped)
        result = self.method.convolve(self.xp, window, self._channels_last(images), weights)
        return self._in_format(result).astype(images.dtype, copy=False)

    def backprop_input(self, sizes: Array, filters: Array, grad: Array) -> Array:
        shape = tuple(vector(sizes, "sizes"))
        if len(shape) == 2 and grad.ndim == filters.ndim == 4:  # Only the height and the width.
            depth = filters.shape[2]
            shape = (len(grad), depth, *shape) if self.channels == 1 else (len(grad), *shape, depth)
        window, grouped, result_shape = self._plan(shape, filters.shape)
        check_shape(grad, "out_backprop", result_shape)
        if not grad.size or 0 in shape:
            return self.xp.zeros(shape, grad.dtype)
        weights, channels = widen(filters).reshape(grouped), shape[self.channels]
        result = self.method.images_gradient(
            self.xp, window, weights, self._channels_last(grad), channels
        )
        return self._in_format(result).astype(grad.dtype, copy=False)

    def backprop_filter(self, images: Array, sizes: Array, grad: Array) -> Array:
        shape = tuple(vector(sizes, "sizes"))
        window, grouped, result_shape = self._plan(images.shape, shape)
        check_shape(grad, "out_backprop", result_shape)
        if not images.size or not grad.size:
            return self.xp.zeros(shape, images.dtype)
        result = self.method.filters_gradient(
            self.xp, window, self._channels_last(images), self._channels_last(grad), grouped
        )
        return result.reshape(shape).astype(images.dtype, copy=False)

    def _plan(self, images: _Dims, filters: _Dims) -> tuple[Window, _Dims, _Dims]:
        """The window in space, the shape of the filters as grouped ones, and the result's."""
        if not len(images) == len(filters) == len(self.strides):
            raise InvalidArgumentError(
                f"the input {list(images)} and the filter {list(filters)} "
                f"must both be {len(self.strides)}-D"
            )
        channels = images[self.channels]
        *sizes, depth, outputs = filters
        fits = depth == channels
        if self.is_depthwise:
            depth, outputs = 1, depth * outputs
        elif 0 < depth < channels:
            fits = channels % depth == 0 and outputs % (channels // depth) == 0
        if not fits:
            raise InvalidArgumentError(f"filter {list(filters)} does not fit {channels} channels")
        full_sizes = (1, 1, *sizes) if self.channels == 1 else (1, *sizes, 1)
        window = window_over(images, full_sizes, self.strides, self.dilations, *self.padding)
        shape = list(output_shape(window))
        if (shape[0], shape[self.channels]) != (images[0], channels):
            raise InvalidArgumentError("explicit_paddings must be 0 for the batch and channels")
        shape[self.channels] = outputs
        space = window[2:] if self.channels == 1 else window[1:-1]
        return space, (*sizes, depth, outputs), tuple(shape)

    def _channels_last(self, x: Array) -> Array:
        return self.xp.moveaxis(widen(x), 1, -1) if self.channels == 1 else widen(x)

    def _in_format(self, x: Array) -> Array:
        return self.xp.moveaxis(x, -1, 1) if self.channels == 1 else x


def _define(name: str, inputs: str, method: Kernel) -> None:
    rank = 5 if "3D" in name else 4

    @op_factory(name, f"{inputs} -> output: T")
    def make_kernel(
        *,
        xp: Namespace,
        strides: Sequence[int],
        padding: str,
        explicit_paddings: Sequence[int] = (),
        data_format: str = "NHWC",
        dilations: Sequence[int] = (1,) * rank,
    ) -> Kernel:
        channels = channel_axis(data_format)
        if len(strides) != rank or len(dilations) != rank:
            raise InvalidArgumentError(f"strides and dilations must have {rank} entries")
        if {strides[0], strides[channels], dilations[0], dilations[channels]} != {1}:
            raise UnimplementedError("strides and dilations must be 1 for the batch and channels")
        convolution = _Convolution(
            xp,
            name.startswith("Depthwise"),
            tuple(strides),
            tuple(dilations),
            (padding, tuple(explicit_paddings)),
            channels,
        )
        return functools.partial(method, convolution)


for _name in ("Conv2D", "Conv3D", "DepthwiseConv2dNative"):
    _version, _sizes = ("V2", "Tshape=int32") if _name == "Conv3D" else ("", "int32")
    _define(_name, "input: T, filter: T", _Convolution.forward)
    _define(
        f"{_name}BackpropInput{_version}",
        f"input_sizes: {_sizes}, filter: T, out_backprop: T",
        _Convolution.backprop_input,
    )
    _define(
        f"{_name}BackpropFilter{_version}",
        "input: T, filter_sizes: int32, out_backprop: T",
        _Convolution.backprop_filter,
    )


@op("ExtractImagePatches", "images: T -> patches: T")
def extract_image_patches(
    images: Array,
    *,
    xp: Namespace,
    ksizes: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
) -> Array:
    if any((steps[0], steps[-1]) != (1, 1) for steps in (ksizes, strides, rates)):
        raise UnimplementedError("ksizes, strides and rates must be 1 for the batch and channels")
    window = window_over(images.shape, tuple(ksizes), tuple(strides), tuple(rates), padding)
    width = math.prod(ksizes) * images.shape[-1]
    result = xp.empty((*output_shape(window[:-1]), width), images.dtype)
    if result.size:
        for part, matrix in patches.patch_matrices(xp, window[1:-1], images, 1):
            result[part].reshape(matrix.shape)[...] = matrix
    return result
