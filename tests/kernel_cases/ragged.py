import numpy as np
from hypothesis import strategies as st

from simcluster.wire.dtypes import DType
from tests.kernel_cases.operands import flags, one_of, rarely
from tests.kernel_cases.table import INDICES, Call, arrays, case, shapes


def _ragged(draw, rank, dtypes=("float32", object), inner=(), split_types=INDICES, **limits):
    """The splits of each ragged axis, and the flat values."""
    count, split_type, nested = one_of(draw, 3, 1, 0), one_of(draw, *split_types), []
    for _ in range(rank):
        lengths = draw(arrays("int64", count, 0, 3))
        nested.append(np.array([0, *lengths.cumsum()], split_type))
        count = int(lengths.sum())
    return nested, draw(arrays(one_of(draw, *dtypes), (count, *inner), **limits))


def _nested(draw):
    return _ragged(draw, one_of(draw, 1, 2), inner=draw(shapes(0, 2, 1, 2)))


@case("RaggedTensorToSparse")
def to_sparse(draw, op):
    return Call(list(_nested(draw)))


@case("RaggedTensorToTensor")
def to_tensor(draw, op):
    parts, values = _nested(draw)
    inner, kinds = values.shape[1:], ["ROW_SPLITS"] * len(parts)
    shape = one_of(draw, -1, [*draw(arrays("int64", len(parts) + 1, -1, 4)), *inner])
    if draw(st.booleans()):
        rows = [np.arange(len(part) - 1, dtype=part.dtype).repeat(np.diff(part)) for part in parts]
        parts = [np.array(len(parts[0]) - 1, parts[0].dtype), *rows]
        kinds = ["FIRST_DIM_SIZE"] + ["VALUE_ROWIDS"] * len(rows)
    default = draw(arrays(values.dtype, one_of(draw, (), inner)))
    return Call([np.array(shape), values, default, parts], {"row_partition_types": kinds})


@case("RaggedGather")
def gather(draw, op):
    splits, values = _nested(draw)
    last = max(len(splits[0]) - 2, 0) + rarely(draw)
    indices = draw(arrays(one_of(draw, *INDICES), draw(shapes(1, 3, 1, 3)), 0, last))
    return Call([splits, values, indices], {"OUTPUT_RAGGED_RANK": len(splits) + indices.ndim - 1})


@case("RaggedRange")
def ragged_range(draw, op):
    dtype = one_of(draw, "int32", "int64", "float32")
    inputs = [draw(arrays("int32", one_of(draw, (3,), ()))).astype(dtype) for _ in range(3)]
    return Call(inputs, {"Tsplits": DType[one_of(draw, *INDICES)]})


@case("RaggedBincount SparseBincount")
def bincount(draw, op):
    (splits,), values = _ragged(draw, 1, INDICES, split_types=["int64"], low=0)
    weights = draw(arrays("float32", one_of(draw, 0, len(values))))
    rest = [np.array(one_of(draw, 3, 6), values.dtype), weights]
    if op == "RaggedBincount":
        return Call([splits, values, *rest], flags(draw, "binary_output"))
    cells = [(row, i) for row, size in enumerate(np.diff(splits)) for i in range(size)]
    indices, shape = np.array(cells, "int64").reshape(-1, 2), np.array([len(splits), 3])
    axes = slice(one_of(draw, 0, 1), None)
    return Call([indices[:, axes], values, shape[axes], *rest], flags(draw, "binary_output"))


@case("StringNGrams")
def ngrams(draw, op):
    (splits,), words = _ragged(draw, 1, [object])
    attrs = {"separator": "|", "left_pad": "<", "right_pad": ">"}
    attrs["ngram_widths"] = draw(st.lists(st.integers(1, 5), min_size=1, max_size=2))
    attrs["pad_width"] = one_of(draw, 0, -1, 1, 2)
    return Call([words, splits], attrs | flags(draw, "preserve_short_sequences"))


def _error_handling(draw):
    return {"errors": one_of(draw, "replace", "ignore", "strict"), "replacement_char": 63}


@case("UnicodeDecode UnicodeDecodeWithOffsets")
def unicode_decode(draw, op):
    pieces = st.sampled_from([b"a", b"\n", "é".encode(), "😀".encode(), b"\xff", b"\xe2\x82"])
    strings = draw(st.lists(st.lists(pieces, max_size=4).map(b"".join), max_size=3))
    attrs = _error_handling(draw) | flags(draw, "replace_control_characters")
    return Call([np.array(strings, object)], {"input_encoding": "UTF-8", **attrs})


@case("UnicodeEncode")
def unicode_encode(draw, op):
    (splits,), choices = _ragged(draw, 1, ["int32"], low=0, high=5)
    points = np.int32([97, 0, 233, 0x1F600, 0xD800, 0x110000])[choices]
    encoding = one_of(draw, "UTF-8", "UTF-16-BE", "UTF-32-BE")
    return Call([points, splits], {"output_encoding": encoding, **_error_handling(draw)})


@case("RaggedCross")
def ragged_cross(draw, op):
    (splits,), values = _ragged(draw, 1, ["int64", object])
    batch, is_hashed = len(splits) - 1, draw(st.booleans())
    indices = np.argwhere(draw(arrays("bool", (batch, 3))))
    sparse = [[indices], [draw(arrays(object, len(indices)))], [np.int64([batch, 3])]]
    attrs = {"input_order": one_of(draw, "RSD", "DRS"), "hashed_output": is_hashed}
    attrs |= {"num_buckets": one_of(draw, 0, 100), "hash_key": 77}
    attrs["out_values_type"] = DType.int64 if is_hashed else DType.string
    attrs["out_row_splits_type"] = DType.of(splits.dtype)
    return Call([[values], [splits], *sparse, [draw(arrays("int64", (batch, 2)))]], attrs)
