import numpy as np
from hypothesis import strategies as st

from simcluster.wire.dtypes import DType
from tests.kernel_cases.operands import REAL, WIDE_FLOATS, flags, mostly, one_of, operand, rarely
from tests.kernel_cases.table import INDICES, Call, case, shapes

TYPES = WIDE_FLOATS + INDICES


@case("Bincount DenseBincount")
def bincount(draw, op):
    is_dense = op == "DenseBincount"
    index_type = one_of(draw, *INDICES) if is_dense else "int32"
    shape = draw(shapes(1, 2, min_size=1))
    values = operand(draw, index_type, shape, special=False, low=-1 if rarely(draw) else 0)
    size = np.array(-1 if rarely(draw) else draw(st.integers(1, 6)), index_type)
    weights = operand(draw, one_of(draw, *TYPES), one_of(draw, shape, (0,)), special=False)
    return Call([values, size, weights], flags(draw, "binary_output" if is_dense else ""))


@case("HistogramFixedWidth")
def histogram(draw, op):
    dtype = one_of(draw, *TYPES)
    values = operand(draw, dtype, special=False)
    value_range = np.array([draw(st.integers(-4, 1)), draw(st.integers(1, 5))], dtype)
    inputs = [values, value_range, np.array(one_of(draw, 3, 1, 2, 5, 7, 0), "int32")]
    return Call(inputs, {"dtype": one_of(draw, DType.int32, DType.int64)})


@case("Bucketize")
def bucketize(draw, op):
    boundaries = [half / 2 for half in draw(st.lists(st.integers(-8, 8), max_size=5))]
    attrs = {"boundaries": boundaries if rarely(draw) else sorted(boundaries)}
    return Call([operand(draw, one_of(draw, *TYPES))], attrs)


@case("LowerBound UpperBound")
def search(draw, op):
    dtype, (rows, length, count) = one_of(draw, *REAL), draw(shapes(3, 3))
    ordered = np.sort(operand(draw, dtype, (rows, length), special=False))
    values = operand(draw, dtype, mostly(draw, (rows, count)), special=False)
    return Call([ordered, values], {"out_type": one_of(draw, DType.int32, DType.int64)})
