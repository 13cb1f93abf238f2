"""Random programs of list and optional ops give what TensorFlow gives, step by step."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from simcluster.errors import InvalidArgumentError, StatusError
from simcluster.kernels.variants import Variant
from simcluster.wire.dtypes import DType, Shape
from tests.interop.oracle import assert_same, run_stock
from tests.kernel_cases.images import ints
from tests.kernel_cases.table import arrays
from tests.kernel_runner import run_kernel

UNKNOWN = ints(-1)
FLOAT = {"element_dtype": DType.float32}


class Pair:
    """One variant, as each side holds it."""

    def __init__(self, ours, stock):
        self.ours, self.stock = ours, stock


def pick(value, side):
    if isinstance(value, list):
        return [pick(item, side) for item in value]
    return getattr(value, side) if isinstance(value, Pair) else value


def run_ours(op, inputs, attrs):
    if op == "AddN":
        return [inputs[0][0] + inputs[0][1]]
    return [inputs[0].zeros_like()] if op == "ZerosLike" else run_kernel(op, inputs, attrs)


def step(op, inputs, attrs=None, inferred=None):
    """Compare one op, and return the variants it made. TensorFlow works out `inferred` itself."""
    attrs = attrs or {}
    ours = (op, pick(inputs, "ours"), attrs | (inferred or {}))
    try:
        expected = run_stock(op, pick(inputs, "stock"), attrs)
    except tf.errors.OpError as stock_error:
        with pytest.raises(StatusError) as raised:
            run_ours(*ours)
        assert raised.value.code == stock_error.error_code  # noqa: PT017
        return []
    variants = []
    for found, stock in zip(run_ours(*ours), expected, strict=True):
        if isinstance(found, Variant):
            variants.append(Pair(found, stock))
        else:
            assert_same(found, stock)
    return variants


@st.composite
def list_programs(draw):
    """A function from the lists made so far to the next step. Old lists are used again too."""
    dtype = draw(st.sampled_from([DType.float32, DType.int32, DType.string]))
    shape = draw(st.sampled_from([(2,), (), (1, 2)]))
    hints = st.sampled_from([shape, -1, (-1,) * len(shape)]).map(ints)
    numbers = st.sampled_from([1, 0, 2, 3, 35]).map(ints)
    typed = {"element_dtype": dtype}

    def next_step(draw, lists):
        hint, number = draw(hints), draw(numbers)
        item = draw(arrays(dtype.numpy, shape))
        rows = draw(arrays(dtype.numpy, (3, *shape)))
        indices = ints(draw(st.lists(st.integers(0, 3), min_size=3, max_size=3)))
        lengths = np.array(draw(st.sampled_from([[1, 2], [3, 0], [1, 1]])), "int64")
        steps = [
            ("TensorListReserve", [hint, number], typed),
            ("EmptyTensorList", [hint, draw(st.just(UNKNOWN) | numbers)], typed),
            ("TensorListFromTensor", [rows, hint]),
            ("TensorListScatter", [rows, indices, hint]),
            ("TensorListScatterV2", [rows, indices, hint, draw(st.just(UNKNOWN) | numbers)]),
            ("TensorListSplit", [rows, draw(st.sampled_from([UNKNOWN, ints([-1, 2])])), lengths]),
        ]
        if not lists:
            return draw(st.sampled_from(steps))
        items, other = (draw(st.sampled_from(lists[::-1])) for _ in range(2))
        # TensorListSetItem alone takes a capacity of 0 to mean no limit.
        grows = {"resize_if_index_out_of_bounds": draw(st.booleans()) and items.ours.capacity != 0}
        steps[2:] = [
            ("TensorListPushBack", [items, item]),
            ("TensorListSetItem", [items, number, item], grows),
            ("TensorListResize", [items, number]),
            ("TensorListPopBack", [items, hint], typed),
            ("TensorListPopBack", [items, hint], {"element_dtype": DType.bool}),
            ("TensorListGetItem", [items, number, hint], typed),
            ("TensorListStack", [items, hint], typed | {"num_elements": 3}),
            ("TensorListConcat", [items], typed),
            ("TensorListConcatV2", [items, hint, lengths], typed),
            ("TensorListElementShape", [items], {"shape_type": DType.int64}),
        ]
        # TensorFlow may read outside the list before it checks the indices.
        if items.ours.length > indices.max():
            steps.append(("TensorListGather", [items, indices, hint], typed))
        # Where this op leaves a gap, TensorFlow fills it with a tensor of the wrong type and shape.
        if set(range(items.ours.length, indices.max())) <= set(indices):
            steps.append(("TensorListScatterIntoExistingList", [items, rows, indices]))
        if dtype is not DType.string:
            steps += [("AddN", [[items, other]]), ("ZerosLike", [items])]
        return draw(st.sampled_from(steps))

    return next_step, typed


@settings(max_examples=3 * settings().max_examples)
@given(list_programs(), st.data())
def test_list_programs_match_stock(program, data):
    next_step, typed = program
    lists = []
    for _ in range(8):
        lists += step(*next_step(data.draw, lists))
    for items in lists:
        step("TensorListLength", [items])
        step("TensorListStack", [items, UNKNOWN], typed)


def test_lists_of_lists_add_up_element_by_element():
    nested = {"element_dtype": DType.variant}
    (inner,) = step("TensorListFromTensor", [np.array([1, 2], "float32"), ints([])])
    (outer,) = step("EmptyTensorList", [ints([]), UNKNOWN], nested)
    (outer,) = step("TensorListPushBack", [outer, inner], inferred=nested)
    (zeros,) = step("ZerosLike", [outer])
    (doubled,) = step("AddN", [[outer, outer]])
    for items in (zeros, doubled, *step("AddN", [[zeros, doubled]])):
        _, last = step("TensorListPopBack", [items, ints([])], nested)
        step("TensorListStack", [last, UNKNOWN], FLOAT)


def test_an_unset_list_within_a_list_adds_nothing():
    nested = {"element_dtype": DType.variant}
    (outer,) = run_kernel("TensorListReserve", [ints([]), ints(1)], nested)
    (unset,) = run_kernel("TensorListGetItem", [outer, ints(0), ints([])], nested)
    assert unset.zeros_like() + outer is outer
    assert outer + unset is outer


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("TensorListGetItem", [ints(-1), UNKNOWN]),
        ("TensorListSetItem", [ints(-1), np.float32(1)]),
        ("TensorListGather", [ints([2]), UNKNOWN]),
        ("TensorListScatterIntoExistingList", [np.ones(1, "float32"), ints([-1])]),
        ("TensorListPushBack", [np.ones(1, "float32")]),
        ("TensorListResize", [ints(-1)]),
        ("OptionalHasValue", []),
    ],
)
def test_misuse_of_a_list_is_refused(op, inputs):
    (items,) = run_kernel("TensorListFromTensor", [np.ones(2, "float32"), ints([])])
    with pytest.raises(InvalidArgumentError):
        run_kernel(op, [items, *inputs], FLOAT)


@pytest.mark.parametrize(
    ("types", "shapes"),
    [
        ([DType.float32, DType.int32], [Shape((None,)), Shape()]),
        ([DType.float32, DType.int64], [Shape(), Shape()]),
        ([DType.float32, DType.int32], [Shape((3,)), Shape()]),
        ([DType.float32], [Shape()]),
    ],
)
def test_optionals_match_stock(types, shapes):
    optionals = step("OptionalNone", [])
    optionals += step("OptionalFromValue", [[np.array([1, 2], "float32"), ints(3)]])
    for first in optionals[:2]:
        optionals += step("ZerosLike", [first])
        for second in optionals[:2]:
            optionals += step("AddN", [[first, second]])
    assert len(optionals) == 6
    for optional in optionals:
        step("OptionalHasValue", [optional])
        step("OptionalGetValue", [optional], {"output_types": types, "output_shapes": shapes})
