"""Round floats to the levels of a narrow integer type, for quantization-aware training."""

from __future__ import annotations

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import check_shape
from simcluster.kernels.numeric import require_same_shape
from simcluster.kernels.registry import Array, Kernel, op

_BOUNDED = "inputs: float32, min: float32, max: float32"


def _grid(low: Array, high: Array, num_bits: int, narrow_range: bool) -> tuple[Array, Array, Array]:
    """The bounds, moved so that zero is a level, and the distance between levels."""
    if not 2 <= num_bits <= 16:
        raise InvalidArgumentError(f"num_bits must be from 2 to 16, but is {num_bits}")
    first, last = int(narrow_range), 2**num_bits - 1
    if low == high == 0:
        return low, high, np.float32(0)
    step = (high - low) / (last - first)
    zero = np.floor((first - low / step).clip(first, last) + 0.5)
    return (first - zero) * step, (last - zero) * step, step


@op("FakeQuantWithMinMaxVars", f"{_BOUNDED} -> outputs: float32")
def fake_quant(
    x: Array, low: Array, high: Array, *, num_bits: int = 8, narrow_range: bool = False
) -> Array:
    check_shape(low, "min", ())
    check_shape(high, "max", ())
    low, high, step = _grid(low, high, num_bits, narrow_range)
    return _round(x, low, high, step, lambda distance: distance / step)


def _round(x: Array, low: Array, high: Array, step: Array, in_steps: Kernel) -> Array:
    """TensorFlow's ops differ in how they divide, which decides values between two levels."""
    if not step:
        return np.zeros_like(x)
    zero = np.floor(0.5 - in_steps(low))
    return np.floor(in_steps(x.clip(low, high) - low) - zero + 0.5) * step


@op(
    "FakeQuantWithMinMaxVarsGradient",
    f"gradients: float32, {_BOUNDED}"
    " -> backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32",
)
def fake_quant_grad(
    grad: Array, x: Array, low: Array, high: Array, *, num_bits: int = 8, narrow_range: bool = False
) -> tuple[Array, Array, Array]:
    require_same_shape(grad, x)
    low, high, step = _grid(low, high, num_bits, narrow_range)
    if not step:
        return grad, np.float32(0), np.float32(0)
    return grad * ((x >= low) & (x <= high)), (grad * (x < low)).sum(), (grad * (x > high)).sum()


def _bounds(low: float, high: float) -> tuple[Array, Array]:
    if low >= high:
        raise InvalidArgumentError(f"min {low} must be less than max {high}")
    return np.float32(low), np.float32(high)


@op("FakeQuantWithMinMaxArgs", "inputs: float32 -> outputs: float32")
def fake_quant_args(
    x: Array, *, min: float = -6, max: float = 6, num_bits: int = 8, narrow_range: bool = False
) -> Array:
    low, high, step = _grid(*_bounds(min, max), num_bits, narrow_range)
    return _round(x, low, high, step, lambda distance: distance * (1 / step))


@op("FakeQuantWithMinMaxArgsGradient", "gradients: float32, inputs: float32 -> backprops: float32")
def fake_quant_args_grad(
    grad: Array,
    x: Array,
    *,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Array:
    bounds = _bounds(min, max)
    return fake_quant_grad(grad, x, *bounds, num_bits=num_bits, narrow_range=narrow_range)[0]
