"""Singular vectors and eigenvectors are TensorFlow's, up to a factor of modulus 1 for each."""

import numpy as np
import pytest

from tests.interop.oracle import assert_same, run_stock
from tests.kernel_runner import run_kernel


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(("op", "shape"), [("Svd", (2, 4, 3)), ("SelfAdjointEigV2", (2, 3, 3))])
def test_vectors_match_stock(op, shape, dtype):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    matrix = real if dtype == "float64" else real + 1j * imaginary
    (values, *ours), (stock_values, *stock) = run_kernel(op, [matrix]), run_stock(op, [matrix])
    assert_same(values, stock_values)
    without_vectors = {"compute_uv": False, "compute_v": False}
    assert_same(run_kernel(op, [matrix], without_vectors)[0], stock_values)
    factors = stock[0][:, :1] / ours[0][:, :1]
    np.testing.assert_allclose(abs(factors), 1)
    for vectors, stock_vectors in zip(ours, stock, strict=True):
        assert_same(vectors * factors, stock_vectors)


def test_a_matrix_with_nan_spoils_no_other():
    values, _, _ = run_kernel("Svd", [np.float32([[[np.nan]], [[-2]]])])
    np.testing.assert_array_equal(values, [[np.nan], [2]])
