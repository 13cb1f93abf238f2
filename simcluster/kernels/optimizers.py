"""The optimisers' rules. `update_rule` makes the ops, and says how a rule is called."""

from __future__ import annotations

from simcluster.kernels.registry import Array, Attrs, Namespace
from simcluster.kernels.update_rule import update_rule


def _approach(average: Array, sample: Array, decay: Array) -> Array:
    """Move a running average toward the sample, and return the spent temporary for reuse."""
    change = sample - average
    change *= 1 - decay
    average += change
    return change


def _scaled_step(
    xp: Namespace, m: Array, v: Array, rate: Array, epsilon: Array, scratch: Array
) -> Array:
    """m * rate / (√v + epsilon), with one new array."""
    scale = xp.sqrt(v, scratch)
    scale += epsilon
    step = m * rate
    step /= scale
    return step


def _shrink(xp: Namespace, x: Array, amount: Array) -> Array:
    """Move toward zero, but not past it."""
    return xp.sign(x) * xp.maximum(abs(x) - amount, 0) if (amount > 0).any() else x


def _proximal_signs(attrs: Attrs, is_sparse: bool) -> dict[str, str]:
    return {"lr": "positive", "l1": "non-negative", "l2": "non-negative"}


def _ftrl_signs(attrs: Attrs, is_sparse: bool) -> dict[str, str]:
    lr = "non-negative" if attrs["multiply_linear_by_lr"] else "positive"
    own = {"lr": lr, "l2_shrinkage": "non-negative", "lr_power": "non-positive"}
    return _proximal_signs(attrs, is_sparse) | own if is_sparse else {}


@update_rule("GradientDescent", sparse=False)
def gradient_descent(out: Array, var: Array, alpha: Array, grad: Array, *, xp: Namespace) -> None:
    xp.subtract(var, grad * alpha, out)


# A line for each parameter would bury the rules.
# fmt: off
@update_rule("Momentum", slots=1)
def momentum(
    out: Array, var: Array, accum: Array, lr: Array, grad: Array, momentum: Array,
    *, xp: Namespace, use_nesterov: bool = False,
) -> None:
    accum *= momentum
    accum += grad
    xp.subtract(var, grad * lr + accum * momentum * lr if use_nesterov else accum * lr, out)


@update_rule("KerasMomentum", slots=1, references=False)
def keras_momentum(
    out: Array, var: Array, accum: Array, lr: Array, grad: Array, momentum: Array,
    *, xp: Namespace, use_nesterov: bool = False,
) -> None:
    step = grad * lr
    accum *= momentum
    accum -= step
    xp.add(var, accum * momentum - step if use_nesterov else accum, out)


@update_rule("Adam", slots=2, sparse=False)
def adam(
    out: Array, var: Array, m: Array, v: Array, beta1_power: Array, beta2_power: Array, lr: Array,
    beta1: Array, beta2: Array, epsilon: Array, grad: Array,
    *, xp: Namespace, use_nesterov: bool = False,
) -> None:
    scratch = _approach(v, xp.square(grad, _approach(m, grad, beta1)), beta2)
    direction = grad * (1 - beta1) + m * beta1 if use_nesterov else m
    rate = lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    xp.subtract(var, _scaled_step(xp, direction, v, rate, epsilon, scratch), out)


@update_rule("AdamWithAmsgrad", slots=3, sparse=False, references=False)
def adam_with_amsgrad(
    out: Array, var: Array, m: Array, v: Array, vhat: Array, beta1_power: Array, beta2_power: Array,
    lr: Array, beta1: Array, beta2: Array, epsilon: Array, grad: Array, *, xp: Namespace,
) -> None:
    scratch = _approach(v, xp.square(grad, _approach(m, grad, beta1)), beta2)
    xp.maximum(vhat, v, out=vhat)
    rate = lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    xp.subtract(var, _scaled_step(xp, m, vhat, rate, epsilon, scratch), out)


@update_rule("AdaMax", slots=2, sparse=False)
def ada_max(
    out: Array, var: Array, m: Array, v: Array, beta1_power: Array, lr: Array, beta1: Array,
    beta2: Array, epsilon: Array, grad: Array, *, xp: Namespace,
) -> None:
    _approach(m, grad, beta1)
    xp.maximum(v * beta2, abs(grad), out=v)
    xp.subtract(var, m / (v + epsilon) * (lr / (1 - beta1_power)), out)


@update_rule("AdagradV2", slots=1)
def adagrad_v2(
    out: Array, var: Array, accum: Array, lr: Array, epsilon: Array, grad: Array,
    *, xp: Namespace, update_slots: bool = True,
) -> None:
    scratch = xp.square(grad)
    if update_slots:
        accum += scratch
    xp.subtract(var, _scaled_step(xp, grad, accum, lr, epsilon, scratch), out)


@update_rule("Adagrad", slots=1)
def adagrad(
    out: Array, var: Array, accum: Array, lr: Array, grad: Array,
    *, xp: Namespace, update_slots: bool = True,
) -> None:
    adagrad_v2(out, var, accum, lr, 0, grad, xp=xp, update_slots=update_slots)


@update_rule("Adadelta", slots=2)
def adadelta(
    out: Array, var: Array, accum: Array, accum_update: Array, lr: Array, rho: Array,
    epsilon: Array, grad: Array, *, xp: Namespace,
) -> None:
    _approach(accum, grad * grad, rho)
    update = xp.sqrt(accum_update + epsilon) / xp.sqrt(accum + epsilon) * grad
    _approach(accum_update, update * update, rho)
    xp.subtract(var, update * lr, out)


@update_rule("RMSProp", slots=2)
def rms_prop(
    out: Array, var: Array, ms: Array, mom: Array, lr: Array, rho: Array, momentum: Array,
    epsilon: Array, grad: Array, *, xp: Namespace,
) -> None:
    _approach(ms, grad * grad, rho)
    mom *= momentum
    mom += grad * lr / xp.sqrt(ms + epsilon)
    xp.subtract(var, mom, out)


@update_rule("CenteredRMSProp", slots=3)
def centered_rms_prop(
    out: Array, var: Array, mg: Array, ms: Array, mom: Array, lr: Array, rho: Array,
    momentum: Array, epsilon: Array, grad: Array, *, xp: Namespace,
) -> None:
    _approach(mg, grad, rho)
    _approach(ms, grad * grad, rho)
    mom *= momentum
    mom += grad * lr / xp.sqrt(ms - mg * mg + epsilon)
    xp.subtract(var, mom, out)


@update_rule("FtrlV2", slots=2, signs=_ftrl_signs)
def ftrl_v2(
    out: Array, var: Array, accum: Array, linear: Array, grad: Array, lr: Array, l1: Array,
    l2: Array, l2_shrinkage: Array, lr_power: Array,
    *, xp: Namespace, multiply_linear_by_lr: bool = False,
) -> None:
    factor, divisor = (lr, 1) if multiply_linear_by_lr else (1, lr)
    old_power = accum**-lr_power
    accum += grad * grad
    power = accum**-lr_power
    linear += (grad + 2 * l2_shrinkage * var) * factor - (power - old_power) / divisor * var
    solution = (xp.sign(linear) * (l1 * factor) - linear) / (power / divisor + 2 * l2 * factor)
    out[...] = xp.where(abs(linear) > l1 * factor, solution, 0)


@update_rule("Ftrl", slots=2, signs=_ftrl_signs)
def ftrl(
    out: Array, var: Array, accum: Array, linear: Array, grad: Array, lr: Array, l1: Array,
    l2: Array, lr_power: Array, *, xp: Namespace, multiply_linear_by_lr: bool = False,
) -> None:
    ftrl_v2(
        out, var, accum, linear, grad, lr, l1, l2, 0, lr_power,
        xp=xp, multiply_linear_by_lr=multiply_linear_by_lr,
    )


@update_rule("ProximalGradientDescent")
def proximal_gradient_descent(
    out: Array, var: Array, alpha: Array, l1: Array, l2: Array, grad: Array, *, xp: Namespace
) -> None:
    out[...] = _shrink(xp, var - grad * alpha, alpha * l1) / (1 + l2 * alpha)


@update_rule("ProximalAdagrad", slots=1, signs=_proximal_signs)
def proximal_adagrad(
    out: Array, var: Array, accum: Array, lr: Array, l1: Array, l2: Array, grad: Array,
    *, xp: Namespace,
) -> None:
    accum += grad * grad
    proximal_gradient_descent(out, var, lr / xp.sqrt(accum), l1, l2, grad, xp=xp)


@update_rule("AdagradDA", slots=2)
def adagrad_da(
    out: Array, var: Array, total: Array, total_square: Array, grad: Array, lr: Array, l1: Array,
    l2: Array, global_step: Array, *, xp: Namespace,
) -> None:
    total += grad
    total_square += grad * grad
    steps = global_step.astype(lr.dtype)
    out[...] = -lr * _shrink(xp, total, steps * l1) / (l2 * steps * lr + xp.sqrt(total_square))
# fmt: on
