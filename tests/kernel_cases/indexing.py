import numpy as np
from hypothesis import strategies as st

from simcluster.wire.dtypes import DType
from tests.kernel_cases.layout import rarely
from tests.kernel_cases.table import FLOATS, INDICES, Call, arrays, case, shapes

REAL = [*FLOATS, "int32", "int64", "uint8"]
ANY = [*REAL, "complex64", "bool", "O"]


def tensor(draw, dtypes, shape, **options):
    return draw(arrays(draw(st.sampled_from(dtypes)), shape, **options))


def indices_into(draw, size, shape, dtypes=INDICES):
    """Indices that repeat, and now and then stray outside either end."""
    low, high = (-1, size) if draw(rarely) else (0, max(size - 1, 0))
    return tensor(draw, dtypes, shape, low=low, high=high)


def coordinates_into(draw, shape, outer, depth):
    dtype = draw(st.sampled_from(INDICES))
    columns = [indices_into(draw, size, (*outer, 1), [dtype]) for size in (*shape, 1)[:depth]]
    return np.concatenate([np.empty((*outer, 0), dtype), *columns], axis=-1)


def nd_update(draw, dtype, shape):
    """Indices and updates for a scatter by coordinates."""
    outer, depth = draw(shapes(1, 2)), draw(st.integers(1, len(shape)))
    indices = coordinates_into(draw, shape, outer, depth)
    extra = (2,) if draw(rarely) else ()
    return [indices, draw(arrays(dtype, outer + shape[depth:] + extra))]


@case("Gather")
def gather(draw, op):
    params = tensor(draw, ANY, draw(shapes(0, 3)))
    return Call([params, indices_into(draw, (*params.shape, 1)[0], draw(shapes(0, 2)))])


@case("GatherV2")
def gather_v2(draw, op):
    params = tensor(draw, ANY, draw(shapes(1, 4)))
    axis = draw(st.integers(0, params.ndim - 1))
    batch_dims = draw(st.integers(0, axis))
    shape = params.shape[:batch_dims] + draw(shapes(0, 2))
    indices = indices_into(draw, params.shape[axis], shape)
    axis -= params.ndim * draw(st.booleans())
    batch_dims -= indices.ndim * draw(st.booleans())
    if draw(rarely):
        axis, batch_dims = draw(st.integers(-5, 5)), draw(st.integers(-3, 3))
    return Call([params, indices, np.array(axis, "int32")], {"batch_dims": batch_dims})


@case("GatherNd")
def gather_nd(draw, op):
    params = tensor(draw, ANY, draw(shapes(0, 3)))
    depth = draw(st.integers(0, params.ndim)) + draw(rarely)
    return Call([params, coordinates_into(draw, params.shape, draw(shapes(0, 2)), depth)])


@case("Unique UniqueWithCounts")
def unique(draw, op):
    shape = draw(shapes(0, 2)) if draw(rarely) else (draw(st.integers(0, 60)),)
    low = draw(st.sampled_from([0, -4]))
    x = tensor(draw, [*INDICES, *REAL, "bool", "O"], shape, low=low, special=True)
    return Call([x], {"out_idx": draw(st.sampled_from([DType.int32, DType.int64]))})


@case("ScatterNd")
def scatter_nd(draw, op):
    shape = draw(shapes(1, 3))
    indices, updates = nd_update(draw, draw(st.sampled_from(ANY)), shape)
    return Call([indices, updates, np.array(shape, indices.dtype)])


@case("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax")
def tensor_scatter(draw, op):
    x = tensor(draw, ANY if op.endswith("Update") else REAL, draw(shapes(1, 3)))
    return Call([x, *nd_update(draw, x.dtype, x.shape)])


@case("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMin UnsortedSegmentMax")
def unsorted_segment(draw, op):
    count = draw(st.integers(0, 5))
    ids = tensor(draw, INDICES, draw(shapes(0, 2)), low=-1, high=count - 1 + draw(rarely))
    shape = (() if draw(rarely) else ids.shape) + draw(shapes(0, 2))
    count = -1 if draw(rarely) else count
    return Call([tensor(draw, REAL, shape), ids, np.array(count, "int32")])


def _sorted_ids(draw, length):
    ids = np.sort(tensor(draw, INDICES, (length,), low=-draw(rarely), high=4))
    # TensorFlow sizes its result by the last id, so that one stays the largest.
    return np.concatenate([ids[:-1][::-1], ids[-1:]]) if draw(rarely) else ids


@case("SegmentSum SegmentMean SegmentProd SegmentMin SegmentMax")
def sorted_segment(draw, op):
    data = tensor(draw, [*FLOATS, *INDICES], draw(shapes(1, 3)))
    return Call([data, _sorted_ids(draw, len(data) + draw(rarely))], slack=2)


def _sparse_segment_ops(*suffixes):
    kinds = ("Sum", "Mean", "SqrtN")
    return " ".join(f"SparseSegment{kind}{suffix}" for kind in kinds for suffix in suffixes)


@case(_sparse_segment_ops("", "WithNumSegments"))
def sparse_segment(draw, op):
    data = tensor(draw, FLOATS, draw(shapes(1, 3, min_size=1)))
    length = draw(st.integers(0, 12))
    inputs = [data, indices_into(draw, len(data), (length,)), _sorted_ids(draw, length)]
    if op.endswith("NumSegments"):
        inputs.append(np.array(draw(st.integers(4, 7)), "int32"))
    return Call(inputs, slack=2)


@case(_sparse_segment_ops("Grad", "GradV2"))
def sparse_segment_grad(draw, op):
    grad = tensor(draw, FLOATS, draw(shapes(1, 3, min_size=1)))
    size, shape = draw(st.integers(1, 5)), (draw(st.integers(1, 12)),)
    ids = np.sort(indices_into(draw, len(grad), shape))
    return Call([grad, indices_into(draw, size, shape), ids, np.array(size, "int32")], slack=2)


@case("UniqueV2 UniqueWithCountsV2")
def unique_along_an_axis(draw, op):
    dtype = draw(st.sampled_from(["int32", "float32", object]))
    x = draw(arrays(dtype, draw(shapes(1, 3, min_size=1)), 0, 1))
    axes = draw(st.lists(st.integers(-x.ndim, x.ndim - 1), min_size=not draw(rarely), max_size=1))
    return Call([np.round(x) if dtype == "float32" else x, np.array(axes, "int64")])


@case("UnravelIndex")
def unravel_index(draw, op):
    dims = np.array(draw(shapes(1, 3)), draw(st.sampled_from(["int32", "int64"])))
    return Call([draw(arrays(dims.dtype, draw(shapes(0, 1)), 0, int(dims.prod()))), dims])


@case("ComputeAccidentalHits")
def accidental_hits(draw, op):
    classes = draw(arrays("int64", draw(shapes(2, 2, min_size=1)), 0, 5))
    sampled = draw(arrays("int64", draw(shapes(1, 1)), 0, 5))
    return Call([classes, sampled], {"num_true": classes.shape[1] + draw(rarely)})
