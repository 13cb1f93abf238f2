import numpy as np
from hypothesis import strategies as st

from simcluster.wire.dtypes import DType
from tests.kernel_cases.operands import (
    WIDE_FLOATS,
    broadcastable,
    flags,
    mostly,
    one_of,
    operand,
    rarely,
)
from tests.kernel_cases.table import COMPLEX, Call, case, shapes


def matrices(draw, may_be_singular=True, diagonals=(6, 6, -6)):
    """A stack that is far from singular, except now and then."""
    dtype, (size,) = one_of(draw, *WIDE_FLOATS, *COMPLEX), draw(shapes(1, 1))
    shape = (*draw(shapes(max_rank=2, max_size=2)), size, size)
    if rarely(draw):
        shape = one_of(draw, (2, 3), (2,), *[shape] * may_be_singular)
        return np.zeros(shape, dtype)
    diagonal = np.eye(size) * one_of(draw, *diagonals)
    return (operand(draw, dtype, shape, special=False, low=-1, high=1) + diagonal).astype(dtype)


@case("MatrixInverse")
def inverse(draw, op):
    return Call([matrices(draw)], flags(draw, "adjoint"))


@case("Cholesky")
def cholesky(draw, op):
    # Where there is no factor, TensorFlow leaves the upper triangle uninitialised.
    return Call([matrices(draw, may_be_singular=False, diagonals=[6])])


@case("Qr")
def qr(draw, op):
    # Without ties the matrices have full rank, and so one factorisation.
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    matrix = rng.normal(size=draw(shapes(2, 3, 1))).astype(one_of(draw, "float32", "float64"))
    return Call([matrix], {"full_matrices": draw(st.booleans())}, slack=10)


@case("MatrixDeterminant LogMatrixDeterminant")
def determinant(draw, op):
    return Call([matrices(draw)])


@case("MatrixSolve MatrixTriangularSolve")
def solve(draw, op):
    is_triangular = op == "MatrixTriangularSolve"
    matrix = matrices(draw, may_be_singular=not is_triangular)
    batch = broadcastable(draw, matrix.shape[:-2]) if is_triangular else matrix.shape[:-2]
    shape = mostly(draw, (*batch, matrix.shape[-1], one_of(draw, 2, 1, 3)))
    rhs = operand(draw, matrix.dtype, shape, special=False)
    return Call([matrix, rhs], flags(draw, "adjoint lower" if is_triangular else "adjoint"))


def transform_rank(op):
    return int(op[-2]) if op.endswith("D") else 1


@case("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D")
def fft(draw, op):
    shape = draw(shapes(transform_rank(op) - rarely(draw), 4))
    return Call([operand(draw, one_of(draw, *COMPLEX), shape)], slack=4)


@case("RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D")
def real_fft(draw, op):
    rank = transform_rank(op)
    real, complex_ = one_of(draw, *zip(WIDE_FLOATS, COMPLEX, strict=True))
    shape = draw(shapes(rank, 4, min_size=2, max_size=5))
    lengths = np.array([size + one_of(draw, 0, 0, 0, -1, 1) for size in shape[-rank:]], "int32")
    if op.startswith("I"):
        return Call([operand(draw, complex_, shape), lengths], {"Treal": DType[real]}, slack=4)
    x = operand(draw, real, shape, special=False)
    return Call([x, lengths], {"Tcomplex": DType[complex_]}, slack=4)


@case("MatrixSolveLs")
def least_squares(draw, op):
    square = matrices(draw, may_be_singular=False)
    matrix = one_of(draw, square, square[..., :2], square[:2] if square.ndim == 2 else square)
    rhs = operand(draw, matrix.dtype, (*matrix.shape[:-1], 2), special=False)
    return Call([matrix, rhs, np.float64(one_of(draw, 0, 0.5))], flags(draw, "fast"))
