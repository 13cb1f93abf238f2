"""A program builds the default graph and returns its steps: fetches, or `Step`s with feeds."""

import contextlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
PS0, PS1, WORKER0, WORKER1 = (
    f"/job:{job}/task:{index}" for job in ("ps", "worker") for index in (0, 1)
)


@dataclass
class Step:
    fetches: Any
    feeds: dict = field(default_factory=dict)
    raises: type | tuple[type, ...] = ()


def collector(programs):
    """A decorator that adds a program to the dict under its name."""

    def add(program):
        programs[program.__name__] = program
        return program

    return add


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


def integers(limit, *shape, seed=0):
    return np.random.default_rng([seed, *shape]).integers(limit, size=shape)


def variable(name, value, device):
    with tf.device(device):
        return v1.get_variable(name, initializer=value)


def replica(worker=WORKER0):
    return v1.device(v1.train.replica_device_setter(ps_tasks=2, worker_device=worker))


@contextlib.contextmanager
def new_graph(*, resources=True, control_flow_v2=True):
    if not control_flow_v2:
        v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            v1.set_random_seed(7)
            v1.get_variable_scope().set_use_resource(resources)
            yield graph
    finally:
        v1.enable_control_flow_v2()


def isolated():
    config = v1.ConfigProto(isolate_session_state=True, operation_timeout_in_ms=30_000)
    # Stock servers need these for gradients and calls that span tasks.
    config.allow_soft_placement = True
    config.graph_options.optimizer_options.do_function_inlining = True
    return config


class Built:
    """A program's graph, which any number of clusters can run."""

    def __init__(self, program, **dialect):
        with new_graph(**dialect) as self.graph:
            steps = program()
            self.start = [v1.global_variables_initializer(), v1.tables_initializer()]
            steps = [*steps, v1.global_variables()]
        self.steps = [step if isinstance(step, Step) else Step(step) for step in steps]

    def run(self, target):
        with v1.Session(target, self.graph, isolated()) as session:
            session.run(self.start)
            return [_outcome(session, step) for step in self.steps]


def _outcome(session, step):
    try:
        results = session.run(step.fetches, step.feeds)
    except step.raises:
        return None
    assert not step.raises, f"{step.fetches} did not fail"
    return results


def assert_equal_results(ours, stock):
    tf.nest.assert_same_structure(ours, stock)
    pairs = zip(tf.nest.flatten(ours), tf.nest.flatten(stock), strict=True)
    for position, pair in enumerate(pairs):
        found, expected = map(np.asarray, pair)
        where = f"result {position}"
        if expected.dtype.kind == "f" and expected.itemsize > 2:
            np.testing.assert_allclose(found, expected, 2e-4, 2e-5, err_msg=where, strict=True)
        else:
            np.testing.assert_array_equal(found, expected, where, strict=True)
