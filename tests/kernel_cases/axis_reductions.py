import numpy as np
from hypothesis import strategies as st

from tests.kernel_cases.operands import (
    INEXACT,
    NUMBERS,
    REAL,
    WIDE_FLOATS,
    flags,
    one_of,
    operand,
    rarely,
)
from tests.kernel_cases.reductions import LARGE
from tests.kernel_cases.table import INDICES, Call, case


def reduction(names, dtypes, slack=1, **options):
    @case(names)
    def reduce(draw, op):
        if op != "Prod" and draw(st.integers(0, 2)) == 2:
            dtype = one_of(draw, *[d for d in dtypes if d in (*WIDE_FLOATS, "int32", "bool")])
            x = operand(
                draw,
                "int32" if dtype == "bool" else dtype,
                one_of(draw, *LARGE),
                special=False,
                low=0,
                high=500,
            )
            x = (x != 0) == (op == "All") if dtype == "bool" else x
            x = x.transpose(draw(st.permutations(range(x.ndim))))
        else:
            x = operand(draw, one_of(draw, *dtypes), **options)
        order = draw(st.permutations(range(x.ndim)))[: draw(st.integers(0, x.ndim))]
        axes = [axis - one_of(draw, 0, x.ndim) for axis in order]
        if rarely(draw):
            axes.append(draw(st.integers(-3, 3)))
        indices = np.array(one_of(draw, axes, axes, *axes[:1]), one_of(draw, *INDICES))
        return Call([x, indices], flags(draw, "keep_dims"), slack)


reduction("Sum Mean", NUMBERS, slack=8)
reduction("Prod", NUMBERS, slack=4, low=-2, high=2)
reduction("EuclideanNorm", INEXACT + INDICES, slack=4, special=False)
reduction("Max Min", REAL)
reduction("All Any", ["bool"])
