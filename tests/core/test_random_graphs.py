"""Wherever its nodes are placed, a graph gives what numpy gives."""

import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import simcluster
from simcluster.wire.dtypes import DType, Shape
from tests.core.graph_defs import FLOAT, call, const, graph_def, node

INT = DType.int64
TASKS = ["", "worker:0", "worker:1", "ps:0"]
BINARY = {"AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "BitwiseXor": np.bitwise_xor}
ISOLATED = {"isolate_session_state": True}


class Value(NamedTuple):
    """A tensor, and how numpy computes it from the values known so far."""

    name: str
    compute: Callable

    def __call__(self, known):
        if self.name not in known:
            known[self.name] = self.compute(known)
        return known[self.name]


class RandomGraph:
    """Whole numbers, which wrap, so results are exact. Effects add to a counter, in any order."""

    def __init__(self, seed, tasks):
        self.random, self.placer, self.tasks = random.Random(seed), random.Random(seed), tasks
        self.nodes, self.count = [], np.int64(0)
        counter = self.add("VarHandleOp", dtype=INT, shape=Shape(()))
        zero = self.add("Const", dtype=INT, value=np.int64(0))
        self.start = self.add("AssignVariableOp", counter, zero, dtype=INT)
        self.read = self.add("ReadVariableOp", counter, dtype=INT) + ":0"
        self.inputs = [Value(self.add("Placeholder", dtype=INT), None) for _ in range(2)]
        self.outputs = self.block(self.inputs, counter, depth=3)[-4:]

    def add(self, op, *inputs, **attrs):
        name = f"n{len(self.nodes)}"
        attrs = {"T": INT, "device": self.placer.choice(self.tasks)} | attrs
        self.nodes.append(node(name, op, *inputs, **attrs))
        return name

    def block(self, values, counter, depth):
        """All of `values` are live exactly when the block is."""
        values = list(values)
        makers = [self.binary] * 3 + [self.constant, self.effect]
        makers += [self.branch, self.loop] * bool(depth)
        for _ in range(self.random.randint(2, 2 + 2 * depth)):
            a, b = self.random.choice(values[-2:]), self.random.choice(values)
            values.append(self.random.choice(makers)(a, b, counter, depth - 1))
        return values

    def binary(self, a, b, counter, depth):
        op = self.random.choice(sorted(BINARY))
        return Value(self.add(op, a.name, b.name), lambda known: BINARY[op](a(known), b(known)))

    def constant(self, a, b, counter, depth):
        number = np.int64(self.random.randint(1, 3))
        name = self.add("Const", f"^{a.name}", dtype=INT, value=number)
        return self.binary(b, Value(name, lambda known: (a(known), number)[1]), counter, depth)

    def effect(self, a, b, counter, depth):
        def compute(known):
            amount = a(known)
            self.count += amount
            return b(known)

        update = self.add("AssignAddVariableOp", counter, a.name, dtype=INT)
        return Value(self.add("Identity", b.name, f"^{update}"), compute)

    def remainder(self, value, modulus):
        divisor = self.add("Const", f"^{value.name}", dtype=INT, value=np.int64(modulus))
        return self.add("FloorMod", value.name, divisor)

    def branch(self, a, b, counter, depth):
        test = self.add("Cast", self.remainder(a, 2), SrcT=INT, DstT=DType.bool)
        switch = self.add("Switch", b.name, test)
        sides = [
            self.block([Value(self.add("Identity", f"{switch}:{port}"), b)], counter, depth)[-1]
            for port in range(2)
        ]
        merge = self.add("Merge", *(side.name for side in sides), N=2)
        return Value(merge, lambda known: sides[a(known) % 2](known))

    def loop(self, a, b, counter, depth):
        """Takes `a % 3` turns from `b`."""
        frame = {"frame_name": f"loop{len(self.nodes)}"}
        counter = self.add("Enter", counter, T=DType.resource, is_constant=True, **frame)
        merges = []
        for start in (self.remainder(a, 3), b.name):
            self.add("Merge", self.add("Enter", start, **frame), N=2)
            merges.append(self.nodes[-1])
        proceed = self.add("LoopCond", self.add("Cast", merges[0].name, SrcT=INT, DstT=DType.bool))
        switches = [self.add("Switch", merge.name, proceed) for merge in merges]
        left, state = (Value(self.add("Identity", f"{name}:1"), None) for name in switches)
        result = self.block([left, state], counter, depth)[-1]
        one = self.add("Const", f"^{left.name}", dtype=INT, value=np.int64(1))
        following = [self.add("Sub", left.name, one), result.name]
        for merge, name in zip(merges, following, strict=True):
            merge.inputs += node("", "", self.add("NextIteration", name)).inputs

        def compute(known):
            value = b(known)
            for turns in range(a(known) % 3, 0, -1):
                value = result({left.name: np.int64(turns), state.name: value})
            return value

        return Value(self.add("Exit", switches[1]), compute)

    def run(self, target, feeds):
        fetches = [f"{value.name}:0" for value in self.outputs]
        with simcluster.Session(target, graph_def(self.nodes), ISOLATED) as session:
            session.run(self.start)
            names = [f"{value.name}:0" for value in self.inputs]
            steps = [
                session.run(fetches, dict(zip(names, x, strict=True)), timeout=30) for x in feeds
            ]
            return steps, session.run(self.read)

    def evaluate(self, feeds):
        steps = []
        for pair in feeds:
            known = {value.name: x for value, x in zip(self.inputs, pair, strict=True)}
            with np.errstate(over="ignore"):
                steps.append([value(known) for value in self.outputs])
        return steps, self.count


@pytest.fixture(scope="module", params=[True, False], ids=["same_host", "grpc"])
def running(request):
    with simcluster.Cluster("2w1ps", same_host=request.param) as cluster:
        yield cluster


def feeds_for(seed):
    return np.random.default_rng(seed).integers(100, size=(3, 2))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_graph_on_one_task(seed):
    graph = RandomGraph(seed, [""])
    assert graph.run("local", feeds_for(seed)) == graph.evaluate(feeds_for(seed))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_graph_on_random_tasks(running, seed):
    graph = RandomGraph(seed, TASKS)
    assert graph.run(running.target, feeds_for(seed)) == graph.evaluate(feeds_for(seed))


@pytest.mark.parametrize("devices", [[""], ["worker:0", "ps:0"]], ids=["one task", "two tasks"])
def test_a_chain_of_ten_thousand(devices):
    nodes = [node("n0", "Placeholder", dtype=FLOAT), const("one", 1.0)]
    for n in range(1, 10_001):
        nodes.append(node(f"n{n}", "AddV2", f"n{n - 1}", "one", device=devices[n % len(devices)]))
    with simcluster.Cluster("1w1ps0c") as cluster:
        session = simcluster.Session(cluster.target, graph_def(nodes[::-1]))
        assert session.run("n10000:0", {"n0:0": 5}) == 10_005


def test_the_result_of_a_call_can_be_fed():
    nodes = [node("x", "Placeholder", dtype=FLOAT), call("c", "f", "x"), node("y", "Neg", "c")]
    with simcluster.Session(
        "local", graph_def(nodes, f=("s:y:0", node("s", "Square", "x")))
    ) as session:
        assert session.run("y:0", {"x:0": 3}) == -9
        assert session.run("y:0", {"c:0": np.float32(3)}) == -3
