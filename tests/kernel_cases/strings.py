import base64

import numpy as np
from hypothesis import strategies as st

from simcluster.wire.dtypes import DType
from tests.kernel_cases.layout import any_axis, index_types, rarely, spoiled, tensors
from tests.kernel_cases.table import FLOATS, Call, arrays, case, shapes

PATTERNS = [
    *["", "a*", "a|", "^s3://.*", ".", "(?s).+", "(?i)É|b", "(?m)^a$", "a$", r"a\z", "(a)|(b)"],
    *[r"\w+", r"\W", r"\s*", r"[\S]+", r"[^\d,]+", r"\b", r"\B", "[[:alpha:][:punct:]]+", "[]a[]+"],
    *[r"\Qa.\E?", r"\x{e9}", r"\x61", "a{1,2}", "a{,2}", "(?P<n>a)(?<m>b)?", "(?i:a)B", "a*?b?"],
    *["(", "a++", r"(a)\1", "(?=a)a", "(?<!a)b", r"\Z", "[[:nope:]]", "[a"],
]


def words(alphabet="aab B,.1\né", max_size=6):
    return st.text(st.sampled_from(alphabet), max_size=max_size).map(str.encode)


def strings(draw, shape=None, elements=None):
    result = np.empty(draw(shapes(0, 2)) if shape is None else shape, object)
    for index in np.ndindex(result.shape):
        result[index] = draw(words() if elements is None else elements)
    return result


def string(text):
    return np.array(text.encode(), object)


@case("StringJoin")
def string_join(draw, op):
    shape = draw(shapes(0, 2))
    parts = [spoiled(draw, draw(st.sampled_from([shape, ()])), 1) for _ in draw(shapes(1, 3))]
    separator = draw(st.sampled_from(["", "é/"]))
    return Call([[strings(draw, part) for part in parts]], {"separator": separator})


@case("ShardedFilename ShardedFilespec")
def sharded_name(draw, op):
    numbers = [np.int32(draw(st.integers(-2, 200_000))) for _ in range(2)]
    basename = strings(draw, (1,) * draw(rarely))
    return Call([basename, *numbers[op == "ShardedFilespec" :]])


@case("RegexFullMatch StaticRegexFullMatch RegexReplace StaticRegexReplace")
def regex(draw, op):
    x = strings(draw, elements=words() | words("ab\n", 2))
    texts, attrs = {"pattern": draw(st.sampled_from(PATTERNS))}, {}
    if op.endswith("Replace"):
        texts["rewrite"] = draw(st.sampled_from(["-", "", r"<\0>", r"\10\\", r"\2"]))
        attrs["replace_global"] = not draw(rarely)
        # RE2 also finds this one between the bytes of a character, which we keep whole.
        if texts["pattern"] == r"\B":
            x = strings(draw, elements=words("ab ,"))
    if op.startswith("Static"):
        return Call([x], texts | attrs)
    return Call([x, *map(string, texts.values())], attrs)


@case("ReduceJoin")
def reduce_join(draw, op):
    x = strings(draw, draw(shapes(0, 3, 0, 3)))
    axes = list(draw(st.permutations(range(x.ndim))))[draw(st.integers(0, 2)) :]
    axes += [any_axis(draw, x.ndim)] * draw(rarely)
    return Call([x, np.int32(axes)], {"keep_dims": draw(st.booleans()), "separator": "-"})


@case("StringSplit StringSplitV2")
def string_split(draw, op):
    x = strings(draw, draw(shapes(1, 1 + draw(rarely))), words("ab  ,\n]é", 8))
    separator = string(draw(st.sampled_from(["", " ", ",", ", ", "^]", "é"])))
    if op == "StringSplit":
        return Call([x, separator], {"skip_empty": draw(st.booleans())})
    return Call([x, separator], {"maxsplit": draw(st.integers(-1, 2))})


@case("StringLength")
def string_length(draw, op):
    x = strings(draw, elements=words() | st.binary(max_size=4))
    return Call([x], {"unit": draw(st.sampled_from(["BYTE", "UTF8_CHAR"]))})


@case("Substr")
def substr(draw, op):
    x, dtype = strings(draw, elements=words().map(b"\xc3\xa9".__add__)), draw(index_types)
    shape = draw(st.sampled_from([(), x.shape, x.shape[1:]]))
    pos, length = draw(arrays(dtype, shape, -2, 2)), draw(arrays(dtype, shape, -1, 5))
    return Call([x, pos, length], {"unit": draw(st.sampled_from(["BYTE", "UTF8_CHAR"]))})


@case("StringStrip")
def string_strip(draw, op):
    return Call([strings(draw, elements=words("a \t\n\v\f\r\x1c\0\xa0"))])


@case("StringLower StringUpper")
def change_case(draw, op):
    encoding = "latin" if draw(rarely) else draw(st.sampled_from(["", "utf-8"]))
    return Call([strings(draw, elements=words("aB éÉßΣİ"))], {"encoding": encoding})


@case("AsString")
def as_string(draw, op):
    dtype = draw(st.sampled_from([*FLOATS, "int64", "int8", "uint32", "complex64", "bool", "O"]))
    x = draw(arrays(dtype, draw(shapes(0, 2)), -120, 120, special=True))
    attrs = {
        "width": draw(st.sampled_from([-1, 0, 3, 14])),
        "fill": draw(st.sampled_from(["", *" +-0#x"])),
    }
    if x.dtype.kind not in "iub" or draw(rarely):
        attrs["precision"] = draw(st.integers(-1, 4))
        attrs |= {"scientific": draw(st.booleans()), "shortest": draw(rarely)}
    return Call([x], attrs)


@case("StringToNumber")
def string_to_number(draw, op):
    odd = [b"0x1A", b"-0x1.8p1", b"inf", b"-Infinity", b"nan(1)", b"1e99", b"1_0", b"1\0", b"-0"]
    integers = st.integers(-(2**31), 2**32).map(b" %d\n".__mod__)
    elements = integers | st.sampled_from(odd) | words("0123456789+-.e ", 4)
    dtype = draw(st.sampled_from(["float32", "float64", "int32", "int64", "uint32", "uint64"]))
    return Call([strings(draw, draw(shapes(0, 1, 0, 2)), elements)], {"out_type": DType[dtype]})


@case("DecodeRaw")
def decode_raw(draw, op):
    dtype = draw(
        st.sampled_from([DType.uint8, DType.int16, DType.int64, DType.float32, DType.complex64])
    )
    length = draw(st.sampled_from([8, 16, 6, 0]))
    x = strings(draw, elements=st.binary(min_size=length, max_size=length + draw(rarely)))
    return Call([x], {"out_type": dtype, "little_endian": draw(st.booleans())})


@case("EncodeBase64")
def encode_base64(draw, op):
    return Call([strings(draw, elements=st.binary(max_size=7))], {"pad": draw(st.booleans())})


@case("DecodeBase64")
def decode_base64(draw, op):
    elements = st.binary(max_size=7).map(base64.urlsafe_b64encode) | words("YQR-_=+")
    return Call([strings(draw, draw(shapes(0, 1, 0, 2)), elements)])


@case("StringFormat")
def string_format(draw, op):
    inputs = [draw(tensors(max_rank=3, min_size=1)), strings(draw, (2,), words("a'\"\\\n\1é"))]
    template = "{} é {}" + "{}" * draw(rarely)
    attrs = {
        "template": template,
        "placeholder": "{}",
        "summarize": draw(st.sampled_from([1, 3, -1])),
    }
    return Call([inputs], attrs)


@case("StringToHashBucketFast StringToHashBucket StringToHashBucketStrong")
def hash_bucket(draw, op):
    x = strings(draw, elements=st.binary(max_size=40).map(lambda part: part * 5) | words())
    key = {"key": [draw(st.integers(-9, 9)), 2**62]} if op.endswith("Strong") else {}
    return Call([x], {"num_buckets": draw(st.sampled_from([1000, 1, 2**62 + 1])), **key})


@case("SparseCross SparseCrossV2")
def sparse_cross(draw, op):
    batch, hashed = draw(st.integers(1, 3)), draw(st.booleans())
    dtypes = st.sampled_from(["O", "int64"])
    indices = [np.argwhere(draw(arrays("bool", (batch, 3)))) for _ in draw(shapes(1, 2))]
    values = [draw(arrays(draw(dtypes), len(where))) for where in indices]
    dense = [
        draw(arrays(draw(dtypes), (batch + draw(rarely), n))) for n in draw(shapes(0, 2, 1, 2))
    ]
    features = [indices, values, [np.int64([batch, 3])] * len(indices), dense]
    if op == "SparseCrossV2":
        return Call([*features, np.array(b"+", object)])
    all_strings = all(x.dtype == object for x in values + dense)
    internal_type = DType.string if all_strings else DType.int64
    out_type = DType.int64 if hashed else DType.string
    attrs = {"hashed_output": hashed, "out_type": out_type, "internal_type": internal_type}
    attrs |= {"num_buckets": draw(st.sampled_from([0, 100])), "hash_key": 0xDECAFCAFFE}
    return Call(features, attrs)


@case("UnsortedSegmentJoin")
def segment_join(draw, op):
    x = draw(arrays(object, draw(shapes(1, 3, min_size=1))))
    ids = draw(arrays("int32", x.shape[: draw(st.integers(1, x.ndim))], 0, 2 + draw(rarely)))
    return Call([x, ids, np.int32(3)], {"separator": "-"})
