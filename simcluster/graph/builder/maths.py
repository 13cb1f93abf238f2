"""Elementwise functions, reductions, matrix products and losses."""

from __future__ import annotations

import builtins
from typing import Protocol

import numpy as np

from simcluster.errors import UsageError
from simcluster.graph.builder import arrays, literals
from simcluster.graph.builder.core import Axes, Tensor, Value
from simcluster.graph.builder.emit import convert, op, type_of


class Unary(Protocol):
    def __call__(self, x: Value, /, *, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: Value, y: Value, /, *, name: str | None = None) -> Tensor: ...


class Reduction(Protocol):
    def __call__(
        self, x: Value, /, axis: Axes = None, *, keepdims: bool = False, name: str | None = None
    ) -> Tensor: ...


def _unary(type: str) -> Unary:
    return lambda x, *, name=None: op(type, x, name=name)


def _of_floats(type: str) -> Unary:
    def function(x: Value, /, *, name: str | None = None) -> Tensor:
        x = convert(float(x) if isinstance(x, int) else x)
        if literals.kind(x.type) not in "fc":
            raise UsageError(f"{type} needs floats, but got {x!r}; convert with astype()")
        return op(type, x, name=name)

    return function


def _binary(type: str) -> Binary:
    return lambda x, y, *, name=None: op(type, x, y, name=name)


def _reduction(type: str) -> Reduction:
    def reduce(
        x: Value, /, axis: Axes = None, *, keepdims: bool = False, name: str | None = None
    ) -> Tensor:
        x = convert(x)
        if type == "Mean" and _is_whole(x):
            x = x.astype("float64")
        elif type == "Sum" and x.dtype == bool:
            x = x.astype("int64")
        if axis is None:
            x = x.reshape(-1) if x.shape is None and not keepdims else x
            axis = list(range(x.ndim))
        return op(type, x, axis, keep_dims=bool(keepdims), name=name)

    return reduce


def _is_whole(x: Value) -> bool:
    return literals.kind(type_of(x)) in "bi"


identity = _unary("Identity")
stop_gradient = _unary("StopGradient")
zeros_like = _unary("ZerosLike")
ones_like = _unary("OnesLike")
negative = _unary("Neg")
abs = _unary("Abs")
sign = _unary("Sign")
floor = _of_floats("Floor")
ceil = _of_floats("Ceil")
square = _unary("Square")
sqrt = _of_floats("Sqrt")
exp = _of_floats("Exp")
log = _of_floats("Log")
log1p = _of_floats("Log1p")
sin = _of_floats("Sin")
cos = _of_floats("Cos")
tanh = _of_floats("Tanh")
sigmoid = _of_floats("Sigmoid")
relu = _unary("Relu")
softplus = _of_floats("Softplus")
softmax = _of_floats("Softmax")
log_softmax = _of_floats("LogSoftmax")
isnan = _of_floats("IsNan")
isfinite = _of_floats("IsFinite")
logical_not = _unary("LogicalNot")

add = _binary("AddV2")
subtract = _binary("Sub")
multiply = _binary("Mul")
floor_divide = _binary("FloorDiv")
mod = _binary("FloorMod")
power = _binary("Pow")
maximum = _binary("Maximum")
minimum = _binary("Minimum")
equal = _binary("Equal")
not_equal = _binary("NotEqual")
less = _binary("Less")
less_equal = _binary("LessEqual")
greater = _binary("Greater")
greater_equal = _binary("GreaterEqual")
logical_and = _binary("LogicalAnd")
logical_or = _binary("LogicalOr")

sum = _reduction("Sum")
mean = _reduction("Mean")
prod = _reduction("Prod")
max = _reduction("Max")
min = _reduction("Min")
any = _reduction("Any")
all = _reduction("All")


def divide(x: Value, y: Value, /, *, name: str | None = None) -> Tensor:
    """As in numpy, an integer tensor is divided as float64, by integers or by any bare number."""
    typed = [value for value in (x, y) if isinstance(value, Tensor | np.ndarray)]
    if builtins.all(map(_is_whole, typed or (x, y))):
        x, y = (
            value.astype("float64") if isinstance(value, Tensor) else np.asarray(value, "float64")
            for value in (x, y)
        )
    return op("RealDiv", x, y, name=name)


def where(condition: Value, x: Value, y: Value, *, name: str | None = None) -> Tensor:
    return op("SelectV2", condition, x, y, name=name)


def clip(x: Value, low: Value, high: Value, *, name: str | None = None) -> Tensor:
    return minimum(maximum(x, low), high, name=name)


def argmax(x: Value, axis: int | None = None, *, name: str | None = None) -> Tensor:
    return _position("ArgMax", x, axis, name)


def argmin(x: Value, axis: int | None = None, *, name: str | None = None) -> Tensor:
    return _position("ArgMin", x, axis, name)


def _position(type: str, x: Value, axis: int | None, name: str | None) -> Tensor:
    return op(type, arrays.reshape(x, -1) if axis is None else x, axis or 0, name=name)


def matmul(a: Value, b: Value, /, *, name: str | None = None) -> Tensor:
    """numpy's product: of vectors, of matrices, or of stacks of matrices, which broadcast."""
    rank_a, rank_b = (x.ndim if isinstance(x, Tensor) else np.ndim(x) for x in (a, b))
    if not rank_a or not rank_b:
        raise UsageError("a matrix product takes no scalars; use *")
    if rank_a == 1:
        row = arrays.expand_dims(a, 0) if isinstance(a, Tensor | np.ndarray) else [a]
        return arrays.squeeze(matmul(row, b), -1 if rank_b == 1 else -2, name=name)
    if rank_b == 1:
        column = b[:, None] if isinstance(b, Tensor | np.ndarray) else [[item] for item in b]
        return arrays.squeeze(matmul(a, column), -1, name=name)
    return op("MatMul" if rank_a == rank_b == 2 else "BatchMatMulV2", a, b, name=name)


def softmax_cross_entropy(logits: Value, labels: Value, *, name: str | None = None) -> Tensor:
    """The loss of each row. A label is the number of a class, or a row of probabilities."""
    sparse = "Sparse" if _is_whole(labels) else ""
    return op(f"{sparse}SoftmaxCrossEntropyWithLogits", logits, labels, name=name)[0]
