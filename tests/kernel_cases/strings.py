import numpy as np
from hypothesis import strategies as st

from tests.kernel_cases.layout import rarely, spoiled
from tests.kernel_cases.table import Call, case, shapes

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
    if op.startswith("Static"):
        return Call([x], texts | attrs)
    return Call([x, *map(string, texts.values())], attrs)
