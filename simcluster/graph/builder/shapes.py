"""What is known of an op's output shapes as the graph is built, and what is already wrong."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

from simcluster.errors import UsageError
from simcluster.graph.builder.core import Dims, Tensor
from simcluster.wire.dtypes import Shape

Rule = Callable[..., Any]
"""Takes the inputs and the attributes. Returns a shape, or a list of them for several outputs."""

_RULES: dict[str, Rule] = {}


class _Unknown(Exception):
    """A rule needs something that only the step will know."""


def infer(op: str, inputs: Sequence[Tensor], attrs: dict[str, Any]) -> list[Dims | None]:
    """The shape of each output, or nothing if there is nothing to say."""
    try:
        result = _RULES[op](*inputs, **attrs) if op in _RULES else None
    except _Unknown:
        return []
    return [] if result is None else result if isinstance(result, list) else [result]


def declared(shape: Any) -> Dims | None:
    """Check a shape that the user wrote."""
    if shape is None:
        return None
    sizes = shape if isinstance(shape, list | tuple) else [shape]
    if any(not isinstance(s, numbers.Integral) or int(s) < 0 for s in sizes if s is not None):
        raise UsageError(f"{shape!r} is not a shape; write one like (None, 64)")
    return tuple(None if size is None else int(size) for size in sizes)


def is_static(shape: Dims | None) -> TypeGuard[tuple[int, ...]]:
    return shape is not None and None not in shape


def axis_index(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise UsageError(f"axis {axis} is out of range for {rank} dimensions")
    return axis % rank


def known_ints(tensor: Tensor) -> Dims | None:
    """The items of an integer scalar or vector, as far as they are known."""
    node, inputs = tensor.op.node, tensor.op.inputs
    if node.op == "Const":
        return tuple(node.attrs["value"].ravel().tolist())
    if node.op == "Shape":
        return inputs[0].shape
    if node.op == "Pack" and all(item.shape == () for item in inputs):
        return tuple((known_ints(item) or (None,))[0] for item in inputs)
    return (None,) * math.prod(tensor.shape) if is_static(tensor.shape) else None


def merged(*shapes: Dims | None) -> Dims | None:
    """All that is known of a shape that must be each of these."""
    known = [shape for shape in shapes if shape is not None]
    sizes = [set(column) - {None} for column in zip(*known, strict=False)]
    if len({*map(len, known)}) > 1 or any(len(found) > 1 for found in sizes):
        raise UsageError(f"the shapes {_listed(*known)} do not match")
    return tuple(min(found, default=None) for found in sizes) if known else None


def _listed(*shapes: Dims | None) -> str:
    return " and ".join(str(Shape(shape)) for shape in shapes)


def _known(dims: Dims | None) -> Dims:
    if dims is None:
        raise _Unknown
    return dims


def _ints(tensor: Tensor) -> tuple[int, ...]:
    if not is_static(values := known_ints(tensor)):
        raise _Unknown
    return values


def _broadcast(*shapes: Dims) -> Dims:
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        sizes = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
        if len(known := sizes - {None}) > 1:
            raise UsageError(f"the shapes {_listed(*shapes)} do not broadcast")
        result.append((known or sizes or {1}).pop())
    return tuple(result)


def _rule(ops: str) -> Callable[[Rule], Rule]:
    def define(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(ops.split(), rule))
        return rule

    return define


_rule("Const")(lambda value, **_: value.shape)
_rule("Placeholder VarHandleOp")(lambda shape=Shape(), **_: shape.dims)
_rule("EnsureShape")(lambda x, shape, **_: merged(x.shape, shape.dims))
_rule("Shape")(lambda x, **_: (None if x.shape is None else len(x.shape),))
_rule("Size Rank")(lambda x, **_: ())
_rule("Unique")(lambda x, **_: [(None,), x.shape])
_rule("AddN")(lambda *inputs, **_: merged(*(x.shape for x in inputs)))
_rule(
    "Identity StopGradient ReadVariableOp Cast ZerosLike OnesLike Neg Abs Sign Floor Ceil Round "
    "Square Sqrt Rsqrt Reciprocal Exp Expm1 Log Log1p Sin Cos Tanh Sigmoid Relu Softplus Softmax "
    "LogSoftmax LogicalNot IsNan IsFinite ReluGrad TanhGrad SigmoidGrad"
)(lambda x, *others, **_: x.shape)
_rule(
    "Add AddV2 Sub Mul RealDiv FloorDiv FloorMod Pow Maximum Minimum SelectV2 Equal NotEqual "
    "Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr"
)(lambda *inputs, **_: _broadcast(*(_known(x.shape) for x in inputs)))


@_rule("Fill RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal")
def _filled(shape: Tensor, *others: Tensor, **_: Any) -> Dims | None:
    return declared(known_ints(shape))


@_rule("BroadcastTo")
def _broadcast_to(x: Tensor, shape: Tensor, **_: Any) -> Dims | None:
    target = _known(_filled(shape))
    return merged(target, _broadcast(x.shape or (), target))


@_rule("Range")
def _range(*bounds: Tensor, **_: Any) -> Dims:
    if any(bound.op.node.op != "Const" for bound in bounds):
        return (None,)
    start, stop, step = (bound.op.node.attrs["value"] for bound in bounds)
    if not step or (stop - start) / step < 0:
        raise UsageError(f"steps of {step} do not lead from {start} to {stop}")
    return (math.ceil((stop - start) / step),)


@_rule("Sum Mean Max Min Prod Any All ArgMax ArgMin")
def _reduction(x: Tensor, axes: Tensor, keep_dims: bool = False, **_: Any) -> Dims:
    dims = _known(x.shape)
    reduced = [axis_index(axis, len(dims)) for axis in _ints(axes)]
    if len(set(reduced)) < len(reduced):
        raise UsageError(f"the axes {reduced} repeat")
    if keep_dims:
        return tuple(1 if axis in reduced else size for axis, size in enumerate(dims))
    return tuple(size for axis, size in enumerate(dims) if axis not in reduced)


@_rule("MatMul BatchMatMulV2")
def _matmul(a: Tensor, b: Tensor, **attrs: Any) -> Dims:
    left, right = _known(a.shape), _known(b.shape)
    if min(len(left), len(right)) >= 2:
        rows, inner = left[:-3:-1] if attrs.get("transpose_a", attrs.get("adj_x")) else left[-2:]
        depth, cols = right[:-3:-1] if attrs.get("transpose_b", attrs.get("adj_y")) else right[-2:]
        if inner == depth or None in (inner, depth):
            return (*_broadcast(left[:-2], right[:-2]), rows, cols)
    raise UsageError(f"cannot multiply matrices of the shapes {_listed(left, right)}")


@_rule("SoftmaxCrossEntropyWithLogits")
def _cross_entropy(logits: Tensor, labels: Tensor, **_: Any) -> list[Dims]:
    dims = _known(merged(logits.shape, labels.shape, (None, None)))
    return [dims[:1], dims]


@_rule("SparseSoftmaxCrossEntropyWithLogits")
def _sparse_cross_entropy(logits: Tensor, labels: Tensor, **_: Any) -> list[Dims]:
    dims = _known(merged(logits.shape, (None, None)))
    rows = _known(merged(dims[:1], labels.shape))
    return [rows, rows + dims[1:]]


@_rule("Reshape")
def _reshape(x: Tensor, shape: Tensor, **_: Any) -> Dims:
    target = _known(known_ints(shape))
    free = target.count(-1)
    fits = free <= 1 and all(size is None or size >= -1 for size in target)
    filler = None
    if fits and is_static(x.shape) and is_static(target):
        size, taken = math.prod(x.shape), abs(math.prod(target))
        filler = size // taken if free and taken else 1
        fits = filler * taken == size
    if not fits:
        raise UsageError(f"cannot reshape {Shape(x.shape)} to {Shape(target)}")
    return tuple(filler if size == -1 else size for size in target)


@_rule("Transpose")
def _transpose(x: Tensor, perm: Tensor, **_: Any) -> Dims:
    dims, order = _known(x.shape), _ints(perm)
    if sorted(order) != list(range(len(dims))):
        raise UsageError(f"{list(order)} is not an order of {len(dims)} axes")
    return tuple(dims[axis] for axis in order)


def _inserted(dims: Dims, axis: int, size: int | None) -> Dims:
    axis = axis_index(axis, len(dims) + 1)
    return (*dims[:axis], size, *dims[axis:])


@_rule("ExpandDims")
def _expand_dims(x: Tensor, axis: Tensor, **_: Any) -> Dims:
    return _inserted(_known(x.shape), _ints(axis)[0], 1)


@_rule("Pack")
def _pack(*items: Tensor, axis: int = 0, **_: Any) -> Dims:
    return _inserted(_known(merged(*(item.shape for item in items))), axis, len(items))


@_rule("OneHot")
def _one_hot(indices: Tensor, depth: Tensor, *values: Tensor, axis: int = -1, **_: Any) -> Dims:
    return _inserted(_known(indices.shape), axis, _known(_filled(depth))[0])


@_rule("Squeeze")
def _squeeze(x: Tensor, squeeze_dims: Sequence[int] = (), **_: Any) -> Dims | None:
    dims = _known(x.shape)
    if not squeeze_dims:
        return tuple(size for size in dims if size != 1) if is_static(dims) else None
    axes = {axis_index(axis, len(dims)) for axis in squeeze_dims}
    if any(dims[axis] not in (1, None) for axis in axes):
        raise UsageError(f"the axes {sorted(axes)} of {Shape(dims)} are not all of size 1")
    return tuple(size for axis, size in enumerate(dims) if axis not in axes)


@_rule("ConcatV2")
def _concat(*inputs: Tensor, **_: Any) -> Dims:
    parts = [_known(part.shape) for part in inputs[:-1]]
    axis = axis_index(_ints(inputs[-1])[0], min(map(len, parts)))
    others = _known(merged(*((*dims[:axis], None, *dims[axis + 1 :]) for dims in parts)))
    sizes = tuple(dims[axis] for dims in parts)
    return (*others[:axis], sum(sizes) if is_static(sizes) else None, *others[axis + 1 :])


@_rule("GatherV2 ResourceGather")
def _gather(x: Tensor, indices: Tensor, *given: Tensor, batch_dims: int = 0, **_: Any) -> Dims:
    dims = _known(x.shape)
    axis = axis_index(_ints(given[0])[0] if given else batch_dims, len(dims))
    return dims[:axis] + _known(indices.shape)[batch_dims:] + dims[axis + 1 :]


@_rule("AssignVariableOp AssignAddVariableOp AssignSubVariableOp")
def _assign(handle: Tensor, value: Tensor, **_: Any) -> None:
    merged(handle.shape, value.shape)


@_rule("ResourceScatterAdd ResourceScatterSub")
def _scatter(handle: Tensor, indices: Tensor, updates: Tensor, **_: Any) -> None:
    if updates.shape != ():
        merged(_gather(handle, indices), updates.shape)


@_rule("UnsortedSegmentSum")
def _segment_sum(data: Tensor, ids: Tensor, count: Tensor, **_: Any) -> Dims:
    return _known(known_ints(count)) + _known(data.shape)[len(_known(ids.shape)) :]


@_rule("StridedSlice")
def _strided_slice(x: Tensor, *bounds: Tensor, **masks: Any) -> Dims:
    def marked(mask: str, position: int) -> bool:
        return bool(masks.get(f"{mask}_mask", 0) >> position & 1)

    remaining = list(_known(x.shape))
    specs = list(zip(*(_known(known_ints(bound)) for bound in bounds), strict=True))
    indexed = sum(not (marked("new_axis", i) or marked("ellipsis", i)) for i in range(len(specs)))
    if (skipped := len(remaining) - indexed) < 0:
        raise UsageError(f"too many indices for the shape {Shape(x.shape)}")
    result: list[int | None] = []
    for i, (start, stop, step) in enumerate(specs):
        if marked("ellipsis", i):
            result += [remaining.pop(0) for _ in range(skipped)]
        elif marked("new_axis", i):
            result.append(1)
        elif marked("shrink_axis", i):
            size = remaining.pop(0)
            if size is not None and start is not None and not -size <= start < size:
                raise UsageError(f"index {start} is out of range for the size {size}")
        elif step == 0:
            raise UsageError("the step of a slice cannot be zero")
        elif (size := remaining.pop(0)) is None or None in (start, stop, step):
            result.append(None)
        else:
            start, stop = None if marked("begin", i) else start, None if marked("end", i) else stop
            result.append(len(range(size)[start:stop:step]))
    return (*result, *remaining)
