"""Matrix products."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.numeric import widened
from simcluster.kernels.registry import Array, Kernel, op_factory
from simcluster.wire.dtypes import DType


@op_factory("MatMul", "a: T, b: T -> product: T")
def mat_mul(*, T: DType, transpose_a: bool = False, transpose_b: bool = False) -> Kernel:
    def kernel(a: Array, b: Array) -> Array:
        if a.ndim != 2 or b.ndim != 2:
            raise _mismatch("both must be matrices", a, b)
        # `dot` starts sooner than `@`, and uses BLAS for outer products too.
        return (a.T if transpose_a else a).dot(b.T if transpose_b else b)

    return widened(kernel, T)


@op_factory("SparseMatMul", "a: Ta=float32, b: Tb=float32 -> product: float32")
def sparse_mat_mul(*, transpose_a: bool = False, transpose_b: bool = False) -> Kernel:
    """The inputs are dense: the name only says that they may hold many zeros."""
    multiply = mat_mul(T=DType.float32, transpose_a=transpose_a, transpose_b=transpose_b)
    return lambda a, b: multiply(a.astype("float32"), b.astype("float32"))


@op_factory("BatchMatMul", "x: T, y: T -> output: T")
def batch_mat_mul(*, T: DType, adj_x: bool = False, adj_y: bool = False) -> Kernel:
    multiply = batch_mat_mul_v2(T=T, adj_x=adj_x, adj_y=adj_y)

    def kernel(x: Array, y: Array) -> Array:
        if x.shape[:-2] != y.shape[:-2]:
            raise _mismatch("the batch dimensions differ", x, y)
        return multiply(x, y)

    return kernel


@op_factory("BatchMatMulV2", "x: T, y: T -> output: T")
def batch_mat_mul_v2(*, T: DType, adj_x: bool = False, adj_y: bool = False) -> Kernel:
    def kernel(x: Array, y: Array) -> Array:
        if x.ndim < 2 or y.ndim < 2:
            raise _mismatch("both must have rank 2 or more", x, y)
        return multiply_stacks(adjoint(x) if adj_x else x, adjoint(y) if adj_y else y)

    return widened(kernel, T)


@op_factory("BatchMatMulV3", "x: Ta, y: Tb -> output: Tout")
def batch_mat_mul_v3(*, Tout: DType, adj_x: bool = False, adj_y: bool = False) -> Kernel:
    multiply = batch_mat_mul_v2(T=Tout, adj_x=adj_x, adj_y=adj_y)
    target = Tout.numpy
    return lambda x, y: multiply(x.astype(target, copy=False), y.astype(target, copy=False))


def adjoint(x: Array) -> Array:
    transposed = x.swapaxes(-1, -2)
    return transposed.conj() if x.dtype.kind == "c" else transposed


def multiply_stacks(x: Array, y: Array) -> Array:
    """`x @ y`, with the cases that numpy is slow at taken another way."""
    if x.shape[-1] == y.shape[-2] == 1:
        return x * y
    if y.ndim == 2 and x.size:
        return x.reshape(-1, x.shape[-1]).dot(y).reshape(x.shape[:-1] + y.shape[1:])
    return x @ y


def _mismatch(reason: str, x: Array, y: Array) -> InvalidArgumentError:
    return InvalidArgumentError(f"cannot multiply {list(x.shape)} by {list(y.shape)}: {reason}")
