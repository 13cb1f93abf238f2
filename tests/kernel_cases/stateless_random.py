import numpy as np
from hypothesis import strategies as st

from simcluster.wire.dtypes import DType
from tests.kernel_cases.layout import index_types, indices, rarely, spoiled
from tests.kernel_cases.table import FLOATS, Call, arrays, case, shapes

# The values at the top make the counter carry and wrap.
words = st.integers(0, 2**64 - 1) | st.sampled_from([2**32 - 2, 2**64 - 2, 2**64 - 1])


def seed(draw):
    return np.uint64([draw(words) for _ in range(2 + draw(rarely))]).astype(draw(index_types))


def key_and_counter_of(draw, alg=1):
    return [np.uint64([draw(words)]), np.uint64([draw(words), draw(words)]), np.int32(alg)]


def shape_and_source(draw, op):
    shape = indices(draw, spoiled(draw, draw(shapes() | st.just([701]))))
    if not op.endswith("V2"):
        return [shape, seed(draw)]
    alg = np.int32(draw(st.sampled_from([1, 3])) + (draw(rarely) and all(shape > 0)))
    return [shape, *key_and_counter_of(draw, alg)]


@case("StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal")
@case("StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2")
def reals(draw, op):
    dtype = DType.of(np.dtype(draw(st.sampled_from(FLOATS))))
    return Call(shape_and_source(draw, op), {"dtype": dtype})


@case("StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2")
def full_range(draw, op):
    dtype = draw(st.sampled_from([DType.int32, DType.int64, DType.uint32, DType.uint64]))
    return Call(shape_and_source(draw, op), {"dtype": dtype})


@case("StatelessRandomUniformInt StatelessRandomUniformIntV2")
def in_range(draw, op):
    limits = np.iinfo(draw(index_types))
    bounds = sorted(draw(st.sets(st.integers(limits.min, limits.max), min_size=2, max_size=2)))
    if not op.endswith("V2") and draw(rarely):
        bounds.reverse()
    return Call([*shape_and_source(draw, op), *np.array(bounds, limits.dtype)])


@case("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg StatelessRandomGetAlg")
def key_and_counter(draw, op):
    given = seed(draw)
    return Call([] if op == "StatelessRandomGetAlg" else [given])


@case("StatelessMultinomial")
def multinomial(draw, op):
    """Small, because TensorFlow's samples depend on how its threads divide a large batch."""
    shape = spoiled(draw, draw(shapes(2, 2)), 0)
    logits = draw(arrays(draw(st.sampled_from(FLOATS[:3])), shape, special=True))
    count = np.int32(draw(st.sampled_from([5, 1, 4, 0, -1])))
    return Call([logits, count, seed(draw)], {"output_dtype": DType[draw(index_types)]})


@case("StatelessShuffle")
def shuffle(draw, op):
    return Call([draw(arrays("float32", draw(shapes(0, 2, 0, 9)))), *key_and_counter_of(draw)])


@case("StatelessRandomGammaV2 StatelessRandomGammaV3")
def gamma(draw, op):
    shape = draw(shapes(1, 3))
    alpha = draw(arrays("float32", shape[draw(st.integers(0, len(shape))) :], 0.25, 3))
    source = [seed(draw)] if op.endswith("V2") else key_and_counter_of(draw)
    return Call([np.int32(shape), *source, alpha])
