import numpy as np
from hypothesis import strategies as st

from simcluster.wire.dtypes import DType
from tests.kernel_cases.operands import (
    NUMBERS,
    REAL,
    WIDE_FLOATS,
    axis_of,
    flags,
    one_of,
    operand,
    rarely,
)
from tests.kernel_cases.table import FLOATS, INDICES, Call, case

# Shapes that are large enough for the paths that fold and block.
LARGE = [
    (700, 3),
    (3, 700),
    (5, 300, 7),
    (2, 5000),
    (40, 3, 9, 4),
    (9000,),
    (9000, 5),
    (1, 4100, 1),
]


@case("ArgMax ArgMin")
def position(draw, op):
    shape = one_of(draw, None, None, None, *LARGE[:3], (3, 12_000))
    x = operand(draw, one_of(draw, *REAL, "bool"), shape)
    return Call([x, axis_of(draw, x)], {"output_type": one_of(draw, DType.int64, DType.int32)})


@case("Cumsum Cumprod CumulativeLogsumexp")
def scan(draw, op):
    is_log = op == "CumulativeLogsumexp"
    x = operand(draw, one_of(draw, *(FLOATS if is_log else NUMBERS)), special=not is_log)
    return Call([x, axis_of(draw, x)], flags(draw, "exclusive reverse"), slack=2)


@case("L2Loss")
def l2_loss(draw, op):
    if rarely(draw):
        return Call([operand(draw, "float32", one_of(draw, *LARGE))])
    return Call([operand(draw, one_of(draw, *FLOATS))], slack=4)


@case("Range")
def range_(draw, op):
    dtype = one_of(draw, *INDICES, *WIDE_FLOATS)
    scale = 1 if dtype in INDICES else one_of(draw, 0.1, 0.3, 1)
    start, limit = draw(st.integers(-9, 9)), draw(st.integers(-9, 9))
    delta = draw(st.integers(-3, 3) if rarely(draw) else st.integers(1, 3))
    delta *= 1 if start <= limit else -1
    return Call([np.array(value * scale, dtype) for value in (start, limit, delta)])


@case("LinSpace")
def lin_space(draw, op):
    dtype = one_of(draw, *WIDE_FLOATS)
    ends = [operand(draw, dtype, (2,) if rarely(draw) else (), special=False) for _ in range(2)]
    return Call([*ends, np.array(draw(st.integers(-1, 9)), one_of(draw, *INDICES))])
