"""What the builder writes into a graph, and what it refuses. Nothing here runs."""

import re

import numpy as np
import pytest

from simcluster import graph as sg
from simcluster.errors import UsageError
from simcluster.wire.dtypes import DType

PS, WORKER = "/job:ps/task:0", "/job:worker/task:0"


@pytest.fixture(autouse=True)
def graph():
    with sg.Graph() as graph:
        yield graph


def ops_added(graph, build):
    start = len(graph.nodes)
    build()
    return [node.op for node in graph.nodes[start:] if node.op != "Const"]


def test_ops_join_the_graph_of_their_inputs(graph):
    x = sg.constant(1.0)
    with sg.Graph() as inner:
        assert sg.default_graph() is inner
        assert (x + [1, 2]).graph is graph  # noqa: RUF005
        assert not inner.nodes
        with pytest.raises(UsageError, match="different graphs"):
            x + sg.constant(1.0)
    assert sg.default_graph() is graph


def test_resetting_leaves_an_entered_graph_alone(graph):
    sg.reset_default_graph()
    assert sg.default_graph() is graph


def test_names_are_made_unique():
    names = [sg.constant(0, name=name).op.name for name in ["a", "a_1", "a", "a", "a_1"]]
    assert names == ["a", "a_1", "a_2", "a_3", "a_1_1"]
    second = [sg.variable(0.0, name="w") for _ in range(2)][1]
    assert (second.name, second.handle.op.node.attrs["shared_name"]) == ("w_1:0", "w_1")


def test_device_scopes_nest_and_merge():
    with sg.device("ps:0"), sg.device("/cpu:0"):
        with sg.device("/task:1"):
            assert sg.constant(0).device == "/job:ps/task:1/device:CPU:0"
        assert sg.constant(0).device == "/job:ps/task:0/device:CPU:0"
    assert sg.constant(0).device == ""


def test_type_attributes_and_counts_are_inferred():
    node = sg.concatenate([sg.zeros(2, "float64"), [1, 2]]).op.node
    assert node.attrs == {"T": DType.float64, "N": 2, "Tidx": DType.int32}


@pytest.mark.parametrize(
    ("build", "dtype"),
    [
        (lambda: sg.constant(1.5), "float32"),
        (lambda: sg.constant([1, 2]), "int32"),
        (lambda: sg.constant(2**40), "int64"),
        (lambda: sg.constant(np.float64(1)), "float64"),
        (lambda: sg.constant("text"), "object"),
        (lambda: sg.add(1, 2.5), "float32"),
        (lambda: sg.exp(1), "float32"),
        (lambda: 2 * sg.zeros((), "bfloat16"), "bfloat16"),
        (lambda: sg.zeros((), "uint8") + 2, "uint8"),
        (lambda: sg.zeros(()) / np.sqrt(2), "float32"),
    ],
)
def test_numbers_take_the_type_of_the_other_operand(build, dtype):
    assert build().dtype == np.dtype(dtype)


def test_a_constant_keeps_its_value_and_its_precision():
    array = np.zeros(2)
    tensor = sg.constant(array)
    array += 1
    assert not tensor.op.node.attrs["value"].any()
    assert (tensor + 0.1).op.inputs[1].op.node.attrs["value"].item() == 0.1


MISTAKES = {
    "x + x.astype('float64')": "AddV2: expected float32, but 'Cast:0' is float64",
    "x * np.ones(4)": "expected float32",
    "x / ids": "'ids:0' is int32",
    "ids * 0.5": "cannot use 0.5 as int32",
    "ids.astype('uint8') + 300": "cannot make a uint8 tensor of 300",
    "x + 'one'": "cannot make a float32 tensor of 'one'",
    "x + None": "cannot make a tensor of None",
    "sg.exp(ids)": "Exp needs floats",
    "x + sg.zeros(3)": "the shapes [?, 4] and [3] do not broadcast",
    "x @ sg.zeros((3, 2))": "cannot multiply matrices of the shapes [?, 4] and [3, 2]",
    "x @ 2": "takes no scalars",
    "w.reshape(5, -1)": "cannot reshape [4, 2] to [5, -1]",
    "x.sum(2)": "axis 2 is out of range for 2 dimensions",
    "x.sum((1, -1))": "repeat",
    "sg.transpose(x, (0, 0))": "not an order of 2 axes",
    "sg.squeeze(x, 1)": "not all of size 1",
    "sg.concatenate([x, w])": "do not match",
    "sg.stack([])": "at least one tensor",
    "x[0, 4]": "index 4 is out of range",
    "x[0, 0, 0]": "too many indices",
    "x[::0]": "cannot be zero",
    "x[:, ids]": "take(x, indices, axis)",
    "x[x > 0]": "indices must be int32 or int64, not bool",
    "list(x)": "no known length",
    "bool(x > 0)": "has no value until a step runs",
    "sg.arange(0, 5, -1)": "do not lead from 0 to 5",
    "sg.softmax_cross_entropy(w, ids)": "the shapes [4] and [3] do not match",
    "sg.placeholder('float32').T": "ensure_shape()",
    "sg.placeholder('real')": "'real' is not a tensor type",
    "sg.placeholder('float32', (-1, 2))": "not a shape",
    "sg.constant(0, name='a:b')": "not a valid name",
    "sg.device('/jb:ps')": "malformed device",
    "sg.group([x])": "expected an operation or a tensor",
    "sg.op('Nothing')": "there is no op 'Nothing'",
    "sg.op('Neg', x, x)": "got 2 inputs",
    "sg.op('Cast', x)": "'DstT' is missing",
    "sg.op('AddN', x)": "must be a list",
    "sg.variable(x)": "fully known shape",
    "sg.variable(w * 2)": ".initial_value",
    "w.assign(sg.zeros(3))": "the shapes [4, 2] and [3] do not match",
    "w.scatter_add(ids, sg.zeros((3, 5)))": "do not match",
    "sg.gradients(x.sum(), [ids])": "floating-point",
    "sg.gradients(sg.prod(w), [w])": "no gradient rule for op Prod",
    "sg.SGD(0.1).minimize(x.sum())": "no variable has a gradient",
    "sg.SGD(0.1).apply_gradients([(w, x)])": "expected a gradient and a variable",
    "sg.SGD(0.1).apply_gradients([(x, w)])": "do not match",
    "sg.SGD(x).minimize(w.sum())": "must be a scalar",
    "sg.Saver([])": "no variables to save",
}


@pytest.mark.parametrize("code", MISTAKES)
def test_a_mistake_is_refused_as_the_graph_is_built(code):
    x, ids = sg.placeholder("float32", (None, 4)), sg.placeholder("int32", (3,), name="ids")
    names = {"sg": sg, "np": np, "x": x, "ids": ids, "w": sg.variable(sg.zeros((4, 2)))}
    with pytest.raises(UsageError, match=re.escape(MISTAKES[code])):
        eval(code, names)


def test_a_variable_is_read_once_except_under_control_dependencies(graph):
    with sg.device("ps:0"):
        w = sg.variable(1.0, name="w")
    with sg.device("worker:0"):
        assert ops_added(graph, lambda: w * w + w) == ["Mul", "AddV2"]
        with sg.control_dependencies([w.assign_add(1, name="bump")]):
            read = (w * 2).op.inputs[0].op.node
    assert (read.op, read.device, read.controls) == ("ReadVariableOp", PS, ("bump",))


def test_gradients_sit_with_their_ops_and_meet_at_the_variable(graph):
    with sg.device("ps:0"):
        w = sg.variable(sg.zeros(3), name="w")
    losses = []
    for task in range(2):
        with sg.device(f"worker:{task}"):
            losses.append((sg.sin(w) + sg.cos(w)).sum())
    loss = losses[0] + losses[1]
    with sg.device("chief:0"):
        (grad,) = sg.gradients(loss, [w])
        sg.Adam().apply_gradients([(grad, w)])
    assert (grad.op.node.op, grad.device) == ("AddN", PS)
    assert sorted(part.device for part in grad.op.inputs) == [WORKER, "/job:worker/task:1"]
    assert {node.device for node in graph.nodes if node.name.startswith("gradients/Sin/")} == {
        WORKER
    }
    assert {node.device for node in graph.nodes if node.name.startswith(("w/", "beta"))} == {PS}


def test_an_update_waits_for_the_reads_of_its_variable(graph):
    a, b = sg.variable(2.0, name="a"), sg.variable(3.0, name="b")
    table = sg.variable(sg.zeros((5, 2)))
    sg.SGD(0.1).minimize(a * b + sg.take(table, [1], name="rows").sum())
    updates = [node for node in graph.nodes if "/update/Resource" in node.name]
    assert [node.controls for node in updates] == [("a",), ("b",), ("rows",)]


def test_the_gradient_of_a_dense_layer_is_lean(graph):
    x = sg.placeholder("float32", (None, 4))
    w, b = sg.variable(sg.zeros((4, 2))), sg.variable(sg.zeros(2))
    y = sg.relu(x @ w + b)
    assert ops_added(graph, lambda: sg.gradients(y, [w, b])) == [
        "OnesLike",
        "ReluGrad",
        "Sum",
        "MatMul",
    ]
    assert ops_added(graph, lambda: sg.gradients(y, [b])) == ["OnesLike", "ReluGrad", "Sum"]


def test_a_source_that_the_loss_ignores_has_no_gradient():
    x, y = sg.constant(1.0), sg.constant(2.0)
    loss = sg.stop_gradient(x) * sg.floor(x) + x.astype("int32").astype("float32") + sg.prod([y])
    assert sg.gradients(loss, [x, sg.constant(3.0)]) == [None, None]


def test_a_long_chain_is_differentiated_without_recursion():
    start = end = sg.constant(1.0)
    for _ in range(10_000):
        end = -end
    assert sg.gradients(end, [start])[0].shape == ()
