"""How each op passes the gradient of its output on to one of its inputs.

A rule is called only for the inputs that need a gradient. It uses static shapes where it can,
because every op that it leaves out is saved at every step.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from simcluster.errors import UsageError
from simcluster.graph.builder import arrays, maths, shapes
from simcluster.graph.builder.core import Dims, Operation, Tensor, Value
from simcluster.graph.builder.emit import op
from simcluster.graph.builder.indexing import MASKS, take


class SparseGradient(NamedTuple):
    """The gradient of a variable: zero but in these rows. Values with one index add up."""

    indices: Tensor
    values: Tensor

    def dense(self, rows: Value) -> Tensor:
        return op("UnsortedSegmentSum", self.values, self.indices, rows)

    def deduplicated(self) -> SparseGradient:
        indices, positions = op("Unique", self.indices)
        return SparseGradient(indices, self._replace(indices=positions).dense(op("Size", indices)))


Gradient = Tensor | SparseGradient
Rule = Callable[[Operation, Tensor, int], Gradient]
"""Takes the op, the gradient of its first output, and the number of an input."""

RULES: dict[str, Rule] = {}
FLAT = {"StopGradient", "ZerosLike", "OnesLike", "Sign", "Floor", "Ceil", "Round", "FloorDiv"}
"""Ops whose gradient is zero wherever they have one."""


def _rule(ops: str) -> Callable[[Rule], Rule]:
    def define(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops.split(), rule))
        return rule

    return define


def _elementwise(ops: str, *formulas: Callable[..., Tensor] | None) -> None:
    """One formula for each input, of the gradient, the inputs and the output."""

    @_rule(ops)
    def rule(forward: Operation, grad: Tensor, index: int) -> Tensor:
        formula, x = formulas[index], forward.inputs[index]
        assert formula, "only floating-point inputs need a gradient"
        others = [other.shape for other in forward.inputs if other is not x]
        return _unbroadcast(formula(grad, *forward.inputs, forward.outputs[0]), x, others)


def _shape(x: Tensor) -> Value:
    return x.shape if shapes.is_static(x.shape) else arrays.shape(x)


def _size(x: Tensor, axis: int) -> Value:
    size = x.dims[axis]
    return arrays.shape(x)[axis] if size is None else size


def _reshape_like(grad: Tensor, x: Tensor) -> Tensor:
    if x.shape is not None and x.shape.count(None) == 1 and 0 not in x.shape:
        return arrays.reshape(grad, [-1 if size is None else size for size in x.shape])
    return arrays.reshape(grad, _shape(x))


def _stretched_axes(own: Dims | None, others: list[Dims | None]) -> list[int] | None:
    """The axes, from the end, on which `own` may be broadcast; None if only a step can tell."""
    known = [shape for shape in others if shape is not None]
    if own is None or len(known) < len(others):
        return [] if all(shape == () for shape in others) else None
    axes = []
    for axis in range(-max(map(len, [own, *known])), 0):
        if -axis > len(own):
            axes.append(axis)
        elif any(shape[axis] != 1 for shape in known if -axis <= len(shape)):
            if own[axis] is None:
                return None
            if own[axis] == 1:
                axes.append(axis)
    return axes


def _unbroadcast(grad: Tensor, x: Tensor, others: list[Dims | None]) -> Tensor:
    """Sum over the copies that were made of `x` to match these shapes."""
    axes = _stretched_axes(x.shape, others)
    if axes is None:
        shape = _shape(x)
        found = op("BroadcastGradientArgs", shape, arrays.shape(grad))[0]
        return arrays.reshape(op("Sum", grad, found), shape)
    if not axes:
        return grad
    added = [axis for axis in axes if -axis > x.ndim]
    total = maths.sum(grad, axes, keepdims=not added)
    return _reshape_like(total, x) if added and added != axes else total


def _constant_ints(forward: Operation, index: int) -> tuple[int, ...]:
    values = shapes.known_ints(forward.inputs[index])
    if not shapes.is_static(values):
        raise UsageError(f"the gradient of {forward!r} needs input {index} to be a constant")
    return values


_elementwise("Identity EnsureShape ReadVariableOp", lambda g, x, y: g)
_elementwise("Cast", lambda g, x, y: g.astype(x.dtype))
_elementwise("Neg", lambda g, x, y: -g)
_elementwise("Abs", lambda g, x, y: g * maths.sign(x))
_elementwise("Square", lambda g, x, y: g * 2 * x)
_elementwise("Sqrt", lambda g, x, y: g * 0.5 / y)
_elementwise("Exp", lambda g, x, y: g * y)
_elementwise("Log", lambda g, x, y: g / x)
_elementwise("Log1p", lambda g, x, y: g / (1 + x))
_elementwise("Sin", lambda g, x, y: g * maths.cos(x))
_elementwise("Cos", lambda g, x, y: -g * maths.sin(x))
_elementwise("Tanh", lambda g, x, y: op("TanhGrad", y, g))
_elementwise("Sigmoid", lambda g, x, y: op("SigmoidGrad", y, g))
_elementwise("Relu", lambda g, x, y: op("ReluGrad", g, y))
_elementwise("Softplus", lambda g, x, y: g * maths.sigmoid(x))
_elementwise("Softmax", lambda g, x, y: (g - (g * y).sum(-1, keepdims=True)) * y)
_elementwise("LogSoftmax", lambda g, x, y: g - g.sum(-1, keepdims=True) * maths.exp(y))

_elementwise("Add AddV2", lambda g, x, y, z: g, lambda g, x, y, z: g)
_elementwise("Sub", lambda g, x, y, z: g, lambda g, x, y, z: -g)
_elementwise("Mul", lambda g, x, y, z: g * y, lambda g, x, y, z: g * x)
_elementwise("RealDiv", lambda g, x, y, z: g / y, lambda g, x, y, z: -g * z / y)
_elementwise("FloorMod", lambda g, x, y, z: g, lambda g, x, y, z: -g * (x // y))
_elementwise(
    "Pow",
    lambda g, x, y, z: g * y * x ** (y - 1),
    lambda g, x, y, z: g * z * maths.log(maths.where(x > 0, x, 1)),
)
_elementwise(
    "Maximum",
    lambda g, x, y, z: maths.where(x >= y, g, 0),
    lambda g, x, y, z: maths.where(x >= y, 0, g),
)
_elementwise(
    "Minimum",
    lambda g, x, y, z: maths.where(x <= y, g, 0),
    lambda g, x, y, z: maths.where(x <= y, 0, g),
)
_elementwise(
    "SelectV2",
    None,
    lambda g, condition, x, y, z: maths.where(condition, g, 0),
    lambda g, condition, x, y, z: maths.where(condition, 0, g),
)
_rule("AddN")(lambda forward, grad, index: grad)


@_rule("MatMul BatchMatMulV2")
def _matmul(forward: Operation, grad: Tensor, index: int) -> Tensor:
    type = forward.node.op
    flags = ("transpose_a", "transpose_b") if type == "MatMul" else ("adj_x", "adj_y")
    flipped = [forward.node.attrs.get(flag, False) for flag in flags]
    x, other = forward.inputs[index], forward.inputs[1 - index]
    factors = [(other, not flipped[1 - index])]
    factors.insert(index, (grad, False))
    if flipped[index]:
        factors = [(factor, not flip) for factor, flip in reversed(factors)]
    operands, flips = zip(*factors, strict=True)
    product = op(type, *operands, **dict(zip(flags, flips, strict=True)))
    return product if type == "MatMul" else _unbroadcast(product, x, [(*other.dims[:-2], 1, 1)])


@_rule("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits")
def _cross_entropy(forward: Operation, grad: Tensor, index: int) -> Tensor:
    slope = -maths.log_softmax(forward.inputs[0]) if index else forward.outputs[1]
    return arrays.expand_dims(grad, 1) * slope


def _reduced_axes(forward: Operation) -> list[int]:
    return sorted(axis % forward.inputs[0].ndim for axis in _constant_ints(forward, 1))


def _unreduced(forward: Operation, value: Tensor) -> Tensor:
    """Make a value of the reduction's output shape broadcast against its input."""
    axes = _reduced_axes(forward)
    if forward.node.attrs.get("keep_dims") or axes == list(range(len(axes))):
        return value
    for axis in axes:
        value = arrays.expand_dims(value, axis)
    return value


@_rule("Sum Mean")
def _sum(forward: Operation, grad: Tensor, index: int) -> Tensor:
    x, axes = forward.inputs[0], _reduced_axes(forward)
    if not axes:
        return grad
    shape = _shape(x)
    if forward.node.op == "Mean":
        sizes = tuple(x.dims[axis] for axis in axes)
        if shapes.is_static(sizes):
            grad /= math.prod(sizes)
        else:
            count = op("Size", x) if len(axes) == x.ndim else maths.prod(take(shape, axes))
            grad /= count.astype(x.dtype)
    return arrays.broadcast_to(_unreduced(forward, grad), shape)


@_rule("Max Min")
def _extreme(forward: Operation, grad: Tensor, index: int) -> Tensor:
    """Equal winners share the gradient."""
    x = forward.inputs[0]
    winners = maths.equal(x, _unreduced(forward, forward.outputs[0])).astype(x.dtype)
    return winners * (
        _unreduced(forward, grad) / winners.sum(_reduced_axes(forward), keepdims=True)
    )


@_rule("Reshape ExpandDims Squeeze")
def _reshape(forward: Operation, grad: Tensor, index: int) -> Tensor:
    return _reshape_like(grad, forward.inputs[0])


@_rule("BroadcastTo")
def _broadcast_to(forward: Operation, grad: Tensor, index: int) -> Tensor:
    return _unbroadcast(grad, forward.inputs[0], [forward.outputs[0].shape])


@_rule("Transpose")
def _transpose(forward: Operation, grad: Tensor, index: int) -> Tensor:
    order = _constant_ints(forward, 1)
    return arrays.transpose(grad, [order.index(axis) for axis in range(len(order))])


def _along(grad: Tensor, axis: int, key: Any) -> Tensor:
    whole = slice(None)
    return grad[(*[whole] * axis, key) if axis >= 0 else (..., key, *[whole] * (-axis - 1))]


@_rule("Pack")
def _pack(forward: Operation, grad: Tensor, index: int) -> Tensor:
    return _along(grad, forward.node.attrs.get("axis", 0), index)


@_rule("ConcatV2")
def _concat(forward: Operation, grad: Tensor, index: int) -> Tensor:
    parts = forward.inputs[:-1]
    (axis,) = _constant_ints(forward, len(parts))
    start = sum(_size(part, axis) for part in parts[:index])
    stop = None if index == len(parts) - 1 else start + _size(parts[index], axis)
    return _along(grad, axis, slice(start, stop))


@_rule("StridedSlice")
def _strided_slice(forward: Operation, grad: Tensor, index: int) -> Tensor:
    x, *bounds = forward.inputs
    shape = _shape(x)
    shape = shape.astype(bounds[0].dtype) if isinstance(shape, Tensor) else shape
    masks = {mask: forward.node.attrs.get(mask, 0) for mask in MASKS}
    return op("StridedSliceGrad", shape, *bounds, grad, **masks)


@_rule("GatherV2 ResourceGather")
def _gather(forward: Operation, grad: Tensor, index: int) -> Gradient:
    x, indices = forward.inputs[:2]
    if forward.node.attrs.get("batch_dims"):
        raise UsageError(f"there is no gradient rule for {forward!r} with batch_dims")
    if forward.node.op == "ResourceGather":
        if indices.shape is not None and len(indices.shape) == 1:
            return SparseGradient(indices, grad)
        return SparseGradient(indices.reshape(-1), grad.reshape(-1, *x.dims[1:]))
    axis = _constant_ints(forward, 2)[0] % x.ndim
    if axis == 0:
        return SparseGradient(indices, grad).dense(_size(x, 0))
    end, rank = axis + indices.ndim, forward.outputs[0].ndim
    rows_first = arrays.transpose(grad, [*range(axis, end), *range(axis), *range(end, rank)])
    total = SparseGradient(indices, rows_first).dense(_size(x, axis))
    return arrays.transpose(total, [*range(1, axis + 1), 0, *range(axis + 1, x.ndim)])
