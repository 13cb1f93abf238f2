import numpy as np
from hypothesis import strategies as st

from simcluster.wire.dtypes import DType, Shape
from simcluster.wire.example_pb2 import Example
from tests.kernel_cases.operands import one_of, rarely
from tests.kernel_cases.table import Call, arrays, case

_LISTS = {DType.int64: "int64_list", DType.float32: "float_list", DType.string: "bytes_list"}


def _record(draw, dtypes):
    example = Example()
    for key, dtype in dtypes.items():
        if not rarely(draw):
            size = one_of(draw, 2, 2, 2, 2, 4, 0, 1) if key == "dense" else one_of(draw, 2, 0, 3)
            values = draw(arrays(dtype.numpy, size)).tolist()
            getattr(example.features.feature[key], _LISTS[dtype]).value.extend(values)
    return example.SerializeToString(deterministic=True)


@case("ParseExampleV2")
def parse_example(draw, op):
    dtypes = {key: one_of(draw, *_LISTS) for key in ("sparse", "dense", "ragged")}
    records = np.array([_record(draw, dtypes) for _ in range(one_of(draw, 2, 1, 3, 0))], object)
    if len(records) == 1 and draw(st.booleans()):
        records = records.reshape(())
    dims = one_of(draw, (2,), (1, 2), (None,), (None, 2))
    default = draw(arrays(dtypes["dense"].numpy, () if None in dims else one_of(draw, dims, 0)))
    keys = [np.array([key.encode()], object) for key in dtypes]
    attrs = {
        "num_sparse": 1,
        "sparse_types": [one_of(draw, *_LISTS) if rarely(draw) else dtypes["sparse"]],
        "dense_shapes": [Shape(dims)],
        "ragged_value_types": [dtypes["ragged"]],
        "ragged_split_types": [one_of(draw, DType.int32, DType.int64)],
    }
    return Call([records, np.array([], object), *keys, [default]], attrs)


@case("DecodeCSV")
def decode_csv(draw, op):
    numbers = st.sampled_from([b"1", b"-20", b"", b'"3"', b" 4", b"NA", b"1.5"])
    words = st.sampled_from([b"a b", b"", b'"a;""b"', b"NA", b'""', b'a"b', b"a;b"])
    lines = draw(st.lists(st.tuples(numbers, words, numbers).map(b";".join), max_size=2))
    defaults = [draw(arrays(dtype, int(not rarely(draw)))) for dtype in ("int32", "O", "float32")]
    attrs = {"field_delim": ";", "na_value": "NA", "use_quote_delim": not rarely(draw)}
    if rarely(draw):
        attrs["select_cols"], defaults = [0, 2], defaults[::2]
    return Call([np.array(lines, object), defaults], attrs)


@case("DecodePaddedRaw")
def decode_padded_raw(draw, op):
    attrs = {"out_type": one_of(draw, DType.uint8, DType.int16), "little_endian": not rarely(draw)}
    strings = draw(arrays(object, one_of(draw, (3,), (), (2, 0))))
    return Call([strings, np.int32(one_of(draw, 2, 6, 3, 0))], attrs)
