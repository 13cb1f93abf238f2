"""A variable is updated in place when it can be, and never under a reader."""

import tracemalloc

import numpy as np
import pytest

from simcluster.errors import FailedPreconditionError, InvalidArgumentError, UnimplementedError
from simcluster.kernels.variable import Variable
from simcluster.wire.dtypes import DType, Shape
from tests.kernel_runner import BareContext, run_kernel

ONE = np.float32(1)
ONES = np.ones((3, 2), np.float32)
UPDATES = {
    "AssignSubVariableOp": [ONES],
    "ResourceScatterSub": [np.arange(3), ONES],
    "ResourceScatterNdSub": [np.arange(3)[:, None], ONES],
    "ResourceApplyGradientDescent": [ONE, ONES],
    "ResourceSparseApplyProximalGradientDescent": [ONE, 0 * ONE, 0 * ONE, ONES, np.arange(3)],
}
each_update = pytest.mark.parametrize("op", UPDATES)


def holding(value):
    variable = Variable("v")
    variable.assign(value)
    return variable


def address(variable):
    return variable.peek().ctypes.data


@each_update
def test_update_is_in_place_once_readers_are_gone(op):
    variable = holding(ONES * 5)
    before = address(variable)
    variable.read()
    run_kernel(op, [variable, *UPDATES[op]])
    assert address(variable) == before
    assert (variable.read() == 4).all()


@each_update
@pytest.mark.parametrize("keep", [lambda x: x, lambda x: x[1:].T], ids=["read", "view"])
def test_update_leaves_what_was_read(op, keep):
    variable = holding(ONES * 5)
    kept = keep(variable.read())
    run_kernel(op, [variable, *UPDATES[op]])
    assert (kept == 5).all()
    assert (variable.read() == 4).all()


@each_update
@pytest.mark.parametrize(
    "share",
    [lambda x: x, lambda x: x[:], lambda x: np.broadcast_to(x[0], x.shape), np.asfortranarray],
    ids=["itself", "view", "broadcast", "fortran"],
)
def test_update_leaves_what_was_assigned(op, share):
    source = ONES * 5
    variable = holding(share(source))
    run_kernel(op, [variable, *UPDATES[op]])
    assert (source == 5).all()
    assert (variable.read() == 4).all()


@pytest.mark.parametrize("indices", [np.array(1), np.arange(3)], ids=["scalar", "all"])
def test_gathered_rows_do_not_hold_the_table(indices):
    variable = holding(ONES * 5)
    before = address(variable)
    [rows] = run_kernel("ResourceGather", [variable, indices], {"dtype": DType.float32})
    run_kernel("ResourceScatterSub", [variable, np.arange(3), ONES])
    assert address(variable) == before
    assert (rows == 5).all()


def test_variable_can_be_updated_by_its_own_value():
    variable = holding(np.array([1, 2, 3]))
    run_kernel("ResourceScatterAdd", [variable, np.array([1, 2, 0]), variable.read()])
    assert variable.read().tolist() == [4, 3, 5]


def peak_bytes(*call):
    tracemalloc.start()
    try:
        run_kernel(*call)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_gather_does_not_copy_a_table_that_arrived_unaligned():
    table = np.frombuffer(bytes((1 << 22) + 1), np.float32, offset=1)
    inputs = [holding(table), np.arange(3)]
    assert peak_bytes("ResourceGather", inputs, {"dtype": DType.float32}) < table.nbytes / 4


def test_adam_needs_no_full_size_temporary():
    grad = np.ones(1 << 20, np.float32)
    variables = [holding(grad.copy()) for _ in range(3)]
    assert peak_bytes("ResourceApplyAdam", [*variables, *[ONE / 2] * 6, grad]) < grad.nbytes / 4


@each_update
def test_each_update_is_announced_once(op):
    events = []
    variable = Variable("v", lambda *event: events.append(event))
    variable.assign(ONES * 5)
    run_kernel(op, [variable, *UPDATES[op]])
    assert events == [("v", "assign"), ("v", "update")]


@each_update
def test_value_survives_a_listener_that_raises(op):
    def refuse(name, kind):
        raise FailedPreconditionError("refused")

    variable = holding(ONES * 5)
    variable.on_update = refuse
    kept = variable.read()
    with pytest.raises(FailedPreconditionError, match="refused"):
        run_kernel(op, [variable, *UPDATES[op]])
    assert (variable.read() == kept).all()


@each_update
def test_update_of_another_dtype_is_refused(op):
    variable = holding(np.full((3, 2), 5.0))
    with pytest.raises(InvalidArgumentError, match="is float64, not float32"):
        run_kernel(op, [variable, *UPDATES[op]])
    assert (variable.read() == 5).all()


def test_integer_division_by_zero_changes_nothing():
    variable = holding(np.array([4, 6]))
    with pytest.raises(InvalidArgumentError, match="zero"):
        run_kernel("ScatterDiv", [variable, np.arange(2), np.array([2, 0])])
    assert variable.read().tolist() == [4, 6]


def test_variable_cannot_be_its_own_slot():
    variable = holding(ONES * 5)
    with pytest.raises(UnimplementedError, match="different variables"):
        run_kernel("ResourceApplyMomentum", [variable, variable, ONE, ONES, ONE])


@pytest.mark.parametrize("op", ["VarHandleOp", "VariableV2", "Variable"])
def test_variables_are_shared_by_container_and_name(op):
    context = BareContext()

    def declare(**attrs):
        return run_kernel(op, [], {"dtype": DType.float32, **attrs}, context)[0]

    assert declare() is declare(shared_name=op)
    assert declare(shared_name="a") is not declare(shared_name="b")
    assert declare(shared_name="a") is not declare(shared_name="a", container="other")


def test_first_value_of_a_reference_must_fit_its_declared_shape():
    [variable] = run_kernel("VariableV2", [], {"dtype": DType.float32, "shape": Shape((2,))})
    with pytest.raises(InvalidArgumentError, match=r"has shape \[2\]"):
        run_kernel("Assign", [variable, ONES])
    assert not variable.initialized
