"""Turn one update rule into its ops: dense and sparse, on resources and on references.

    @update_rule("Momentum", slots=1)
    def momentum(out, var, accum, lr, grad, momentum, *, xp, use_nesterov=False): ...

After `out`, a rule's parameters are the op's inputs in order: the variable, its slots, and then
scalars with `grad` among them. It is given a block of each array at a time. It updates the slots in
place and writes the variable's new value to `out`, which may be `var` itself.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simcluster.errors import InternalError, InvalidArgumentError, UnimplementedError
from simcluster.kernels.registry import Array, Attrs, Kernel, Namespace, op_factory
from simcluster.kernels.rows import as_rows, checked_rows, group_rows, put_rows, rounds
from simcluster.kernels.variable import Variable, packed
from simcluster.kernels.variable_ops import check_fits, checked_shape

Rule = Callable[..., None]
Signs = Callable[[Attrs, bool], dict[str, str]]
"""From the attributes and whether the op is sparse, the sign that each scalar must have."""

# The blocks of a rule's operands and temporaries stay in a core's own cache together.
_BLOCK_BYTES = 1 << 17
_INPUT_TYPES = {"indices": "Tindices", "global_step": "int64"}
_SIGN_CHECKS = {
    "positive": lambda value: value > 0,
    "non-negative": lambda value: value >= 0,
    "non-positive": lambda value: value <= 0,
}


def update_rule(
    name: str,
    *,
    slots: int = 0,
    dense: bool = True,
    sparse: bool = True,
    references: bool = True,
    signs: Signs = lambda attrs, is_sparse: {},
) -> Callable[[Rule], Rule]:
    def define(rule: Rule) -> Rule:
        inputs = rule.__code__.co_varnames[1 : rule.__code__.co_argcount]
        for is_sparse in [False] * dense + [True] * sparse:
            for is_resource in [True] + [False] * references:
                _define_op(name, rule, inputs, slots + 1, signs, is_sparse, is_resource)
        return rule

    return define


def _define_op(
    name: str,
    rule: Rule,
    inputs: tuple[str, ...],
    count: int,
    signs: Signs,
    is_sparse: bool,
    is_resource: bool,
) -> None:
    names = inputs[count:]
    grad_at = names.index("grad")
    apply = _apply_sparse if is_sparse else _apply_dense
    operand_names = [*names[: grad_at + 1], *["indices"] * is_sparse, *names[grad_at + 1 :]]
    signature = ", ".join(
        [f"{each}: {'resource' if is_resource else '&T'}" for each in inputs[:count]]
        + [f"{each}: {_INPUT_TYPES.get(each, 'T')}" for each in operand_names]
    )

    @op_factory(
        f"{'Resource' * is_resource}{'Sparse' * is_sparse}Apply{name}",
        f"{signature} ->" if is_resource else f"{signature} -> out: &T",
        stateful=True,
    )
    @functools.wraps(rule)  # The registry binds the rule's keyword parameters.
    def bind(**settings: Any) -> Kernel:
        xp, bound = settings["xp"], functools.partial(rule, **settings)
        scalars = [
            (at, each, signs(settings, is_sparse).get(each))
            for at, each in enumerate(operand_names)
            if each not in ("grad", "indices")
        ]

        def kernel(*values: Any) -> Variable | None:
            variables, operands = values[:count], list(values[count:])
            for variable in variables:
                if is_resource and not variable.initialized:
                    # Unlike TensorFlow's other ops on resources, which say NOT_FOUND.
                    raise InternalError(f"variable {variable.name} is uninitialized")
            if count > 1 and len(set(variables)) < count:
                raise UnimplementedError("a variable and its slots must be different variables")
            for at, scalar, sign in scalars:
                operands[at] = _checked_scalar(scalar, operands[at], sign)
            apply(xp, bound, variables, operands, grad_at)
            return None if is_resource else variables[0]

        return kernel


def _checked_scalar(name: str, value: Array, sign: str | None) -> Array:
    if value.ndim:
        raise InvalidArgumentError(f"{name} is not a scalar: it has shape {list(value.shape)}")
    if sign and not _SIGN_CHECKS[sign](value):
        raise InvalidArgumentError(f"{name} must be {sign}, not {value}")
    # Arithmetic on numpy scalars is many times faster than on 0-d arrays.
    return value[()] if type(value) is np.ndarray else value


def _apply_dense(
    xp: Namespace, rule: Rule, variables: Sequence[Variable], operands: list[Array], grad_at: int
) -> None:
    grad = operands[grad_at]
    for variable in variables:
        check_fits(variable, grad)
    old, new = variables[0].rewrite()
    arrays = [new, old, *[slot.mutable() for slot in variables[1:]]]
    if grad.ndim and (grad.nbytes <= _BLOCK_BYTES or xp is not np):
        rule(*arrays, *operands)
        return
    arrays, grad = [array.ravel() for array in arrays], grad.ravel()
    step = _BLOCK_BYTES // grad.itemsize
    for start in range(0, len(grad), step):
        block = slice(start, start + step)
        operands[grad_at] = grad[block]
        rule(*[array[block] for array in arrays], *operands)


def _apply_sparse(
    xp: Namespace, rule: Rule, variables: Sequence[Variable], operands: list[Array], grad_at: int
) -> None:
    grad, indices = operands[grad_at], operands.pop(grad_at + 1)
    shape, *slot_shapes = (checked_shape(variable, grad.dtype) for variable in variables)
    if any(slot_shape != shape for slot_shape in slot_shapes):
        raise InvalidArgumentError(f"variable {variables[0].name} and its slots differ in shape")
    if not shape or indices.ndim != 1 or grad.shape != indices.shape + shape[1:]:
        raise InvalidArgumentError(
            f"a gradient of shape {list(grad.shape)} with indices of shape {list(indices.shape)} "
            f"does not fit variable {variables[0].name} of shape {list(shape)}"
        )
    rows, grad = checked_rows(xp, indices, shape[0]), as_rows(packed(grad))
    tables = [as_rows(variable.mutable()) for variable in variables]
    for positions in rounds(xp, group_rows(xp, rows), grad.shape[1] * grad.itemsize):
        targets = rows.take(positions)
        blocks = [table.take(targets, 0) for table in tables]
        operands[grad_at] = grad.take(positions, 0)
        rule(blocks[0], *blocks, *operands)
        for table, block in zip(tables, blocks, strict=True):
            put_rows(xp, table, targets, block)
