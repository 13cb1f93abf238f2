"""Programs write results over values that nothing else needs, and only over those."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simcluster
from simcluster import graph as sg

SHAPES = [(), (1,), (80,), (70, 1), (1, 80), (70, 80), (2, 70, 80)]
BINARY = [operator.add, operator.sub, operator.mul, operator.truediv]
UNARY = [(sg.tanh, np.tanh), (operator.neg, operator.neg), (abs, abs)]

recent = st.integers(-3, -1)
moves = st.tuples(st.sampled_from(BINARY + UNARY), recent, recent | st.just(0), st.booleans())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.lists(st.sampled_from(SHAPES), min_size=2, max_size=3), st.lists(moves, min_size=1))
def test_random_arithmetic_equals_numpy(shapes, steps):
    rng = np.random.default_rng(0)
    values = [np.float32(1.5), *(rng.uniform(1, 2, shape).astype("float32") for shape in shapes)]
    with sg.Graph() as graph:
        tensors = [sg.constant(values[0]), *(sg.placeholder("float32", shape) for shape in shapes)]
        feeds = dict(zip(tensors[1:], values[1:], strict=True))
        fetched = [-1]
        for function, left, right, is_fetched in steps:
            if is_fetched:
                fetched.append(len(values) + left)
            if function in UNARY:
                tensors.append(function[0](tensors[left]))
                values.append(function[1](values[left]))
            else:
                tensors.append(function(tensors[right], tensors[left]))
                values.append(function(values[right], values[left]))
    with simcluster.Session("local", graph) as session:
        for _ in range(2):
            results = session.run([tensors[index] for index in fetched], feeds)
            for index, result in zip(fetched, results, strict=True):
                np.testing.assert_allclose(result, values[index], rtol=1e-4, atol=1e-5, strict=True)
