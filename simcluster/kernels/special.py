"""The error and gamma functions, which numpy lacks.

Polynomials are fitted to the standard library's scalar functions when they are first needed.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from simcluster.errors import UnimplementedError
from simcluster.kernels.numeric import UNARY, in_blocks, widened
from simcluster.kernels.registry import Array, Kernel, Namespace, op, op_factory
from simcluster.wire.dtypes import DType

_ERF_IS_ONE = 4.5
"""From here on, in float32, even after tanh has rounded."""
_ERFC_IS_ZERO = 26.0
"""Soon after this, in float64."""
_ASYMPTOTIC = 10
"""From here on, the gamma series reach float64 precision with the Bernoulli numbers below."""
_ZETA_TERMS = 20
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}


@op_factory("Erf", UNARY)
def erf(*, xp: Namespace, T: DType) -> Kernel:
    function = _erf64 if T is DType.float64 else _erf32
    return widened(in_blocks(functools.partial(function, xp=xp), xp), T)


@op_factory("Erfc", UNARY)
def erfc(*, xp: Namespace, T: DType) -> Kernel:
    return widened(in_blocks(functools.partial(_erfc, xp=xp), xp), T)


def _define_in_float64(name: str, function: Kernel) -> None:
    @op_factory(name, UNARY)
    def factory(*, xp: Namespace) -> Kernel:
        return in_blocks(lambda x: function(x.astype("float64"), xp).astype(x.dtype), xp)


def _horner(x: Array, coefficients: Sequence[float]) -> Array:
    """The polynomial whose coefficients start with the constant one."""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    total += coefficients[0]
    return total


def _fit(x: Array, y: Array, weights: Array, degree: int) -> list[float]:
    from numpy.polynomial import Chebyshev, Polynomial

    fitted = Chebyshev.fit(x, y, degree, w=weights).convert(kind=Polynomial)
    return fitted.coef.astype(np.float64).tolist()


def _samples(high: float) -> Array:
    """Points between 0 and `high` that crowd at the ends, where a fit strays most."""
    return high * np.sin(np.linspace(0, np.pi / 2, 202)[1:-1]) ** 2


@functools.cache
def _erf32_coefficients() -> list[float]:
    x = _samples(_ERF_IS_ONE)
    y = np.vectorize(math.erf)(x)
    return _fit(x * x, np.arctanh(y) / x, x * (1 - y * y) / y + 1e-6, 6)


def _erf32(x: Array, xp: Namespace) -> Array:
    """atanh(erf(x)) is nearly a short odd polynomial, and tanh is quick."""
    x = xp.maximum(xp.minimum(x, _ERF_IS_ONE), -_ERF_IS_ONE)
    x *= _horner(x * x, _erf32_coefficients())
    return xp.tanh(x)


def _erf64(x: Array, xp: Namespace) -> Array:
    taylor = [(-1) ** n / (math.factorial(n) * (n + 0.5) * math.sqrt(math.pi)) for n in range(12)]
    return xp.where(abs(x) < 0.5, x * _horner(x * x, taylor), 1 - _erfc(x, xp))


@functools.cache
def _erfcx_coefficients(itemsize: int) -> list[float]:
    t = 1 - _samples(_ERFC_IS_ZERO / (2 + _ERFC_IS_ZERO))
    x = 2 / t - 2
    y = np.vectorize(math.erfc)(x) * np.exp(x * x) / t
    return _fit(t - 0.5, y, 1 / y, 22 if itemsize == 8 else 9)


def _erfcx(x: Array) -> Array:
    """erfc(x) * exp(x * x) for x >= 0."""
    t = 2 / (2 + x)
    t *= _horner(t - 0.5, _erfcx_coefficients(x.itemsize))
    return t


def _erfc(x: Array, xp: Namespace) -> Array:
    tail = _erfcx(abs(x))
    tail *= xp.exp(-x * x)
    # The tail, or for negative numbers 2 less the tail, without the cost of `where`.
    sign = xp.sign(x)
    tail *= sign
    tail += 1 - sign
    return tail


def _ndtri(p: Array, xp: Namespace) -> Array:
    tail = 2 * xp.minimum(p, 1 - p)
    # Solve erfc(x) = tail. The first guess is right for both small and large x.
    x = xp.sqrt(-math.pi / 4 * xp.log(tail * (2 - tail)))
    for _ in range(5):
        scaled = _erfcx(x)
        x += (xp.log(scaled) - x * x - xp.log(tail)) * scaled * (math.sqrt(math.pi) / 2)
    return xp.where(tail == 0, xp.inf, x) * xp.sign(p - 0.5) * math.sqrt(2)


def _lgamma(x: Array, xp: Namespace) -> Array:
    z = abs(x)
    product = xp.ones_like(z)
    for _ in range(_ASYMPTOTIC):
        is_small = z < _ASYMPTOTIC
        product *= xp.where(is_small, z, 1)
        z += is_small
    series = _horner(1 / (z * z), [number / (n * (n - 1)) for n, number in _BERNOULLI.items()])
    result = (z - 0.5) * xp.log(z) - z + series / z + xp.log(math.sqrt(math.tau) / product)
    reflected = xp.log(math.pi / abs(x * xp.sin(math.pi * (x - xp.rint(x))))) - result
    result = xp.where((x == 1) | (x == 2), 0, xp.where(x < 0, reflected, result))
    return xp.where(xp.isinf(x), xp.inf, result)


def _digamma(x: Array, xp: Namespace) -> Array:
    z = xp.where(x < 0, 1 - x, abs(x))
    result = -sum(1 / (z + step) for step in range(_ASYMPTOTIC))
    z += _ASYMPTOTIC
    series = _horner(1 / (z * z), [0, *(number / n for n, number in _BERNOULLI.items())])
    result += xp.log(z) - 0.5 / z - series
    fraction = x - xp.rint(x)
    reflected = xp.where(fraction == 0, xp.nan, result - math.pi / xp.tan(math.pi * fraction))
    return xp.where(x < 0, reflected, result)


def _zeta(s: Array, q: Array, xp: Namespace) -> Array:
    """Hurwitz's function: the first terms one by one, and the rest by Euler and Maclaurin."""
    total = sum((q + step) ** -s for step in range(_ZETA_TERMS))
    z = q + _ZETA_TERMS
    total = total + z ** (1 - s) / (s - 1) + z**-s / 2
    term = s * z ** (-s - 1)
    for n, number in _BERNOULLI.items():
        total = total + term * number / math.factorial(n)
        term = term * (s + n - 1) * (s + n) / (z * z)
    return total


def _positive(x: Array, name: str) -> Array:
    if (x <= 0).any():
        raise UnimplementedError(f"{name} is supported for positive arguments only")
    return x.astype("float64")


@op("Zeta", "x: T, q: T -> z: T")
def zeta(x: Array, q: Array, *, xp: Namespace) -> Array:
    result = _zeta(x.astype("float64"), _positive(q, "Zeta"), xp)
    return xp.where(x < 1, xp.nan, result).astype(x.dtype)


@op("Polygamma", "a: T, x: T -> z: T")
def polygamma(order: Array, x: Array, *, xp: Namespace) -> Array:
    s, z = order.astype("float64") + 1, _positive(x, "Polygamma")
    result = xp.where(s == 1, _digamma(z, xp), (-1) ** s * xp.exp(_lgamma(s, xp)) * _zeta(s, z, xp))
    return xp.where(s < 1, xp.nan, result).astype(x.dtype)


_define_in_float64("Ndtri", _ndtri)
_define_in_float64("Erfinv", lambda x, xp: _ndtri((x + 1) / 2, xp) / math.sqrt(2))
_define_in_float64("Lgamma", _lgamma)
_define_in_float64("Digamma", _digamma)
