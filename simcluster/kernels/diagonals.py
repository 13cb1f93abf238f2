"""Ops that read, write or keep the diagonals of matrices."""

from __future__ import annotations

import math

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import check_shape, scalar, scalar_or_vector
from simcluster.kernels.filling import full, zeros
from simcluster.kernels.registry import Array, Namespace, op


class _Band:
    """Diagonals `k[0]` to `k[-1]` of a matrix, and their places when packed one to a row."""

    def __init__(self, k: Array, rows: int, columns: int, align: str) -> None:
        low, high = _band_limits(k)
        width = min(rows + min(high, 0), columns - max(low, 0))
        offsets = np.arange(high, low - 1, -1)[:, None]
        first_row, first_column = np.maximum(-offsets, 0), np.maximum(offsets, 0)
        lengths = np.minimum(rows - first_row, columns - first_column)
        above, below = (side == "RIGHT" for side in align.split("_"))
        steps = np.arange(width) - (width - lengths) * np.where(offsets > 0, above, below)
        used = (steps >= 0) & (steps < lengths)
        self.shape = (width,) if low == high else (high - low + 1, width)
        self.packed = (..., *used.reshape(self.shape).nonzero())
        self.in_matrix = (..., (first_row + steps)[used], (first_column + steps)[used])

    def write(self, diagonal: Array, matrices: Array) -> Array:
        check_shape(diagonal, "diagonal", matrices.shape[:-2] + self.shape)
        matrices[self.in_matrix] = diagonal[self.packed]
        return matrices


def _band_limits(k: Array) -> tuple[int, int]:
    limits = scalar_or_vector(k, "k")
    if len(limits) not in (1, 2) or limits[0] > limits[-1]:
        raise InvalidArgumentError(f"k must be one diagonal or a lower and an upper one, not {k}")
    return limits[0], limits[-1]


def _band_within(x: Array, k: Array, align: str) -> _Band:
    rows, columns = _matrix_shape(x)
    if any(limit and not -rows < limit < columns for limit in _band_limits(k)):
        raise InvalidArgumentError(f"k={k} is outside a {rows} by {columns} matrix")
    return _Band(k, rows, columns, align)


def _matrix_shape(x: Array) -> tuple[int, int]:
    if x.ndim < 2:
        raise InvalidArgumentError(f"the input must have rank 2 or more, not shape {list(x.shape)}")
    return x.shape[-2:]


@op("MatrixDiagPartV3", "input: T, k: int32, padding_value: T -> diagonal: T")
def matrix_diag_part(
    x: Array, k: Array, padding: Array, *, xp: Namespace, align: str = "RIGHT_LEFT"
) -> Array:
    check_shape(padding, "padding_value", ())
    band = _band_within(x, k, align)
    result = full(x.shape[:-2] + band.shape, padding, xp)
    result[band.packed] = x[band.in_matrix]
    return result


@op("MatrixSetDiagV3", "input: T, diagonal: T, k: int32 -> output: T")
def matrix_set_diag(x: Array, diagonal: Array, k: Array, *, align: str = "RIGHT_LEFT") -> Array:
    return _band_within(x, k, align).write(diagonal, x.copy())


@op(
    "MatrixDiagV3",
    "diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T -> output: T",
)
def matrix_diag(
    diagonal: Array,
    k: Array,
    num_rows: Array,
    num_cols: Array,
    padding: Array,
    *,
    xp: Namespace,
    align: str = "RIGHT_LEFT",
) -> Array:
    check_shape(padding, "padding_value", ())
    low, high = _band_limits(k)
    least = diagonal.shape[-1] - min(high, 0), diagonal.shape[-1] + max(low, 0)
    given = scalar(num_rows, "num_rows"), scalar(num_cols, "num_cols")
    rows, columns = (fit if size == -1 else size for size, fit in zip(given, least, strict=True))
    if given == (-1, -1):
        rows = columns = max(least)
    batch = diagonal.shape[: -1 if low == high else -2]
    return _Band(k, rows, columns, align).write(
        diagonal, full((*batch, rows, columns), padding, xp)
    )


@op("MatrixBandPart", "input: T, num_lower: Tindex=int64, num_upper: Tindex -> band: T")
def matrix_band_part(x: Array, num_lower: Array, num_upper: Array, *, xp: Namespace) -> Array:
    rows, columns = _matrix_shape(x)
    lower, upper = scalar(num_lower, "num_lower"), scalar(num_upper, "num_upper")
    if lower > rows or upper > columns:
        raise InvalidArgumentError(f"the band ({lower}, {upper}) exceeds shape {list(x.shape)}")
    row, column = xp.arange(rows)[:, None], xp.arange(columns)
    from_lower = column >= row - (rows if lower < 0 else lower)
    to_upper = column <= row + (columns if upper < 0 else upper)
    return xp.where(from_lower & to_upper, x, zeros((), x.dtype, xp))


@op("Diag", "diagonal: T -> output: T")
def diag(x: Array, *, xp: Namespace) -> Array:
    if x.ndim == 0:
        raise InvalidArgumentError("the diagonal must not be a scalar")
    return xp.diag(x.reshape(-1)).reshape(x.shape * 2)


@op("DiagPart", "input: T -> diagonal: T")
def diag_part(x: Array) -> Array:
    half = x.shape[: x.ndim // 2]
    check_shape(x, "the input", half * 2)
    return x.reshape(math.prod(half), math.prod(half)).diagonal().reshape(half)
