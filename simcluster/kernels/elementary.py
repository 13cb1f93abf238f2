"""Roots, exponentials, logarithms and trigonometry, and the ops for their gradients."""

from __future__ import annotations

from simcluster.kernels.arithmetic import zero_with
from simcluster.kernels.numeric import BINARY, COMPLEXES, UNARY, require_same_shape, widened
from simcluster.kernels.registry import Array, Kernel, Namespace, op, op_factory
from simcluster.wire.dtypes import DType

_UFUNCS = {
    "Sqrt": "sqrt",
    "Exp": "exp",
    "Expm1": "expm1",
    "Log": "log",
    "Log1p": "log1p",
    "Sin": "sin",
    "Cos": "cos",
    "Tan": "tan",
    "Asin": "arcsin",
    "Acos": "arccos",
    "Atan": "arctan",
    "Sinh": "sinh",
    "Cosh": "cosh",
    "Tanh": "tanh",
    "Asinh": "arcsinh",
    "Acosh": "arccosh",
    "Atanh": "arctanh",
}


def _define_ufunc(name: str, ufunc: str) -> None:
    op_factory(name, UNARY)(lambda *, xp: getattr(xp, ufunc))


for _name, _ufunc in _UFUNCS.items():
    _define_ufunc(_name, _ufunc)

op_factory("Atan2", "y: T, x: T -> z: T")(lambda *, xp: xp.arctan2)


@op_factory("Rsqrt", UNARY)
def rsqrt(*, xp: Namespace, T: DType) -> Kernel:
    return widened(lambda x: 1 / xp.sqrt(x), T)


@op_factory("Sigmoid", UNARY)
def sigmoid(*, xp: Namespace, T: DType) -> Kernel:
    return widened(lambda x: 1 / (xp.exp(-x) + 1), T)


@op("Xlogy", BINARY)
def xlogy(x: Array, y: Array, *, xp: Namespace) -> Array:
    return zero_with(x, x * xp.log(y), xp)


@op("Xlog1py", BINARY)
def xlog1py(x: Array, y: Array, *, xp: Namespace) -> Array:
    return zero_with(x, x * xp.log1p(y), xp)


def _define_gradient(names: str, formula: Kernel, *, has_pole: bool = False) -> None:
    """The formula takes the output `y` of the forward op, and the gradient `dy` at that output.

    Where the derivative can be infinite, TensorFlow keeps a zero gradient zero. These are also the
    ops that conjugate `y` themselves; for the others the graph does.
    """

    @op_factory(names, "y: T, dy: T -> z: T")
    def gradient(*, xp: Namespace, T: DType) -> Kernel:
        conjugates = has_pole and T in COMPLEXES

        def kernel(y: Array, dy: Array) -> Array:
            require_same_shape(y, dy)
            result = formula(y.conj() if conjugates else y, dy)
            return zero_with(dy, result, xp) if has_pole else result

        return widened(kernel, T)


_define_gradient("TanhGrad", lambda y, dy: (1 - y * y) * dy)
_define_gradient("SigmoidGrad", lambda y, dy: (1 - y) * y * dy)
_define_gradient("SqrtGrad", lambda y, dy: 0.5 * dy / y, has_pole=True)
_define_gradient("RsqrtGrad", lambda y, dy: -0.5 * dy * y * y * y, has_pole=True)
_define_gradient("ReciprocalGrad InvGrad", lambda y, dy: -dy * y * y, has_pole=True)
