from hypothesis import strategies as st

from simcluster.wire.dtypes import DType, Shape
from tests.kernel_cases.table import FLOATS, SIGNED, Call, arrays, case, shapes

any_array = st.tuples(st.sampled_from([*FLOATS, *SIGNED, "bool", "O"]), shapes()).flatmap(
    lambda spec: arrays(*spec)
)


@case("Identity StopGradient PreventGradient")
def identity(draw, op):
    return Call([draw(any_array)])


@case("Snapshot")
def snapshot(draw, op):
    return Call([draw(arrays("float32", draw(shapes())))])


@case("IdentityN")
def identity_n(draw, op):
    return Call([draw(st.lists(any_array, min_size=1, max_size=3))])


@case("EnsureShape")
def ensure_shape(draw, op):
    dims = draw(st.lists(st.none() | st.integers(1, 2), max_size=2))
    return Call([draw(arrays("int32", draw(shapes(0, 2, 1, 2))))], {"shape": Shape(tuple(dims))})


@case("Placeholder")
def placeholder(draw, op):
    return Call([], {"dtype": DType.float32, "shape": Shape(draw(shapes()))})


@case("ToBool")
def to_bool(draw, op):
    dtype = draw(st.sampled_from(["bool", "int32", "float32", object]))
    return Call([draw(arrays(dtype, draw(shapes(0, 1, max_size=1)), -1, 1))])
