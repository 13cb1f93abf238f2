"""Cases for the ops that move elements about, and the strategies that they share."""

import math

import numpy as np
from hypothesis import strategies as st

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.slicing import strided_indexer
from simcluster.wire.dtypes import DType
from tests.kernel_cases.table import COMPLEX, FLOATS, INDICES, SIGNED, Call, arrays, case, shapes

numeric_types = st.sampled_from([*FLOATS, *SIGNED, *COMPLEX, "uint8"])
all_types = st.just("O") | numeric_types | st.just("bool")
index_types = st.sampled_from(INDICES)
rarely = st.sampled_from([False] * 7 + [True])


def tensors(shape=None, types=all_types, **limits):
    shape = shapes(**limits) if shape is None else st.just(tuple(shape))
    return st.tuples(types, shape).flatmap(lambda spec: arrays(*spec))


def indices(draw, values):
    return np.array(values, draw(index_types))


def integers(draw, low, high, count):
    return [draw(st.integers(low, high)) for _ in range(count)]


def any_axis(draw, rank):
    if rank == 0 or draw(rarely):
        return draw(st.sampled_from([-rank - 1, rank]))
    return draw(st.integers(-rank, rank - 1))


def spoiled(draw, values, low=-2, high=4):
    """The values, but now and then with one changed or one more."""
    values = list(values)
    if draw(rarely):
        position = draw(st.integers(0, len(values)))
        values[position : position + 1] = [draw(st.integers(low, high))]
    return values


def broadcastable(draw, shape):
    return [draw(st.sampled_from([size, 1])) for size in shape[draw(st.integers(0, len(shape))) :]]


@case("Shape Size ShapeN")
def shape(draw, op):
    x = draw(tensors())
    given = [x, draw(arrays(x.dtype, draw(shapes())))] if op == "ShapeN" else x
    return Call([given], {"out_type": DType[draw(index_types)]})


@case("Rank ZerosLike OnesLike")
def like(draw, op):
    return Call([draw(tensors(types=numeric_types if op == "OnesLike" else all_types))])


@case("Reshape")
def reshape(draw, op):
    x = draw(tensors())
    sizes = draw(st.permutations([*x.shape[2:], math.prod(x.shape[:2])]))
    if x.size == 0:
        sizes = list(draw(shapes(1, 3, 0, 2)))
    if draw(st.booleans()):
        sizes[0] = -1
    return Call([x, indices(draw, spoiled(draw, sizes) if x.size != 1 else sizes[1:])])


@case("Transpose ConjugateTranspose")
def transpose(draw, op):
    x = draw(tensors(types=all_types if op == "Transpose" else numeric_types))
    return Call([x, indices(draw, spoiled(draw, draw(st.permutations(range(x.ndim)))))])


@case("InvertPermutation")
def invert_permutation(draw, op):
    order = draw(st.permutations(range(draw(st.integers(0, 5)))))
    return Call([indices(draw, spoiled(draw, order))])


@case("BroadcastArgs BroadcastGradientArgs")
def broadcast_args(draw, op):
    whole, dtype = draw(shapes()), draw(index_types)
    return Call([np.array(spoiled(draw, broadcastable(draw, whole), 0), dtype) for _ in "ab"])


@case("BroadcastTo")
def broadcast_to(draw, op):
    whole = draw(shapes())
    x = draw(tensors(spoiled(draw, broadcastable(draw, whole), 1)))
    return Call([x, indices(draw, whole)])


@case("Fill")
def fill(draw, op):
    value = draw(tensors(max_rank=2 * draw(rarely), max_size=2))
    return Call([indices(draw, spoiled(draw, draw(shapes()))), value])


@case("Empty")
def empty(draw, op):
    dtype = draw(st.sampled_from([DType.float32, DType.int64, DType.string, DType.bool]))
    return Call([np.int32(spoiled(draw, draw(shapes())))], {"dtype": dtype, "init": True})


@case("Tile")
def tile(draw, op):
    x = draw(tensors())
    return Call([x, indices(draw, spoiled(draw, draw(shapes(x.ndim, x.ndim, 0, 3))))])


@case("OneHot")
def one_hot(draw, op):
    dtype = draw(st.sampled_from([*INDICES, "uint8"]))
    x, on = draw(arrays(dtype, draw(shapes(0, 3)), -1)), draw(tensors(()))
    depth = np.int32(draw(st.sampled_from([3, 1, 5, 300, 0, -1])))
    return Call([x, depth, on, draw(arrays(on.dtype, ()))], {"axis": any_axis(draw, x.ndim + 1)})


@case("Pad PadV2")
def pad(draw, op):
    x = draw(tensors())
    paddings = indices(draw, integers(draw, -draw(rarely), 2, 2 * x.ndim)).reshape(-1, 2)
    return Call([x, paddings] + [draw(arrays(x.dtype, ()))] * (op == "PadV2"))


@case("Pack")
def pack(draw, op):
    x = draw(tensors(max_rank=3))
    more = [draw(arrays(x.dtype, spoiled(draw, x.shape, 0))) for _ in draw(shapes(0, 2))]
    return Call([[x, *more]], {"axis": any_axis(draw, x.ndim + 1)})


@case("Unpack")
def unpack(draw, op):
    x = draw(tensors(min_rank=1, min_size=1))
    axis = any_axis(draw, x.ndim)
    return Call([x], {"axis": axis, "num": x.shape[axis % x.ndim] + draw(rarely)})


@case("Concat ConcatV2 ConcatOffset")
def concat(draw, op):
    base, dtype = draw(shapes(1)), draw(all_types)
    axis = any_axis(draw, len(base))
    at = axis % len(base)
    parts = [spoiled(draw, [*base[:at], size, *base[at + 1 :]], 0) for size in draw(shapes(2, 3))]
    if op == "ConcatOffset":
        return Call([np.int32(axis), [np.int32(part) for part in parts]])
    values = [draw(arrays(dtype, part)) for part in parts]
    return Call([np.int32(axis), values] if op == "Concat" else [values, indices(draw, axis)])


@case("Slice")
def slice_(draw, op):
    x, dtype = draw(tensors()), draw(index_types)
    begin = [draw(st.integers(0, size)) for size in x.shape]
    size = [draw(st.integers(-1, size - at)) for size, at in zip(x.shape, begin, strict=True)]
    return Call([x, np.array(spoiled(draw, begin), dtype), np.array(spoiled(draw, size), dtype)])


@case("StridedSlice StridedSliceGrad TensorStridedSliceUpdate")
def strided_slice(draw, op):
    x = draw(tensors(types=numeric_types if op == "StridedSliceGrad" else all_types))
    length, dtype = draw(st.integers(0, x.ndim + draw(rarely))), draw(index_types)
    strides = [draw(st.sampled_from([1, 1, 1, 2, -1, -2])) for _ in range(length)]
    bounds = [integers(draw, -3, 2, length), integers(draw, -5, 5, length), spoiled(draw, strides)]
    bounds = [np.array(values, dtype) for values in bounds]
    masks = {
        "begin_mask": draw(st.integers(0, 15)),
        "end_mask": draw(st.integers(0, 15)),
        "ellipsis_mask": draw(st.sampled_from([0, 0, 0, 0, 1, 2, 4, 8, 3])),
        "new_axis_mask": draw(st.sampled_from([0, 0, 0, 1, 2, 5])),
        "shrink_axis_mask": draw(st.sampled_from([0, 0, 1, 2, 3, 15])),
    }
    if op == "StridedSlice":
        return Call([x, *bounds], masks)
    try:
        part = x[strided_indexer(*masks.values())(*bounds)].shape
    except (IndexError, ValueError, InvalidArgumentError):
        part = ()
    if op == "StridedSliceGrad":
        dy = draw(arrays(x.dtype, spoiled(draw, part, 0)))
        return Call([np.array(x.shape, dtype), *bounds, dy], masks)
    return Call([x, *bounds, draw(arrays(x.dtype, broadcastable(draw, part)))], masks)


@case("ReverseV2")
def reverse(draw, op):
    x = draw(tensors())
    return Call([x, indices(draw, [any_axis(draw, x.ndim) for _ in draw(shapes(0, 2))])])


@case("DynamicPartition")
def dynamic_partition(draw, op):
    x, count = draw(tensors()), draw(st.integers(1, 3))
    shape = spoiled(draw, x.shape[: draw(st.integers(0, x.ndim))], 1)
    partitions = draw(arrays("int32", shape, -draw(rarely), count - 1 + draw(rarely)))
    return Call([x, partitions], {"num_partitions": count})


@case("DynamicStitch ParallelDynamicStitch")
def dynamic_stitch(draw, op):
    """Every row is written, and only the serial op may write one twice."""
    row, dtype = draw(shapes(0, 2, 1)), draw(all_types)
    index_shapes = draw(st.lists(shapes(0, 2), min_size=1, max_size=3))
    ends = np.cumsum([math.prod(shape) for shape in index_shapes])
    order = np.int32(draw(st.permutations(range(ends[-1])))) - draw(rarely)
    if op == "DynamicStitch":
        order //= draw(st.integers(1, 2))
    parts = list(map(np.reshape, np.split(order, ends[:-1]), index_shapes))
    return Call([parts, [draw(arrays(dtype, shape + row)) for shape in index_shapes]])


@case("ListDiff")
def list_diff(draw, op):
    dtype = draw(st.sampled_from(["int32", "int64", "float32", "O"]))
    x, y = (draw(arrays(dtype, draw(shapes(1, 1 + draw(rarely))), special=True)) for _ in "xy")
    return Call([x, y], {"out_idx": DType[draw(index_types)]})


@case("ExpandDims")
def expand_dims(draw, op):
    x = draw(tensors())
    axis = any_axis(draw, x.ndim + 1)
    return Call([x, indices(draw, [axis] if draw(rarely) else axis)])


@case("Squeeze")
def squeeze(draw, op):
    x = draw(tensors(max_size=2))
    axes = [any_axis(draw, x.ndim) for _ in range(draw(st.integers(0, 2)))]
    return Call([x], {"squeeze_dims": axes})


@case("Split")
def split(draw, op):
    x = draw(tensors(min_rank=1))
    return Call([np.int32(any_axis(draw, x.ndim)), x], {"num_split": draw(st.integers(1, 3))})


@case("SplitV")
def split_v(draw, op):
    shape, sizes = list(draw(shapes(1))), list(draw(shapes(1, 3)))
    axis = any_axis(draw, len(shape))
    shape[axis % len(shape)] = sum(sizes)
    if draw(st.booleans()):
        sizes[draw(st.integers(0, len(sizes) - 1))] = -1
    sizes = indices(draw, spoiled(draw, sizes))
    return Call([draw(tensors(shape)), sizes, np.int32(axis)], {"num_split": len(sizes)})


@case("Where")
def where(draw, op):
    dtype = draw(st.sampled_from(["bool", "float32", "int64", "complex64"]))
    return Call([draw(arrays(dtype, draw(shapes()), special=True))])
