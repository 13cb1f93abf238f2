"""The update rules of the optimisers. `update_rule` makes the ops, and says how a rule is called."""

from __future__ import annotations

from simcluster.kernels.registry import Array, Namespace
from simcluster.kernels.update_rule import update_rule


def _approach(average: Array, sample: Array, decay: Array) -> Array:
    """Move a running average toward the sample, and return the spent temporary for reuse."""
    change = sample - average
    change *= 1 - decay
    average += change
    return change


@update_rule("GradientDescent", sparse=False)
def gradient_descent(out: Array, var: Array, alpha: Array, grad: Array, *, xp: Namespace) -> None:
    xp.subtract(var, grad * alpha, out)


# fmt: off
@update_rule("Momentum", slots=1)
def momentum(
    out: Array, var: Array, accum: Array, lr: Array, grad: Array, momentum: Array,
    *, xp: Namespace, use_nesterov: bool = False,
) -> None:
    accum *= momentum
    accum += grad
    xp.subtract(var, grad * lr + accum * momentum * lr if use_nesterov else accum * lr, out)


@update_rule("Adam", slots=2, sparse=False)
def adam(
    out: Array, var: Array, m: Array, v: Array, beta1_power: Array, beta2_power: Array, lr: Array,
    beta1: Array, beta2: Array, epsilon: Array, grad: Array,
    *, xp: Namespace, use_nesterov: bool = False,
) -> None:
    step = _approach(m, grad, beta1)
    scale = _approach(v, xp.square(grad, step), beta2)
    xp.sqrt(v, scale)
    scale += epsilon
    direction = grad * (1 - beta1) + m * beta1 if use_nesterov else m
    xp.multiply(direction, lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power), step)
    step /= scale
    xp.subtract(var, step, out)
# fmt: on
