"""Activation functions and their gradients.

Selecting by a mask mispredicts every other branch, so most of these kernels clip and multiply.
"""

from __future__ import annotations

import math

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.widening import widening

_ACTIVATION = "features: T -> activations: T"
_GRADIENT = "gradients: T, features: T -> backprops: T"
_WORTH_CLIPPING = 8192
_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772


@op("Relu", _ACTIVATION)
def relu(x: Array, *, xp: Namespace) -> Array:
    if x.size > _WORTH_CLIPPING and x.dtype.kind == "f":
        return x.clip(0, math.inf)  # Slower to call, but vectorised where `maximum(x, 0)` is not.
    return xp.maximum(x, 0)


@op("ReluGrad", _GRADIENT)
def relu_grad(grad: Array, x: Array) -> Array:
    return _chain(grad, x > 0)


@op("Relu6", _ACTIVATION)
@widening
def relu6(x: Array, *, xp: Namespace) -> Array:
    return xp.clip(x, 0, 6)


@op("Relu6Grad", _GRADIENT)
def relu6_grad(grad: Array, x: Array) -> Array:
    return _chain(grad, (x > 0) & (x < 6))


@op("LeakyRelu", "features: T=float32 -> activations: T")
@widening
def leaky_relu(x: Array, *, xp: Namespace, alpha: float = 0.2) -> Array:
    if 0 < alpha < 1:
        return xp.maximum(x, x * np.float32(alpha))
    return x * _leaky_slope(xp, x, alpha)


@op("LeakyReluGrad", "gradients: T=float32, features: T -> backprops: T")
@widening
def leaky_relu_grad(grad: Array, x: Array, *, xp: Namespace, alpha: float = 0.2) -> Array:
    return _chain(grad, _leaky_slope(xp, x, alpha))


@op("Elu", _ACTIVATION)
@widening
def elu(x: Array, *, xp: Namespace) -> Array:
    return xp.maximum(x, 0) + xp.expm1(xp.minimum(x, 0))


@op("EluGrad", _GRADIENT)
@widening
def elu_grad(grad: Array, y: Array, *, xp: Namespace) -> Array:
    return _chain(grad, xp.fmin(y, 0) + 1)


@op("Selu", _ACTIVATION)
@widening
def selu(x: Array, *, xp: Namespace) -> Array:
    return _SELU_SCALE * (xp.maximum(x, 0) + _SELU_ALPHA * xp.expm1(xp.minimum(x, 0)))


@op("SeluGrad", _GRADIENT)
@widening
def selu_grad(grad: Array, y: Array, *, xp: Namespace) -> Array:
    return _chain(grad, xp.where(y >= 0, _SELU_SCALE, y + _SELU_SCALE * _SELU_ALPHA))


@op("Softplus", _ACTIVATION)
@widening
def softplus(x: Array, *, xp: Namespace) -> Array:
    return xp.maximum(x, 0) + xp.log1p(xp.exp(-abs(x)))


@op("SoftplusGrad", _GRADIENT)
@widening
def softplus_grad(grad: Array, x: Array, *, xp: Namespace) -> Array:
    return _chain(grad, 1 / (1 + xp.exp(-x)))


@op("Softsign", _ACTIVATION)
@widening
def softsign(x: Array) -> Array:
    return x / (1 + abs(x))


@op("SoftsignGrad", _GRADIENT)
@widening
def softsign_grad(grad: Array, x: Array, *, xp: Namespace) -> Array:
    return _chain(grad, 1 / xp.square(1 + abs(x)))


def _leaky_slope(xp: Namespace, x: Array, alpha: float) -> Array:
    # The attribute is a float32 even where the features are wider.
    slopes = xp.array([alpha, 1], "float32").astype(x.dtype)
    return slopes.take(x > 0)


def _chain(grad: Array, slope: Array) -> Array:
    if grad.shape != slope.shape:
        raise InvalidArgumentError(
            f"the gradient has shape {list(grad.shape)}, but the features {list(slope.shape)}"
        )
    return grad * slope
