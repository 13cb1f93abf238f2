"""A graph that cannot run is refused before it has any effect, and the tasks live on."""

import numpy as np
import pytest

import simcluster
from simcluster.errors import (
    InvalidArgumentError,
    NotFoundError,
    ResourceExhaustedError,
    UnimplementedError,
)
from simcluster.wire.attrs import FunctionRef
from simcluster.wire.dtypes import DType
from tests.core.graph_defs import FLOAT, call, const, graph_def, node

ONE, TRUE = const("one", 1.0), const("true", True)
ENTER = node("enter", "Enter", "one", frame_name="loop")
SINE = ("s:y:0", node("s", "Sin", "x"))


@pytest.fixture(scope="module")
def running():
    with simcluster.Cluster("1w1ps0c") as cluster:
        yield cluster


def graph(*nodes, **functions):
    return graph_def([ONE, TRUE, *nodes], **functions)


def const_of_shape(*dims, content=b""):
    made = graph(const("y", 1.0))
    tensor = made.node[-1].attr["value"].tensor
    tensor.tensor_content = content
    for size in dims:
        tensor.tensor_shape.dim.add(size=size)
    return made


def branch(*inputs, then="f"):
    branches = {"then_branch": FunctionRef(then), "else_branch": FunctionRef("f")}
    return graph(node("y", "If", *inputs, Tcond=DType.bool, **branches), f=SINE)


def doubling_calls(depth):
    functions = {
        f"f{n}": ("b:output:0", call("a", f"f{n - 1}", "x"), call("b", f"f{n - 1}", "x"))
        for n in range(1, depth + 1)
    }
    return graph(call("y", f"f{depth}", "one"), f0=SINE, **functions)


INVALID = {
    "cycle": graph(node("a", "Sin", "y"), node("y", "Sin", "a")),
    "control cycle": graph(node("y", "Sin", "one", "^y")),
    "dangling input": graph(node("y", "Sin", "absent")),
    "dangling control": graph(node("y", "Sin", "one", "^absent")),
    "dangling merge": graph(node("y", "Merge", "absent", N=1)),
    "absent port": graph(node("y", "Sin", "one:3")),
    "duplicate name": graph(const("y", 1.0), const("y", 2.0)),
    "name of a result": graph(call("y", "f", "one"), const("y/_result_0", 2.0), f=SINE),
    "reserved name": graph(const("_fetch_0", 2.0), node("y", "Sin", "_fetch_0")),
    "name of a tensor": graph(const("one:0", 2.0), node("y", "Sin", "one")),
    "too few inputs": graph(node("y", "AddV2", "one")),
    "too many inputs": graph(node("y", "Sin", "one", "one")),
    "input of the wrong type": graph(node("y", "AddV2", "one", "true")),
    "value for a reference": graph(node("y", "Assign", "one", "one")),
    "number for a type": graph(node("y", "Sin", "one", T=3)),
    "type for a list of types": graph(node("y", "IdentityN", "one")),
    "list for a type": graph(node("y", "Sin", "one", T=[FLOAT])),
    "tensor for a type": graph(node("y", "Sin", "one", T=np.ones(2))),
    "text for a count": graph(node("y", "AddN", "one", N="1")),
    "text for a number": graph(node("y", "LeakyRelu", "one", alpha="0.1")),
    "number for a shape": graph(node("y", "EnsureShape", "one", shape=3)),
    "number for a tensor": graph(node("y", "Const", dtype=FLOAT, value=1.0)),
    "number for a function": graph(node("y", "PartitionedCall", "one", f=3)),
    "number for colocation": graph(const("y", 1.0)),
    "constant of another type": graph(node("y", "Const", dtype=FLOAT, value=np.int32(1))),
    "missing attribute": graph(node("y", "AddN", "one")),
    "absurd count": graph(node("y", "AddN", "one", N=2**40)),
    "absurd number of outputs": graph(node("y", "Unpack", "one", num=900_000)),
    "malformed device": graph(const("y", 1.0, device="/job:ps/task:x")),
    "too few bytes": const_of_shape(3, content=bytes(8)),
    "ragged bytes": const_of_shape(1, content=bytes(5)),
    "negative size": const_of_shape(-1),
    "size that overflows": const_of_shape(2**62, 2**62),
    "exit outside a loop": graph(node("y", "Exit", "one")),
    "fetch from a loop": graph(ENTER, node("y", "Identity", "enter")),
    "edge into a loop": graph(ENTER, node("a", "AddV2", "enter", "one"), node("y", "Exit", "a")),
    "back edge to no merge": graph(
        ENTER, node("n", "NextIteration", "enter"), node("y", "Exit", "n")
    ),
    "back edge out of a loop": graph(
        ENTER, node("n", "NextIteration", "enter"), node("y", "Merge", "one", "n", N=2)
    ),
    "loop across tasks without a condition": graph(
        ENTER,
        node("a", "Sin", "enter", device="ps:0"),
        node("b", "Sin", "a", device="worker:0"),
        node("y", "Exit", "b"),
    ),
    "loop that feeds itself": graph(
        ENTER,
        node("out", "Exit", "enter"),
        node("again", "Enter", "out", frame_name="loop"),
        node("y", "Exit", "again"),
    ),
    "call without its argument": graph(call("y", "f"), f=SINE),
    "argument of the wrong type": graph(call("y", "f", "true"), f=SINE),
    "branch without a condition": branch(),
    "function without its result": graph(call("y", "f", "one"), f=("absent:y:0",)),
    "cycle in a function": graph(call("y", "f", "one"), f=("s:y:0", node("s", "Sin", "x", "^s"))),
}
INVALID["number for colocation"].node[-1].attr["_class"].i = 3
CASES = {name: (made, InvalidArgumentError, "") for name, made in INVALID.items()} | {
    "absurd constant": (const_of_shape(10**8, 10**8), ResourceExhaustedError, "memory"),
    "absurd fill": (
        graph(const("dims", np.int32([10**8] * 2)), node("y", "Fill", "dims", "one")),
        ResourceExhaustedError,
        "",
    ),
    "calls that double": (doubling_calls(50), ResourceExhaustedError, "inlined"),
    "absent function": (branch("true", "one", then="absent"), NotFoundError, "absent"),
    "unsupported op": (graph(node("y", "Levitate", "one")), UnimplementedError, "Levitate"),
    "recursion": (
        graph(
            call("y", "f", "one"),
            f=("c:output:0", call("c", "g", "x")),
            g=("c:output:0", call("c", "f", "x")),
        ),
        UnimplementedError,
        "recursive",
    ),
}


def run(cluster, made, fetches, feeds=None):
    with simcluster.Session(cluster.target, made) as session:
        return session.run(fetches, feeds, timeout=60)


@pytest.mark.parametrize("case", CASES)
def test_a_malformed_graph_is_refused(running, case):
    made, error, words = CASES[case]
    with pytest.raises(error, match=words or None):
        run(running, made, "y:0")
    assert run(running, graph(node("y", "Neg", "one", device="ps:0")), "y:0") == -1


def test_a_step_with_an_unsupported_op_has_no_effect(running):
    made = graph(
        node("v", "VariableV2", device="ps:0", dtype=FLOAT),
        node("set", "Assign", "v", "one"),
        node("is_set", "IsVariableInitialized", "v", dtype=FLOAT),
        node("y", "Levitate", "^set"),
    )
    with simcluster.Session(running.target, made, {"isolate_session_state": True}) as session:
        with pytest.raises(UnimplementedError, match="Levitate"):
            session.run(["set", "y"])
        assert not session.run("is_set:0")
        session.run("set")
        assert session.run("is_set:0")


@pytest.mark.parametrize(
    "name", ["a'b\"c\\", "x\nraise SystemExit", "{r[0]} {0} %d %s", "a;b@c;", "é\0☃", "v[0]", "1/0"]
)
def test_names_stay_text(running, name):
    made = graph(
        node(f"{name}x", "Placeholder", dtype=FLOAT),
        node("enter", "Enter", f"{name}x", frame_name=name),
        node("merge", "Merge", "enter", N=1),
        node("stop", "Exit", "merge"),
        node(name, "Neg", "stop", device="ps:0"),
        node("y", "Square", name, device="worker:0"),
    )
    assert run(running, made, [f"{name}:0", "y:0"], {f"{name}x:0": 3}) == [-3, 9]
