"""Cases for the ops whose wrappers in `tf.raw_ops` do not use the op's own argument names."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import strategies as st

from tests.interop import test_kernels
from tests.kernel_cases import CASES
from tests.kernel_cases.layout import any_axis, indices, rarely, spoiled, tensors
from tests.kernel_cases.table import Call, arrays, shapes

RENAMED = {
    "ExpandDims": ("dim", "axis"),
    "Squeeze": ("squeeze_dims", "axis"),
    "Split": ("split_dim", "axis"),
    "SplitV": ("split_dim", "axis"),
    "Where": ("input", "condition"),
}
_cases = {}


def renamed_case(op):
    return lambda function: _cases.setdefault(op, st.composite(function)(op))


@pytest.mark.parametrize("op", RENAMED)
def test_kernel_matches_stock(op, monkeypatch):
    wrapper, (name, new_name) = getattr(tf.raw_ops, op), RENAMED[op]
    monkeypatch.setattr(
        tf.raw_ops, op, lambda **given: wrapper(**{new_name: given.pop(name)}, **given)
    )
    monkeypatch.setitem(CASES, op, _cases[op])
    test_kernels.test_kernel_matches_stock(op)


@renamed_case("ExpandDims")
def expand_dims(draw, op):
    x = draw(tensors())
    axis = any_axis(draw, x.ndim + 1)
    return Call([x, indices(draw, [axis] if draw(rarely) else axis)])


@renamed_case("Squeeze")
def squeeze(draw, op):
    x = draw(tensors(max_size=2))
    axes = [any_axis(draw, x.ndim) for _ in range(draw(st.integers(0, 2)))]
    return Call([x], {"squeeze_dims": axes})


@renamed_case("Split")
def split(draw, op):
    x = draw(tensors(min_rank=1))
    return Call([np.int32(any_axis(draw, x.ndim)), x], {"num_split": draw(st.integers(1, 3))})


@renamed_case("SplitV")
def split_v(draw, op):
    shape, sizes = list(draw(shapes(1))), list(draw(shapes(1, 3)))
    axis = any_axis(draw, len(shape))
    shape[axis % len(shape)] = sum(sizes)
    if draw(st.booleans()):
        sizes[draw(st.integers(0, len(sizes) - 1))] = -1
    sizes = indices(draw, spoiled(draw, sizes))
    return Call([draw(tensors(shape)), sizes, np.int32(axis)], {"num_split": len(sizes)})


@renamed_case("Where")
def where(draw, op):
    dtype = draw(st.sampled_from(["bool", "float32", "int64", "complex64"]))
    return Call([draw(arrays(dtype, draw(shapes()), special=True))])
