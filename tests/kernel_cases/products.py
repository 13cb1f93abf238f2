from simcluster.wire.dtypes import DType
from tests.kernel_cases.operands import INEXACT, broadcastable, flags, mostly, one_of, operand
from tests.kernel_cases.table import COMPLEX, INDICES, Call, case, shapes


def factors(draw, dtype, batches, transposes):
    rows, inner, columns = draw(shapes(3, 3))
    matrices = [(rows, inner), (inner, columns)]
    return [
        operand(draw, dtype, mostly(draw, batch + matrix[:: -1 if transpose else 1]), special=False)
        for batch, matrix, transpose in zip(batches, matrices, transposes.values(), strict=True)
    ]


@case("MatMul")
def mat_mul(draw, op):
    attrs = flags(draw, "transpose_a transpose_b")
    return Call(factors(draw, one_of(draw, *INEXACT, *INDICES), [(), ()], attrs), attrs, slack=8)


@case("BatchMatMul BatchMatMulV2")
def batch_mat_mul(draw, op):
    attrs, batch = flags(draw, "adj_x adj_y"), draw(shapes(max_rank=2))
    batches = [batch, one_of(draw, batch, broadcastable(draw, batch))]
    return Call(factors(draw, one_of(draw, *INEXACT, *INDICES), batches, attrs), attrs, slack=8)


@case("BatchMatMulV3")
def batch_mat_mul_v3(draw, op):
    attrs, batch = flags(draw, "adj_x adj_y"), draw(shapes(max_rank=2))
    dtype = one_of(draw, "float32", "int8", *COMPLEX, *INDICES)
    inputs = factors(draw, dtype, [batch, broadcastable(draw, batch)], attrs)
    return Call(inputs, attrs | {"Tout": DType.int32 if dtype == "int8" else DType[dtype]})
