"""Our master places nodes where TensorFlow's does, and refuses what it refuses."""

import pytest
import tensorflow as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions

import simcluster
from tests.interop.programs.common import PS0, PS1, WORKER1, new_graph, v1, variable
from tests.interop.programs.control_flow import on, scalar


@pytest.fixture(scope="module")
def ours():
    with simcluster.Cluster("2w2ps") as cluster:
        yield cluster


def open_session(cluster, job="chief", **settings):
    config = v1.ConfigProto(isolate_session_state=True, **settings)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    return v1.Session(f"grpc://{cluster.spec[job][-1]}", config=config)


def devices_of(operations, session, feeds):
    metadata, options = v1.RunMetadata(), v1.RunOptions(output_partition_graphs=True)
    session.run(v1.global_variables_initializer())
    session.run(operations, feeds, options, metadata)
    found = {node.name: node.device for part in metadata.partition_graphs for node in part.node}
    return {operation.name: found[operation.name] for operation in operations}


@pytest.mark.parametrize("resources", [True, False])
@pytest.mark.parametrize("master", ["chief", "worker", "ps"])
def test_where_nodes_land(ours, stock_cluster, master, resources):
    with new_graph(resources=resources):
        x = scalar()
        free, placed, partly = (
            variable(name, 1.0, device)
            for name, device in [("free", ""), ("placed", PS1), ("partly", "/job:ps")]
        )
        far = on(WORKER1, tf.exp, x)
        with v1.colocate_with(far):
            beside = tf.sin(x)
        partial = ["/job:worker", "/task:1", "/cpu:0", "/job:ps/cpu:0", "/gpu:0", f"{PS0}/gpu:3"]
        tensors = [
            *(free, placed, partly, beside, tf.cos(far), placed * far),
            tf.shape(far + tf.zeros(tf.cast([x], tf.int32))),
            tf.shape(on(WORKER1, tf.zeros, tf.cast([x], tf.int32))),
            *(on(device, tf.tanh, x) for device in partial),
            v1.assign_add(placed, far),
        ]
        found = []
        for cluster in (ours, stock_cluster):
            with open_session(cluster, master, allow_soft_placement=True) as session:
                found.append(devices_of([tensor.op for tensor in tensors], session, {x: 1}))
    assert found[0] == found[1]


def error_of(cluster, run, **settings):
    with pytest.raises(tf.errors.OpError) as raised, open_session(cluster, **settings) as session:
        run(session)
    return type(raised.value)


@pytest.mark.parametrize(
    ("device", "soft"),
    [("/gpu:0", False), ("/cpu:7", False), ("/job:nobody", False), ("/job:ps/task:9", True)],
)
def test_a_bad_device(ours, stock_cluster, device, soft):
    with new_graph():
        y = on(device, tf.random.uniform, ())
        for cluster in (ours, stock_cluster):
            error = error_of(cluster, lambda session: session.run(y), allow_soft_placement=soft)
            assert error is tf.errors.InvalidArgumentError


@pytest.mark.parametrize(
    "request_",
    [
        {"fetch": ["absent:0"]},
        {"fetch": ["x:1"]},
        {"target": ["absent"]},
        {"fetch": ["x:0"], "feed": ["absent:0"]},
        {"fetch": ["x:0"], "feed": ["x:0", "x:0"]},
    ],
    ids=str,
)
def test_a_wrong_fetch_or_feed(ours, stock_cluster, request_):
    def run(session):
        # `Session.run` would refuse these itself.
        session._make_callable_from_options(CallableOptions(**request_))

    with new_graph():
        tf.constant(1.0, name="x")
        assert error_of(ours, run) is error_of(stock_cluster, run)
