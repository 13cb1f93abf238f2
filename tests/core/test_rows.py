"""Inputs large enough for the grouped and blocked paths give what a plain loop gives."""

import numpy as np
import pytest

from simcluster.kernels.variable import Variable
from tests.kernel_runner import run_kernel

HEIGHT, COUNT = 5000, 3000
SPREADS = {
    "distinct": lambda rng: rng.permutation(HEIGHT)[:COUNT],
    "uniform": lambda rng: rng.integers(0, HEIGHT, COUNT),
    "skewed": lambda rng: rng.zipf(1.2, COUNT) % HEIGHT,
    "few": lambda rng: rng.integers(0, 50, COUNT),
    "one": lambda rng: np.full(COUNT, 7),
}
COMBINE = {
    "Update": lambda old, new: new,
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Min": np.minimum,
    "Max": np.maximum,
}
each_spread = pytest.mark.parametrize("spread", SPREADS)


def holding(value):
    variable = Variable("v")
    variable.assign(value.copy())
    return variable


def near_one(rng, *shape):
    return rng.uniform(0.9, 1.1, shape).astype(np.float32)


@each_spread
@pytest.mark.parametrize("kind", COMBINE)
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray], ids=["c", "fortran"])
def test_scatter_rounds_exactly_as_a_loop(kind, spread, layout):
    rng = np.random.default_rng(0)
    table, rows = near_one(rng, HEIGHT, 32), SPREADS[spread](rng)
    updates = layout(near_one(rng, COUNT, 32))
    variable = holding(table)
    run_kernel(f"ResourceScatter{kind}", [variable, rows, updates])
    for row, update in zip(rows, updates, strict=True):
        table[row] = COMBINE[kind](table[row], update)
    np.testing.assert_array_equal(variable.read(), table)


@each_spread
def test_sparse_optimizer_takes_repeats_in_order(spread):
    rng = np.random.default_rng(1)
    table, accum, rate = near_one(rng, HEIGHT, 32), near_one(rng, HEIGHT, 32), np.float32(0.5)
    rows, grads = SPREADS[spread](rng), near_one(rng, COUNT, 32)
    variables = [holding(table), holding(accum)]
    run_kernel("ResourceSparseApplyMomentum", [*variables, rate, grads, rows, rate])
    for row, grad in zip(rows, grads, strict=True):
        accum[row] = accum[row] * rate + grad
        table[row] -= accum[row] * rate
    np.testing.assert_array_equal([variable.read() for variable in variables], [table, accum])


@pytest.mark.parametrize("is_held", [False, True])
def test_dense_optimizer_covers_every_block(is_held):
    rng = np.random.default_rng(2)
    table, accum, grad = near_one(rng, 3, 401, 401)
    variables, rate = [holding(table), holding(accum)], np.float32(0.5)
    held = [variable.read() for variable in variables if is_held]
    run_kernel("ResourceApplyMomentum", [*variables, rate, grad.T, rate])
    new_accum = accum * rate + grad.T
    np.testing.assert_array_equal(variables[0].read(), table - new_accum * rate)
    np.testing.assert_array_equal(variables[1].read(), new_accum)
    np.testing.assert_array_equal(held, [table, accum] if is_held else [])


@each_spread
@pytest.mark.parametrize("scale", [1, -1, 1 << 40])
def test_unique_keeps_the_order_of_first_occurrence(spread, scale):
    x = SPREADS[spread](np.random.default_rng(3)) * scale
    y, idx = run_kernel("Unique", [x])
    assert y.tolist() == list(dict.fromkeys(x.tolist()))
    np.testing.assert_array_equal(y[idx], x)
