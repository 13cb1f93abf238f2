"""Ops that declare, read and assign whole variables, by resource handle or by reference."""

from __future__ import annotations

from typing import Any

from simcluster.errors import InvalidArgumentError, NotFoundError, OutOfRangeError
from simcluster.kernels.arguments import known_dims
from simcluster.kernels.context import KernelContext
from simcluster.kernels.filling import zeros
from simcluster.kernels.gather import gather_nd, take
from simcluster.kernels.registry import Array, Kernel, Namespace, op, op_factory
from simcluster.kernels.variable import Variable
from simcluster.wire.dtypes import DType, Shape


def existing(variable: Variable) -> Variable:
    """A resource that was never assigned does not exist, whereas a reference is uninitialized."""
    if not variable.initialized:
        raise NotFoundError(f"Resource {variable.name} does not exist: it is uninitialized")
    return variable


def checked_shape(variable: Variable, dtype: Any) -> tuple[int, ...]:
    """The shape of a variable that must hold this numpy dtype."""
    array = variable.peek()
    if array.dtype != dtype:
        raise InvalidArgumentError(
            f"variable {variable.name} is {DType.of(array.dtype).name}, not {DType.of(dtype).name}"
        )
    return array.shape


def check_fits(variable: Variable, value: Array) -> None:
    shape = checked_shape(variable, value.dtype)
    if shape != value.shape:
        raise _shape_error(variable, list(shape), value)


def _shape_error(variable: Variable, shape: object, value: Array) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"variable {variable.name} has shape {shape}, but the value has {list(value.shape)}"
    )


@op("VarHandleOp", "-> resource: resource")
def var_handle(
    *, context: KernelContext, node: str, container: str = "", shared_name: str = ""
) -> Variable:
    return context.variable(container, shared_name or node)


@op("VariableV2 Variable", "-> ref: &dtype")
def reference_variable(
    *,
    context: KernelContext,
    node: str,
    shape: Shape = Shape(),
    container: str = "",
    shared_name: str = "",
) -> Variable:
    variable = context.variable(container, shared_name or node)
    variable.declared_shape = shape
    return variable


@op("TemporaryVariable", "-> ref: &dtype", stateful=True)
def temporary_variable(*, xp: Namespace, node: str, shape: Shape, dtype: DType) -> Variable:
    variable = Variable(node)
    variable.assign(zeros(known_dims(shape, "shape"), dtype.numpy, xp))
    return variable


@op("DestroyTemporaryVariable", "ref: &T -> value: T", stateful=True)
def destroy_temporary_variable(variable: Variable) -> Array:
    """It goes with the step that made it, so only the read is left."""
    return variable.read()


@op("VarIsInitializedOp", "resource: resource -> is_initialized: bool", stateful=True)
@op("IsVariableInitialized", "ref: &dtype -> is_initialized: bool", stateful=True)
def is_initialized(variable: Variable, *, xp: Namespace) -> Array:
    return xp.bool_(variable.initialized)


@op_factory("ReadVariableOp", "resource: resource -> value: dtype", stateful=True)
def read_variable(*, dtype: DType) -> Kernel:
    expected = dtype.numpy

    def read(variable: Variable) -> Array:
        value = variable.read()
        if value.dtype is not expected:
            checked_shape(variable, expected)
        return value

    return read


@op("VariableShape", "input: resource -> output: out_type=int32", stateful=True)
def variable_shape(variable: Variable, *, xp: Namespace, out_type: DType) -> Array:
    return xp.array(existing(variable).peek().shape, out_type.numpy)


@op("DestroyResourceOp", "resource: resource ->", stateful=True)
def destroy_resource(resource: Any, *, ignore_lookup_error: bool = True) -> None:
    if isinstance(resource, Variable) and not ignore_lookup_error:
        existing(resource)
    resource.destroy()


@op("DisableCopyOnRead", "resource: resource ->", stateful=True)
def disable_copy_on_read(variable: Variable) -> None:
    """Reads never copy here, so only the check is left."""
    variable.peek()


@op("ResourceGather", "resource: resource, indices: Tindices -> output: dtype", stateful=True)
def resource_gather(
    variable: Variable, indices: Array, *, xp: Namespace, dtype: DType, batch_dims: int = 0
) -> Array:
    if batch_dims < 0:
        raise InvalidArgumentError(f"batch_dims={batch_dims} is negative")
    checked_shape(existing(variable), dtype.numpy)
    return take(xp, variable.peek(), indices, batch_dims, batch_dims)


@op("ResourceGatherNd", "resource: resource, indices: Tindices -> output: dtype", stateful=True)
def resource_gather_nd(variable: Variable, indices: Array, *, xp: Namespace, dtype: DType) -> Array:
    checked_shape(existing(variable), dtype.numpy)
    return gather_nd(variable.peek(), indices, xp=xp)


@op("AssignVariableOp", "resource: resource, value: dtype ->", stateful=True)
def assign_variable(variable: Variable, value: Array, *, validate_shape: bool = False) -> None:
    if variable.initialized:
        if validate_shape:
            check_fits(variable, value)
        else:
            checked_shape(variable, value.dtype)
    variable.assign(value)


@op("Assign", "ref: &T, value: T -> output_ref: &T", stateful=True)
def assign(variable: Variable, value: Array, *, validate_shape: bool = True) -> Variable:
    is_first = not variable.initialized
    if validate_shape and is_first and not variable.declared_shape.admits(value.shape):
        raise _shape_error(variable, variable.declared_shape, value)
    assign_variable(variable, value, validate_shape=validate_shape)
    return variable


@op("CountUpTo", "ref: &T -> output: T", stateful=True)
def count_up_to(variable: Variable, *, xp: Namespace, T: DType, limit: int) -> Array:
    if checked_shape(variable, T.numpy):
        raise InvalidArgumentError(f"variable {variable.name} is not a scalar")
    count = variable.read()
    if int(count) >= limit:
        raise OutOfRangeError(f"Reached limit of {limit}")
    xp.add(count, 1, out=variable.rewrite()[1])
    return count


@op("ResourceCountUpTo", "resource: resource -> output: T", stateful=True)
def resource_count_up_to(variable: Variable, *, xp: Namespace, T: DType, limit: int) -> Array:
    return count_up_to(existing(variable), xp=xp, T=T, limit=limit)


def _define_dense_update(kind: str, ufunc: str) -> None:
    @op(f"Assign{kind}", "ref: &T, value: T -> output_ref: &T", stateful=True)
    def update(variable: Variable, value: Array, *, xp: Namespace) -> Variable:
        check_fits(variable, value)
        old, new = variable.rewrite()
        getattr(xp, ufunc)(old, value, new)
        return variable

    @op(f"Assign{kind}VariableOp", "resource: resource, value: dtype ->", stateful=True)
    def update_resource(variable: Variable, value: Array, *, xp: Namespace) -> None:
        update(existing(variable), value, xp=xp)


_define_dense_update("Add", "add")
_define_dense_update("Sub", "subtract")
