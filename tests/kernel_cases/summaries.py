import numpy as np
from hypothesis import strategies as st

from simcluster.wire.summary_pb2 import Summary
from tests.kernel_cases.indexing import rarely
from tests.kernel_cases.table import Call, arrays, case, shapes

_REALS = st.sampled_from(["float32", "float64", "float16", "int32"])
_TAG = np.array(b"loss", object)


@case("ScalarSummary")
def scalar_summary(draw, op):
    shape = draw(shapes(0, 2))
    tags = np.full((5,) if draw(rarely) else shape, b"loss", object)
    return Call([tags, draw(arrays(draw(_REALS), shape))])


@case("HistogramSummary")
def histogram_summary(draw, op):
    return Call([_TAG, draw(arrays(draw(_REALS), draw(shapes()), special=draw(rarely)))])


@case("TensorSummaryV2")
def tensor_summary(draw, op):
    tensor = draw(arrays(draw(st.sampled_from(["float32", "int64", object])), draw(shapes(0, 2))))
    display_name = b"\x12\x04name"
    return Call([_TAG, tensor, np.array(display_name, object)])


@case("MergeSummary")
def merge_summary(draw, op):
    tags = draw(st.lists(st.sampled_from([b"", b"a", b"b", b"c"]), min_size=1, max_size=3))
    parts = [Summary(value=[{"tag": tag, "simple_value": 2}]).SerializeToString() for tag in tags]
    return Call([[np.array(part, object) for part in parts + [b"\xff"] * draw(rarely)]])
