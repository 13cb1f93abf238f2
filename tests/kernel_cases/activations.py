"""Biases, activations, losses and rankings."""

import numpy as np
from hypothesis import strategies as st

from simcluster.wire.dtypes import DType
from tests.kernel_cases.table import FLOATS, INDICES, Call, arrays, case, shapes

floats = st.sampled_from(FLOATS)
reals = st.sampled_from([*FLOATS, "int32", "int64", "int8", "uint8"])
rarely = st.sampled_from([False] * 9 + [True])
many_positions = st.sampled_from([(640, 3), (3, 16, 16, 2), (515, 1)])


def draw_layout(draw, op):
    return {} if op == "BiasAddV1" else {"data_format": draw(st.sampled_from(["NHWC", "NCHW"]))}


@case("BiasAdd BiasAddV1")
def bias_add(draw, op):
    dtype, attrs = draw(reals | st.just("complex64")), draw_layout(draw, op)
    shape = draw(shapes(2, 5) | many_positions)
    bias_shape = (shape[1 if attrs.get("data_format") == "NCHW" else -1],)
    if draw(rarely):
        shape, bias_shape = draw(shapes(0, 2)), draw(shapes(0, 2))
    return Call([draw(arrays(dtype, size, special=True)) for size in (shape, bias_shape)], attrs)


@case("BiasAddGrad")
def bias_add_grad(draw, op):
    shape = draw(shapes(1, 5) | many_positions)
    # TensorFlow's sum of many bfloat16 values is far less exact than ours.
    dtype = draw(reals if np.prod(shape) < 20 else st.sampled_from(["float32", "float16", "int8"]))
    return Call([draw(arrays(dtype, shape))], draw_layout(draw, op), slack=10)


def draw_activation(draw, op):
    dtype = draw(reals if op.startswith("Relu") else floats)
    alphas = st.sampled_from([{}, {"alpha": 0.0}, {"alpha": 1.5}, {"alpha": -0.1}])
    return dtype, draw(shapes()), draw(alphas) if op.startswith("Leaky") else {}


@case("Relu Relu6 LeakyRelu Elu Selu Softplus Softsign")
def activation(draw, op):
    dtype, shape, attrs = draw_activation(draw, op)
    limit, shape = draw(st.sampled_from([8, 100])), (100, 100) if draw(rarely) else shape
    return Call([draw(arrays(dtype, shape, -limit, limit, special=True))], attrs)


@case("ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad")
def activation_grad(draw, op):
    dtype, shape, attrs = draw_activation(draw, op)
    grad = draw(arrays(dtype, (5,) if draw(rarely) else shape, special=True))
    return Call([grad, draw(arrays(dtype, shape, -8, 8, special=True))], attrs)


def draw_logits(draw, dtype, shape):
    limit = draw(st.sampled_from([4, 200])) if dtype in ("float32", "float64") else 4
    return draw(arrays(dtype, shape, -limit, limit, special=True))


@case("Softmax LogSoftmax")
def softmax(draw, op):
    logits = draw_logits(draw, draw(floats), draw(shapes(0, 3, max_size=6)))
    if op == "Softmax" and logits.dtype != "float64":
        # With oneDNN, a row without a finite maximum is only partly NaN. Masking by -inf is safe.
        logits = np.atleast_1d(np.where(np.isfinite(logits), logits, -np.inf)).astype(logits.dtype)
        logits[..., :1] = 1
    return Call([logits])


@case("SoftmaxCrossEntropyWithLogits")
def cross_entropy(draw, op):
    dtype, shape = draw(floats), draw(shapes(1, 3) if draw(rarely) else shapes(2, 2))
    label_shape = draw(st.sampled_from([shape, shape, (1, shape[-1]), (shape[0], 1), (2, 3)]))
    return Call([draw_logits(draw, dtype, shape), draw(arrays(dtype, label_shape, 0, 1))])


@case("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(draw, op):
    shape = draw(shapes(1, 3) if draw(rarely) else shapes(2, 2, max_size=6))
    low, high = -draw(rarely), max(shape[-1] - 1, 0) + draw(rarely)
    labels = draw(arrays(draw(st.sampled_from(INDICES)), (shape[0] + draw(rarely),), low, high))
    return Call([draw_logits(draw, draw(floats), shape), labels])


@case("TopKV2")
def top_k(draw, op):
    shape = draw(shapes(0, 3, max_size=6) | st.sampled_from([(3, 700), (2, 60, 20)]))
    limit = draw(st.sampled_from([4, 127, 10_000]))
    dtype = draw(floats if limit > 127 else reals)
    k = np.array(draw(st.sampled_from([2, 1, 3, 5, 0, -1])), draw(st.sampled_from(INDICES)))
    index_type = draw(st.sampled_from([DType.int32, DType.int64]))
    return Call([draw(arrays(dtype, shape, -limit, limit)), k], {"index_type": index_type})


@case("InTopK InTopKV2")
def in_top_k(draw, op):
    shape = draw(shapes(1, 3, 1) if draw(rarely) else shapes(2, 2, 1, 6))
    dtype, k = draw(st.sampled_from(INDICES)), draw(st.integers(0, 4))
    predictions = draw(arrays("float32", shape, -1, 1, special=True))
    inputs = [predictions, draw(arrays(dtype, (shape[0] + draw(rarely),), -1, shape[-1]))]
    return Call(inputs, {"k": k}) if op == "InTopK" else Call([*inputs, np.array(k, dtype)])


@case("NthElement")
def nth_element(draw, op):
    x = draw(arrays(draw(reals), draw(shapes(0, 3, max_size=6))))
    n = np.array(draw(st.sampled_from([1, 0, 2, 3, -1])), "int32")
    return Call([x, n], {"reverse": draw(st.booleans())})
