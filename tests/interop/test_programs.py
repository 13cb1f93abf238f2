"""The same unchanged programs give the same results on our tasks, stock servers, and a mixture."""

import functools

import pytest

from tests.interop.programs import control_flow, functions, models, training, values
from tests.interop.programs.common import Built, assert_equal_results

# Feature columns use a method that TensorFlow itself has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:`layer.add_variable` is deprecated")

DIALECTS = {
    "v2": {},
    "v1_control_flow": {"control_flow_v2": False},
    "references": {"resources": False, "control_flow_v2": False},
}
CASES = {
    f"{name}-{dialect}": functools.partial(Built, program, **DIALECTS[dialect])
    for module, dialects in [
        (training, ["v2", "references"]),
        (control_flow, DIALECTS),
        (functions, ["v2", "v1_control_flow"]),
        (models, ["v2", "references"]),
        (values, ["v2", "references"]),
    ]
    for name, program in module.PROGRAMS.items()
    for dialect in dialects
}


@functools.cache
def built_and_expected(case, stock_target):
    built = CASES[case]()
    return built, built.run(stock_target)


@pytest.mark.parametrize("case", CASES)
def test_results_equal_stock(case, any_cluster, stock_cluster):
    built, expected = built_and_expected(case, stock_cluster.target)
    assert_equal_results(built.run(any_cluster.target), expected)
