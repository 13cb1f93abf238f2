"""Inverses, determinants, factors and linear systems, each on a stack of matrices."""

from __future__ import annotations

import numpy as np

from simcluster.errors import FailedPreconditionError, InvalidArgumentError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.matmul import adjoint as adjoint_of
from simcluster.kernels.numeric import require_same_shape
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.widening import widening

_OF_MATRIX = "input: T -> output: T"
_SYSTEM = "matrix: T, rhs: T -> output: T"


@op("MatrixInverse", _OF_MATRIX)
@widening
def matrix_inverse(matrix: Array, *, xp: Namespace, adjoint: bool = False) -> Array:
    return xp.linalg.inv(_square(matrix, adjoint))


@op("MatrixDeterminant", _OF_MATRIX)
def matrix_determinant(matrix: Array, *, xp: Namespace) -> Array:
    return xp.linalg.det(matrix)


@op("LogMatrixDeterminant", "input: T -> sign: T, log_abs_determinant: T")
def log_matrix_determinant(matrix: Array, *, xp: Namespace) -> tuple[Array, Array]:
    sign, logarithm = xp.linalg.slogdet(matrix)
    return sign, logarithm.astype(matrix.dtype)


@op("Cholesky", _OF_MATRIX)
def cholesky(matrix: Array, *, xp: Namespace) -> Array:
    """A matrix that is not positive definite gives NaN (0 if complex), and spoils no other."""
    _square(matrix)
    try:
        return xp.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        if matrix.ndim > 2:
            return xp.stack([cholesky(part, xp=xp) for part in matrix])
        return xp.tril(xp.full_like(matrix, 0 if matrix.dtype.kind == "c" else xp.nan))


@op("Qr", "input: T -> q: T, r: T")
def qr(matrix: Array, *, xp: Namespace, full_matrices: bool = False) -> tuple[Array, Array]:
    q, r = xp.linalg.qr(matrix, "complete" if full_matrices else "reduced")
    return q, r


@op("Svd", "input: T -> s: T, u: T, v: T")
def svd(
    matrix: Array, *, xp: Namespace, compute_uv: bool = True, full_matrices: bool = False
) -> tuple[Array, Array, Array]:
    matrix, spoiled = _finite(xp, matrix)
    if not compute_uv:
        values = xp.linalg.svd(matrix, compute_uv=False) + spoiled[..., 0]
        return values, *xp.zeros(2, matrix.dtype)
    u, values, v = xp.linalg.svd(matrix, full_matrices)
    return values + spoiled[..., 0], u + spoiled, adjoint_of(v) + spoiled


@op("SelfAdjointEigV2", "input: T -> e: T, v: T")
def self_adjoint_eig(
    matrix: Array, *, xp: Namespace, compute_v: bool = True
) -> tuple[Array, Array]:
    values, vectors = xp.linalg.eigh(_square(matrix))
    return values.astype(matrix.dtype), vectors if compute_v else xp.zeros((), matrix.dtype)


def _finite(xp: Namespace, matrix: Array) -> tuple[Array, Array]:
    """Zero the matrices that numpy would refuse. The second result is NaN for those, else 0."""
    is_finite = xp.isfinite(matrix).all((-2, -1), keepdims=True)
    return xp.where(is_finite, matrix, 0), xp.where(is_finite, 0, xp.nan).astype(matrix.dtype)


@op("MatrixSolveLs", "matrix: T, rhs: T, l2_regularizer: float64 -> output: T")
def matrix_solve_ls(
    matrix: Array, rhs: Array, regularizer: Array, *, xp: Namespace, fast: bool = True
) -> Array:
    if matrix.shape[:-1] != rhs.shape[:-1]:
        raise _misfit(matrix, rhs)
    if not fast:
        return xp.linalg.pinv(matrix, rtol=None) @ rhs
    other = adjoint_of(matrix)
    ridge = xp.eye(min(matrix.shape[-2:]), dtype=matrix.dtype) * scalar(regularizer, "regularizer")
    if matrix.shape[-2] >= matrix.shape[-1]:
        return xp.linalg.solve(other @ matrix + ridge, other @ rhs)
    return other @ xp.linalg.solve(matrix @ other + ridge, rhs)


@op("MatrixSolve", _SYSTEM)
def matrix_solve(matrix: Array, rhs: Array, *, xp: Namespace, adjoint: bool = False) -> Array:
    if matrix.shape[:-1] != rhs.shape[:-1]:
        raise _misfit(matrix, rhs)
    return xp.linalg.solve(_square(matrix, adjoint), rhs)


@op("MatrixTriangularSolve", _SYSTEM)
def matrix_triangular_solve(
    matrix: Array, rhs: Array, *, xp: Namespace, lower: bool = True, adjoint: bool = False
) -> Array:
    matrix = _square(matrix, adjoint)
    size = matrix.shape[-1]
    if rhs.shape[-2:-1] != (size,):
        raise _misfit(matrix, rhs)
    batch = np.broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2])
    solution = xp.empty(batch + rhs.shape[-2:], rhs.dtype)
    is_forward = lower != adjoint
    for index in range(size) if is_forward else reversed(range(size)):
        row = slice(index, index + 1)
        known = slice(index) if is_forward else slice(index + 1, size)
        rest = rhs[..., row, :] - matrix[..., row, known] @ solution[..., known, :]
        solution[..., row, :] = rest / matrix[..., row, row]
    return solution


@op("Cross", "a: T, b: T -> product: T")
def cross(a: Array, b: Array, *, xp: Namespace) -> Array:
    require_same_shape(a, b)
    if a.shape[-1:] != (3,):
        # TensorFlow's class for this one.
        error = FailedPreconditionError if a.ndim else InvalidArgumentError
        raise error(f"the last axis of {list(a.shape)} must have size 3")
    return xp.cross(a, b)


def _square(matrix: Array, adjoint: bool = False) -> Array:
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise InvalidArgumentError(f"{list(matrix.shape)} is not the shape of square matrices")
    return adjoint_of(matrix) if adjoint else matrix


def _misfit(matrix: Array, rhs: Array) -> InvalidArgumentError:
    return InvalidArgumentError(f"rhs {list(rhs.shape)} does not fit matrix {list(matrix.shape)}")
