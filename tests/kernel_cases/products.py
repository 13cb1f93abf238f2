from simcluster.wire.dtypes import DType
from tests.kernel_cases.operands import INEXACT, REAL, broadcastable, flags, mostly, one_of, operand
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


EQUATIONS = """
    abc,cde->abde abde,cde->abc abde,abc->cde abcd,cde->abe aecd,abcd->acbe acbe,aecd->abcd
    acbe,abcd->aecd ...i,ij->...j ...ij,...jk->...ik i...,...i->... a...b,b->...a i,j->ji i,i->
    ,-> ij,->ji ij,ij->ij ijk,jl->l iij,jk->ki i,j->iji ij->ji ij->j ii-> ii->i i->ii ...i->i...
    ...ii->... ...i->i ij
""".split()  # noqa: SIM905


@case("Einsum")
def einsum(draw, op):
    equation, dtype = one_of(draw, *EQUATIONS), one_of(draw, *INEXACT, *INDICES)
    sizes = dict(zip("abcdeijkl", draw(shapes(9, 9, one_of(draw, 1, 1, 0), 3)), strict=True))
    batch = draw(shapes(max_rank=2, min_size=1))
    operands = []
    for term in equation.partition("->")[0].split(","):
        shape = ()
        for label in term.replace("...", "."):
            shape += broadcastable(draw, batch) if label == "." else (sizes[label],)
        operands.append(operand(draw, dtype, mostly(draw, shape), special=False, low=-1, high=2))
    return Call([operands], {"equation": equation}, slack=8)


@case("Cross")
def cross(draw, op):
    dtype, shape = one_of(draw, *REAL), mostly(draw, (*draw(shapes(max_rank=2)), 3))
    return Call(
        [operand(draw, dtype, s, special=False) for s in (shape, mostly(draw, shape))], slack=4
    )


@case("SparseMatMul")
def sparse_mat_mul(draw, op):
    a, b = (operand(draw, "float32", draw(shapes(2, 2, 2, 3)), special=False) for _ in range(2))
    return Call([a, b], flags(draw, "transpose_a transpose_b"))
