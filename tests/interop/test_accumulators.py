"""Any sequence of ops on an accumulator gives what it gives in stock TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.interop.sessions import assert_same_outcome, outcome, session, target, v1  # noqa: F401
from tests.kernel_cases.indexing import rarely
from tests.kernel_cases.table import arrays

raw = tf.raw_ops

# The ops that make, apply, take, set the step and count.
_FORMS = {
    "reference": (
        raw.ConditionalAccumulator,
        raw.AccumulatorApplyGradient,
        raw.AccumulatorTakeGradient,
        raw.AccumulatorSetGlobalStep,
        raw.AccumulatorNumAccumulated,
    ),
    "resource": (
        raw.ResourceConditionalAccumulator,
        raw.ResourceAccumulatorApplyGradient,
        raw.ResourceAccumulatorTakeGradient,
        raw.ResourceAccumulatorSetGlobalStep,
        raw.ResourceAccumulatorNumAccumulated,
    ),
    "sparse": (
        raw.SparseConditionalAccumulator,
        raw.SparseAccumulatorApplyGradient,
        raw.SparseAccumulatorTakeGradient,
        raw.AccumulatorSetGlobalStep,
        raw.AccumulatorNumAccumulated,
    ),
}


def _build(form, attrs, number, gradient):
    make, apply, take, set_step, count = _FORMS[form]
    handle = make(**attrs)
    return (
        apply(handle=handle, local_step=number, **gradient),
        take(handle=handle, num_required=tf.cast(number, tf.int32), dtype=attrs["dtype"]),
        set_step(handle=handle, new_global_step=number),
        count(handle=handle),
    )


@pytest.mark.parametrize("form", _FORMS)
@settings(max_examples=12)
@given(data=st.data())
def test_accumulator_matches_stock(form, target, data):  # noqa: F811
    draw = data.draw
    dtype = draw(st.sampled_from(["float32", "float16", "float64"]))
    attrs = {"dtype": tf.as_dtype(dtype), "reduction_type": draw(st.sampled_from(["MEAN", "SUM"]))}
    attrs["shape"] = tf.TensorShape(draw(st.sampled_from([[4, 2], [None, None], None])))
    with tf.Graph().as_default(), session() as stock, session(target) as ours:
        number, indices, shape = (v1.placeholder(tf.int64) for _ in range(3))
        values = v1.placeholder(dtype)
        gradient = {"gradient": values}
        if form == "sparse":
            gradient = {"gradient_indices": indices, "gradient_values": values}
            gradient |= {"gradient_shape": shape, "has_known_shape": draw(st.booleans())}
        apply, take, set_step, count = _build(form, attrs, number, gradient)
        for _ in range(14):
            fetch = draw(st.sampled_from([apply] * 5 + [take, take, set_step]))
            ids = draw(st.lists(st.integers(0, 4 if draw(rarely) else 3), min_size=1, max_size=4))
            size = len(ids) if form == "sparse" and not draw(rarely) else 4
            feeds = {
                number: draw(st.integers(0, stock.run(count) if fetch is take else 3)),
                values: draw(arrays(dtype, (size, 3 if draw(rarely) else 2))),
                indices: np.int64(ids),
                shape: [5 if draw(rarely) else 4, 2],
            }
            for step in (fetch, count):
                assert_same_outcome(outcome(ours.run, step, feeds), outcome(stock.run, step, feeds))
