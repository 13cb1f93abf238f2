"""Ops that find the bin of each value, or count the values in each bin."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.numeric import require_same_shape
from simcluster.kernels.registry import Array, Kernel, Namespace, op, op_factory
from simcluster.wire.dtypes import DType

_SEARCH = "sorted_inputs: T, values: T -> output: out_type=int32"


@op("Bincount", "arr: int32, size: int32, weights: T -> bins: T")
def bincount(values: Array, size: Array, weights: Array, *, xp: Namespace) -> Array:
    if weights.size:
        require_same_shape(values, weights)
    return dense_bincount(values.ravel(), size, weights.ravel(), xp=xp)


@op("DenseBincount", "input: Tidx, size: Tidx, weights: T -> output: T")
def dense_bincount(
    values: Array, size: Array, weights: Array, *, xp: Namespace, binary_output: bool = False
) -> Array:
    length = scalar(size, "size")
    if values.ndim > 2 or length < 0 or (values < 0).any():
        raise InvalidArgumentError("expected a vector or a matrix, and no negative value or size")
    if weights.size:
        require_same_shape(values, weights)
    bins = xp.zeros((*values.shape[:-1], length), weights.dtype)
    counted = values < length
    positions = values[counted]
    if values.ndim == 2:
        positions = positions + counted.nonzero()[0] * length
    if binary_output:
        bins.ravel()[positions] = 1
    else:
        xp.add.at(bins.ravel(), positions, weights[counted] if weights.size else bins.dtype.type(1))
    return bins


@op("HistogramFixedWidth", "values: T, value_range: T, nbins: int32 -> out: dtype=int32")
def histogram_fixed_width(
    values: Array, value_range: Array, nbins: Array, *, xp: Namespace, dtype: DType
) -> Array:
    count = scalar(nbins, "nbins")
    if value_range.shape != (2,) or not value_range[0] < value_range[1] or count <= 0:
        raise InvalidArgumentError("value_range must be two rising values, and nbins positive")
    if xp.isnan(values).any():
        raise InvalidArgumentError("Histogram values must not contain NaN")
    low, high = value_range.astype("float64").tolist()
    positions = (values.ravel().astype("float64") - low) / (high / count - low / count)
    bins = positions.clip(0, count - 1).astype("int64")
    return xp.bincount(bins, minlength=count).astype(dtype.numpy)


@op_factory("Bucketize", "input: T -> output: int32")
def bucketize(*, xp: Namespace, T: DType, boundaries: Sequence[float]) -> Kernel:
    if list(boundaries) != sorted(boundaries):
        raise InvalidArgumentError("Expected sorted boundaries")
    # TensorFlow compares integers with the float32 boundaries in float32.
    common = "float64" if T is DType.float64 else "float32"
    edges = xp.asarray(np.array(boundaries, "float32"), common)
    return lambda x: edges.searchsorted(x.astype(common, copy=False), "right").astype("int32")


def _define_search(name: str, side: str) -> None:
    @op(name, _SEARCH)
    def search(ordered: Array, values: Array, *, xp: Namespace, out_type: DType) -> Array:
        if ordered.ndim != 2 or values.ndim != 2 or len(ordered) != len(values):
            raise InvalidArgumentError("the inputs must be matrices with the same number of rows")
        positions = xp.empty(values.shape, out_type.numpy)
        for index, row in enumerate(ordered):
            positions[index] = row.searchsorted(values[index], side)
        return positions


_define_search("LowerBound", "left")
_define_search("UpperBound", "right")
