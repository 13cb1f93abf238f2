import math

import numpy as np
from hypothesis import strategies as st

from tests.kernel_cases.indexing import ANY, indices_into, rarely, tensor
from tests.kernel_cases.table import FLOATS, Call, arrays, case, shapes


def _sparse(draw, dtypes, shape, ordered=False, stray=False):
    """Indices, values and dense shape. No entry repeats, and `stray` lets one lie outside."""
    size = math.prod(shape)
    positions = draw(st.lists(st.integers(0, max(size - 1, 0)), unique=True, max_size=size))
    cells = np.array(list(np.ndindex(shape)), "int64").reshape(size, len(shape))
    indices = cells[sorted(positions) if ordered else positions]
    if stray and len(indices) and draw(rarely):
        indices[-1, 0] = draw(st.sampled_from([-1, shape[0]]))
    return [indices, tensor(draw, dtypes, (len(indices),)), np.array(shape, "int64")]


@case("SparseToDense")
def sparse_to_dense(draw, op):
    ordered = not draw(rarely)
    indices, values, shape = _sparse(draw, ANY, draw(shapes(1, 3)), ordered, stray=True)
    if len(shape) == 1 and draw(st.booleans()):
        indices = indices[:, 0]
    if draw(rarely):
        values = draw(arrays(values.dtype, ()))
    default = draw(arrays(values.dtype, ()))
    return Call([indices, shape, values, default], {"validate_indices": draw(st.booleans())})


@case("SparseReshape")
def sparse_reshape(draw, op):
    indices, _, shape = _sparse(draw, ["int32"], draw(shapes(1, 3)))
    first, *rest = draw(st.permutations(shape.tolist()))
    options = [[first, *rest], [-1, *rest], [first, -1], [-1], [1, first, -1, 1], [-1, -1], [5, -1]]
    return Call([indices, shape, np.array(draw(st.sampled_from(options)), "int64")])


@case("SparseReorder")
def sparse_reorder(draw, op):
    return Call(_sparse(draw, ANY, draw(shapes(1, 3))))


@case("SparseFillEmptyRows")
def sparse_fill_empty_rows(draw, op):
    sparse = _sparse(draw, ANY, draw(shapes(1, 3)), stray=True)
    return Call([*sparse, draw(arrays(sparse[1].dtype, ()))])


@case("SparseFillEmptyRowsGrad")
def sparse_fill_empty_rows_grad(draw, op):
    grad = tensor(draw, [*FLOATS, "int32"], draw(shapes(1, 1, max_size=6)))
    return Call([indices_into(draw, len(grad), draw(shapes(1, 1)), ["int64"]), grad], slack=4)


@case("SparseSlice")
def sparse_slice(draw, op):
    sparse = _sparse(draw, ANY, draw(shapes(1, 3)))
    start = draw(arrays("int64", sparse[2].shape, 0, 2))
    return Call([*sparse, start, draw(arrays("int64", (len(start) + draw(rarely),), 0, 4))])


@case("SparseConcat")
def sparse_concat(draw, op):
    shape, dtype = list(draw(shapes(1, 3))), draw(st.sampled_from(ANY))
    axis = draw(st.integers(-len(shape), len(shape) - 1))
    parts = []
    for size in draw(shapes(2, 3)):
        shape[0 if draw(rarely) else axis] = size
        parts.append(_sparse(draw, [dtype], tuple(shape), ordered=True))
    return Call([list(column) for column in zip(*parts, strict=True)], {"concat_dim": axis})


@case("SparseTensorDenseAdd")
def sparse_dense_add(draw, op):
    shape = draw(shapes(1, 3))
    sparse = _sparse(draw, [*FLOATS, "int32", "complex64"], shape, stray=True)
    return Call([*sparse, draw(arrays(sparse[1].dtype, (2,) if draw(rarely) else shape))])


@case("SparseTensorDenseMatMul")
def sparse_dense_matmul(draw, op):
    height, inner, width = draw(shapes(3, 3))
    adjoint_a, adjoint_b = draw(st.booleans()), draw(st.booleans())
    a_shape, b_shape = (height, inner), (inner + draw(rarely), width)
    dtypes = [*FLOATS, "int32", "complex64"]
    sparse = _sparse(draw, dtypes, a_shape[::-1] if adjoint_a else a_shape, stray=True)
    b = draw(arrays(sparse[1].dtype, b_shape[::-1] if adjoint_b else b_shape, -1, 1))
    return Call([*sparse, b], {"adjoint_a": adjoint_a, "adjoint_b": adjoint_b}, slack=4)


@case("SparseReduceSum SparseReduceMax")
def sparse_reduce(draw, op):
    shape = draw(shapes(1, 3, min_size=1))
    sparse = _sparse(draw, ["float32", "float64", "int32"], shape)
    axes = st.lists(st.integers(-len(shape), len(shape) - 1 + draw(rarely)), max_size=2)
    return Call([*sparse, np.array(draw(axes), "int32")], {"keep_dims": draw(st.booleans())})


@case("SparseSoftmax")
def sparse_softmax(draw, op):
    return Call(_sparse(draw, ["float32", "float64"], draw(shapes(1, 3, min_size=1))))


@case("SparseAdd")
def sparse_add(draw, op):
    shape, dtype = draw(shapes(1, 2, min_size=1)), draw(st.sampled_from(["float32", "int32"]))
    a = _sparse(draw, [dtype], shape, ordered=True)
    b = _sparse(draw, [dtype], (5,) if draw(rarely) else shape, ordered=True)
    return Call([*a, *b, draw(arrays(dtype, (), 0, 3))])


@case("SparseAddGrad")
def sparse_add_grad(draw, op):
    shape = draw(shapes(1, 2, min_size=1))
    a, b = (_sparse(draw, ["int32"], shape, ordered=True)[0] for _ in range(2))
    total = np.unique(np.concatenate([a, b]), axis=0)
    total = total[draw(arrays("int32", len(total))) > -3]
    return Call([draw(arrays("float32", len(total))), a, b, total])


@case("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv")
def sparse_with_dense(draw, op):
    shape = draw(shapes(1, 3, min_size=1))
    sparse = _sparse(draw, ["float32", "float64", "int32"], shape)
    narrow = [draw(st.sampled_from([size, 1])) for size in shape][draw(st.integers(0, 1)) :]
    return Call([*sparse, draw(arrays(sparse[1].dtype, (5,) if draw(rarely) else narrow, 1, 3))])


@case("DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation")
def set_operation(draw, op):
    outer, dtype = draw(shapes(1, 2, 1, 3)), draw(st.sampled_from(["int32", "uint8", object]))
    inputs = []
    for form in op.removesuffix("SetOperation").split("To"):
        shape = (*((4,) if draw(rarely) else outer), draw(st.integers(1, 4)))
        is_dense = form == "Dense"
        inputs += [draw(arrays(dtype, shape))] if is_dense else _sparse(draw, [dtype], shape, True)
    operation = draw(st.sampled_from(["a-b", "b-a", "intersection", "union"]))
    return Call(inputs, {"set_operation": operation})


@case("SetSize")
def set_size(draw, op):
    shape = draw(shapes(1, 3, min_size=1))
    return Call(_sparse(draw, ["int64", object], shape, ordered=not draw(rarely)))


@case("SparseSliceGrad")
def sparse_slice_grad(draw, op):
    indices = _sparse(draw, ["int32"], draw(shapes(2, 2, min_size=2)), ordered=True)[0]
    start = draw(arrays("int64", 2, 0, 1))
    sliced = indices[(indices >= start).all(1)] - start
    return Call([draw(arrays("float32", len(sliced))), indices, start, sliced])


@case("SparseSplit")
def sparse_split(draw, op):
    sparse = _sparse(draw, ["float32", object], draw(shapes(1, 3, min_size=1)), ordered=True)
    axis = np.int64(draw(st.integers(-1, len(sparse[2]) - 1 + draw(rarely))))
    return Call([axis, *sparse], {"num_split": draw(st.integers(2, 3))})


@case("SparseSparseMaximum SparseSparseMinimum")
def sparse_extreme(draw, op):
    shape = draw(shapes(1, 2, min_size=1))
    return Call([part for _ in range(2) for part in _sparse(draw, ["int32"], shape, ordered=True)])


@case("EditDistance")
def edit_distance(draw, op):
    rank = draw(st.integers(2, 3))
    both = [_sparse(draw, [object], draw(shapes(rank, rank, 1)), ordered=True) for _ in range(2)]
    return Call([*both[0], *both[1]], {"normalize": draw(st.booleans())})
