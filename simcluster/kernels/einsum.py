"""Einsum as one matrix product between transposed operands.

An axis has a label: its letter, or under an ellipsis its negative position from the ellipsis's end.
"""

from __future__ import annotations

import functools
import math

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.matmul import multiply_stacks
from simcluster.kernels.numeric import widened
from simcluster.kernels.registry import Array, Kernel, Namespace, op_factory
from simcluster.wire.dtypes import DType

_Label = str | int
_Labels = list[_Label]
_Sizes = dict[_Label, int]


@op_factory("Einsum", "inputs: N*T -> output: T")
def einsum(*, xp: Namespace, T: DType, equation: str) -> Kernel:
    return widened(
        lambda *operands: _plan(xp, equation, *[x.shape for x in operands])(*operands), T
    )


@functools.lru_cache(maxsize=1024)
def _plan(xp: Namespace, equation: str, *shapes: tuple[int, ...]) -> Kernel:
    inputs, output = _parse(equation, shapes)
    sizes = [_sizes(labels, shape) for labels, shape in zip(inputs, shapes, strict=True)]
    distinct = list(dict.fromkeys(output))
    if len(inputs) == 1:
        contract = _arrange(inputs[0], distinct, xp)
    else:
        contract = _product(inputs, sizes, distinct, xp)
    if distinct == output:
        return contract
    return lambda *operands: _onto_diagonal(contract(*operands), distinct, output, xp)


def _parse(equation: str, shapes: tuple[tuple[int, ...], ...]) -> tuple[list[_Labels], _Labels]:
    left, arrow, right = equation.partition("->")
    terms = left.split(",")
    if not arrow or len(terms) != len(shapes) or len(terms) > 2:
        raise InvalidArgumentError(f"{equation!r} is no equation for {len(shapes)} operands")
    spare = [len(s) - len(term.replace("...", "")) for term, s in zip(terms, shapes, strict=True)]
    inputs = [_labels(term, count) for term, count in zip(terms, spare, strict=True)]
    output = _labels(right, max(spare))
    if not set(output) <= {label for labels in inputs for label in labels}:
        raise InvalidArgumentError(f"the output of {equation!r} has a label that no input has")
    return inputs, output


def _labels(term: str, spare_axes: int) -> _Labels:
    before, ellipsis, after = term.partition("...")
    if spare_axes < 0 or (spare_axes and not ellipsis) or "." in before + after:
        raise InvalidArgumentError(f"the subscripts {term!r} do not fit the ranks of the operands")
    return [*before, *range(-spare_axes, 0), *after]


def _sizes(labels: _Labels, shape: tuple[int, ...]) -> _Sizes:
    sizes: _Sizes = {}
    for label, size in zip(labels, shape, strict=True):
        if sizes.setdefault(label, size) != size:
            raise InvalidArgumentError(f"axis {label} has the sizes {sizes[label]} and {size}")
    return sizes


def _arrange(labels: _Labels, wanted: _Labels, xp: Namespace) -> Kernel:
    """Put the wanted axes of one operand in order, after taking diagonals and summing the rest."""
    positions = [labels.index(label) for label in wanted]
    if len(labels) == len(wanted):
        return lambda x: x.transpose(positions)
    firsts = [labels.index(label) for label in labels]
    return lambda x: xp.einsum(x, firsts, positions)


def _product(inputs: list[_Labels], sizes: list[_Sizes], output: _Labels, xp: Namespace) -> Kernel:
    (x_labels, y_labels), (x_sizes, y_sizes) = inputs, sizes
    shared = [label for label in x_sizes if label in y_sizes]
    for label in shared:
        if isinstance(label, str):
            _sizes([label, label], (x_sizes[label], y_sizes[label]))
    inner = [label for label in shared if label not in output]
    batch = [label for label in output if label in shared]
    rows = [label for label in output if label not in y_sizes]
    columns = [label for label in output if label not in x_sizes]
    if rows and columns and output[-1] == rows[-1]:
        # The other way round, the result's last axis is contiguous.
        swapped = _product(inputs[::-1], sizes[::-1], output, xp)
        return lambda x, y: swapped(y, x)

    arrange_x = _arrange(x_labels, batch + rows + inner, xp)
    arrange_y = _arrange(y_labels, batch + inner + columns, xp)
    x_shape = _stack_shape(x_sizes, batch, rows, inner)
    y_shape = _stack_shape(y_sizes, batch, inner, columns)
    free_shape = (*(x_sizes[label] for label in rows), *(y_sizes[label] for label in columns))
    order = [(batch + rows + columns).index(label) for label in output]

    def kernel(x: Array, y: Array) -> Array:
        z = multiply_stacks(arrange_x(x).reshape(x_shape), arrange_y(y).reshape(y_shape))
        return z.reshape(z.shape[:-2] + free_shape).transpose(order)

    return kernel


def _stack_shape(sizes: _Sizes, batch: _Labels, *merged: _Labels) -> list[int]:
    """Batch axes stay apart: BLAS can then read a transposed operand where it lies."""
    groups = [*([label] for label in batch), *merged]
    return [math.prod(sizes[label] for label in group) for group in groups]


def _onto_diagonal(x: Array, distinct: _Labels, output: _Labels, xp: Namespace) -> Array:
    """A label that the output repeats, as the gradient of a trace does."""
    sources = [distinct.index(label) for label in output]
    result = xp.zeros([x.shape[source] for source in sources], x.dtype)
    xp.einsum(result, sources, list(range(x.ndim)))[...] = x
    return result
