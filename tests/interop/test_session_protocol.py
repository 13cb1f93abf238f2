"""The rest of a stock client's calls, with stock servers as the oracle."""

import json

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.client import timeline

v1 = tf.compat.v1


@pytest.fixture(params=["stock", "same host", "grpc"])
def open_session(request, cluster_factory):
    if request.param == "stock":
        target = request.getfixturevalue("stock_cluster").target
    else:
        target = cluster_factory(same_host=request.param == "same host").target
    with tf.Graph().as_default():
        yield lambda: v1.Session(target)


def on(task):
    job, index = task.split(":")
    return tf.device(f"/job:{job}/task:{index}")


def three_stages():
    a, b, c = (v1.placeholder(tf.float32, ()) for _ in range(3))
    with on("worker:0"):
        total = a + b
    with on("ps:0"):
        product = total * c
    return a, b, c, total, product


def test_a_partial_run_keeps_its_state_between_calls(open_session):
    a, b, c, total, product = three_stages()
    with open_session() as session:
        first, second = (session.partial_run_setup([total, product], [a, b, c]) for _ in range(2))
        assert session.partial_run(first, total, {a: 1, b: 2}) == 3
        assert session.partial_run(second, total, {a: 5, b: 5}) == 10
        assert session.partial_run(second, product, {c: 2}) == 20
        assert session.partial_run(first, product, {c: 4}) == 12
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.partial_run(first, product, {c: 4})


@pytest.mark.parametrize("mistake", ["early fetch", "fed twice", "fetched twice", "not set up"])
def test_a_partial_run_refuses_what_cannot_be_done(open_session, mistake):
    a, b, c, total, product = three_stages()
    extra = a * 2
    with open_session() as session:
        handle = session.partial_run_setup([total, product], [a, b, c])
        session.partial_run(handle, total, {a: 1, b: 2})
        fetch, feeds = {
            "early fetch": (product, {}),
            "fed twice": (product, {a: 1, c: 1}),
            "fetched twice": (total, {c: 1}),
            "not set up": (extra, {c: 1}),
        }[mistake]
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.partial_run(handle, fetch, feeds)


def test_callables_take_and_give_tensors_by_position(open_session):
    a, b, c, total, product = three_stages()
    with open_session() as session:
        names = {"feed": [c.name, a.name, b.name], "fetch": [product.name, total.name]}
        call = session._make_callable_from_options(config_pb2.CallableOptions(**names))
        assert call(*np.float32([4, 1, 2])) == [12, 3]
        assert call(*np.float32([1, 1, 1])) == [2, 2]
        with pytest.raises(tf.errors.InvalidArgumentError):
            call(np.float32(1))
        del call
        assert session.make_callable(total, [a, b])(3, 4) == 7


def test_a_tensor_connection_replaces_one_tensor_by_another(open_session):
    a, b, c, total, product = three_stages()
    options = config_pb2.CallableOptions(feed=[a.name, b.name], fetch=[product.name])
    options.tensor_connection.add(from_tensor=total.name, to_tensor=c.name)
    with open_session() as session:
        assert session._make_callable_from_options(options)(*np.float32([1, 2])) == [9]
        options.tensor_connection.add(from_tensor=product.name, to_tensor=a.name)
        del options.feed[0]
        with pytest.raises(tf.errors.InvalidArgumentError):
            session._make_callable_from_options(options)


def test_any_tensor_can_be_fed(open_session):
    _, _, c, total, product = three_stages()
    with open_session() as session:
        assert session.run([product, total], {total: 5, c: 2}) == [10, 5]


def test_reset_clears_the_named_containers(cluster):
    with tf.Graph().as_default() as graph, on("ps:0"):
        plain = tf.Variable(1.0)
        with graph.container("kept"):
            contained = tf.Variable(2.0)
        session = v1.Session(cluster.target)
        session.run(v1.global_variables_initializer())
        v1.Session.reset(cluster.target)
        with pytest.raises(tf.errors.AbortedError):
            session.run(contained)
        with v1.Session(cluster.target) as session:
            assert session.run(contained) == 2
            with pytest.raises(tf.errors.FailedPreconditionError):
                session.run(plain)
        v1.Session.reset(cluster.target, ["kept"])
        with v1.Session(cluster.target) as session:
            assert not session.run(contained.is_initialized())


def test_devices_are_listed(cluster):
    with v1.Session(cluster.target, tf.Graph()) as session:
        names = {device.name for device in session.list_devices()}
    tasks = (task.name.replace(":", "/replica:0/task:") for task in cluster.tasks)
    assert names == {f"/job:{task}/device:CPU:0" for task in tasks}


@pytest.mark.parametrize("order", ["tensorflow, simcluster", "simcluster, tensorflow"])
def test_both_libraries_load_in_either_order(pytester, order):
    modules = order.replace("simcluster", "simcluster.client.session, simcluster.services.task")
    script = pytester.makepyfile(f"""
        import {modules}
        with simcluster.Cluster() as cluster, tensorflow.Graph().as_default():
            with tensorflow.compat.v1.Session(cluster.target) as session:
                print("answer", session.run(tensorflow.constant(6) * 7))
    """)
    pytester.runpython(script).stdout.fnmatch_lines(["answer 42"])


def test_tensorflows_timeline_reads_a_trace(cluster):
    with tf.Graph().as_default():
        a, b, c, _, product = three_stages()
        metadata = v1.RunMetadata()
        with v1.Session(cluster.target) as session:
            options = v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE)
            session.run(product, {a: 1, b: 2, c: 3}, options, metadata)
    trace = timeline.Timeline(metadata.step_stats).generate_chrome_trace_format(show_memory=True)
    spans = {event["name"] for event in json.loads(trace)["traceEvents"] if event["ph"] == "X"}
    assert {"AddV2", "Mul"} <= spans


@pytest.mark.parametrize(
    ("options", "is_inlined"),
    [
        ({}, True),
        ({"opt_level": -1}, False),
        ({"opt_level": -1, "do_function_inlining": True}, True),
    ],
)
def test_function_inlining_follows_the_options(cluster, options, is_inlined):
    with tf.Graph().as_default():
        x = v1.placeholder(tf.float32, ())
        function = tf.function(lambda x: (tf.square(x), tf.constant(7.0)), autograph=False)

        def on_a_worker():
            with on("worker:1"):
                return function(x)

        results = tf.cond(x > 0, lambda: (x, x), on_a_worker)
        config = v1.ConfigProto(graph_options={"optimizer_options": options})
        metadata = v1.RunMetadata()
        with v1.Session(cluster.target, config=config) as session:
            assert session.run(results, {x: 2}) == (2, 2)
            asking = v1.RunOptions(output_partition_graphs=True)
            assert session.run(results, {x: -3}, asking, metadata) == (9, 7)
    ops = {node.op for part in metadata.partition_graphs for node in part.node}
    assert ("Square" in ops, "PartitionedCall" in ops) == (is_inlined, not is_inlined)
