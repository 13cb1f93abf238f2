"""Run one tf.compat.v1 program in a local session and on a cluster."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf

import simcluster
from tests.interop.oracle import assert_same

v1 = tf.compat.v1


@pytest.fixture(scope="module")
def target():
    with simcluster.Cluster("1w1ps") as cluster:
        yield cluster.target


@contextlib.contextmanager
def graph_with_v1_control_flow():
    was_enabled = v1.control_flow_v2_enabled()
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default():
            yield
    finally:
        if was_enabled:
            v1.enable_control_flow_v2()


def session(target=""):
    """Without a target, the oracle. Its variables and shared resources are its own."""
    config = v1.ConfigProto(
        allow_soft_placement=True, isolate_session_state=True, operation_timeout_in_ms=20_000
    )
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return v1.Session(target, config=config)


def outcome(run, *args):
    """The flat results of a call, or the class of its error."""
    try:
        return [np.asarray(x) for x in tf.nest.flatten(run(*args)) if x is not None]
    except tf.errors.OpError as error:
        return type(error)


def assert_same_outcome(ours, stock):
    if isinstance(ours, type) or isinstance(stock, type):
        assert ours is stock, f"ours gave {ours}, and stock {stock}"
    else:
        for value, expected in zip(ours, stock, strict=True):
            assert_same(value, expected)


def assert_same_steps(target, *steps):
    """Run each step of the default graph on both sides, and return the oracle's outcomes."""
    with session() as stock, session(target) as ours:
        expected = [outcome(stock.run, fetches) for fetches in steps]
        for fetches, result in zip(steps, expected, strict=True):
            assert_same_outcome(outcome(ours.run, fetches), result)
    return expected
