"""What the comparison with TensorFlow cannot see: tails, very long sums and undefined results."""

import math
from statistics import NormalDist

import numpy as np
import pytest

from tests.kernel_runner import run_kernel


@pytest.mark.parametrize(
    ("op", "reference", "points"),
    [
        ("Erf", math.erf, np.geomspace(1e-20, 30, 2000)),
        ("Erfc", math.erfc, np.linspace(-9, 9, 2000)),
        ("Lgamma", math.lgamma, np.geomspace(3, 1e30, 2000)),
        ("Ndtri", NormalDist().inv_cdf, np.geomspace(1e-30, 0.45, 2000)),
    ],
)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 6e-6), ("float64", 1e-13)])
def test_special_function_is_accurate_in_its_tails(op, reference, points, dtype, tolerance):
    x = points.astype(dtype)
    (result,) = run_kernel(op, [x])
    np.testing.assert_allclose(result, [reference(point) for point in x.tolist()], tolerance)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_erf_reaches_its_limits(dtype):
    (result,) = run_kernel("Erf", [np.array([-np.inf, np.inf], dtype)])
    assert result.tolist() == [-1, 1]


@pytest.mark.parametrize("axis", [0, 1])
def test_long_float32_sum_does_not_drift(axis):
    count = 1_000_003
    x = np.full((count, 2) if axis == 0 else (2, count), 0.1, "float32")
    (total,) = run_kernel("Sum", [x, np.array(axis, "int32")])
    np.testing.assert_allclose(total, count / 10, 1e-5)


def test_cholesky_failure_spoils_only_its_own_matrix():
    (factors,) = run_kernel("Cholesky", [np.array([-np.eye(2), 4 * np.eye(2)])])
    np.testing.assert_array_equal(factors, [[[np.nan, 0], [np.nan, np.nan]], 2 * np.eye(2)])
