"""Each setting does what docs/settings.md says, and the table has every field."""

import collections
import re
from pathlib import Path

import numpy as np
import psutil
import pytest

from simcluster import errors
from simcluster import graph as sg
from simcluster.wire import config_pb2
from simcluster.wire.config_pb2 import RunMetadata

L0 = -1


def test_the_table_has_every_field_once():
    listed = collections.defaultdict(list)
    for line in (Path(__file__).parents[2] / "docs/settings.md").read_text().splitlines():
        if re.match(r"\| [A-Z]", line):
            message, fields, status = (cell.strip() for cell in line.split("|")[1:4])
            assert status in ("acts", "harmless", "refused")
            listed[message] += re.findall(r"`(\w+)`", fields)
    options = ["GPU", "Graph", "Optimizer", "RPC", "Run", "Callable"]
    names = ["ConfigProto", "ConfigProto.Experimental", *(f"{kind}Options" for kind in options)]
    pool = config_pb2.DESCRIPTOR.pool
    assert {message: sorted(fields) for message, fields in listed.items()} == {
        name: sorted(pool.FindMessageTypeByName(f"simcluster.wire.{name}").fields_by_name)
        for name in names
    }


@pytest.fixture
def graph():
    with sg.Graph() as graph:
        yield graph


def run(cluster, config, fetches, feeds=None, **options):
    metadata = RunMetadata()
    with cluster.session(config) as session:
        return session.run(fetches, feeds, options=options, run_metadata=metadata), metadata


def ops_with(cluster, fetch, feeds=None, **optimizer_options):
    config = {"graph_options": {"optimizer_options": optimizer_options}}
    result, metadata = run(cluster, config, fetch, feeds, output_partition_graphs=True)
    return result, [node.op for part in metadata.partition_graphs for node in part.node]


def test_constant_folding_and_its_limit(cluster, graph):
    total = sg.exp(sg.zeros((100,))).sum()
    assert "Exp" not in ops_with(cluster, total)[1]
    assert "Exp" not in ops_with(cluster, total, opt_level=L0, do_constant_folding=True)[1]
    for settings in ({"opt_level": L0}, {"max_folded_constant_in_bytes": 399}):
        result, ops = ops_with(cluster, total, **settings)
        assert (result, "Exp" in ops) == (100, True)


def test_common_subexpressions(cluster, graph):
    x = sg.placeholder("float32", ())
    twice = sg.exp(x) + sg.exp(x)
    merging = {"opt_level": L0, "do_common_subexpression_elimination": True}
    for settings, count in [({}, 1), ({"opt_level": L0}, 2), (merging, 1)]:
        result, ops = ops_with(cluster, twice, {x: 0}, **settings)
        assert (result, ops.count("Exp")) == (2, count)


@pytest.mark.parametrize("shape", [(), (3, 5), (700, 300), (1, 400_000), (200_001,)])
def test_fusion_changes_no_result(cluster, graph, shape):
    x, row = sg.placeholder("float32", shape), sg.placeholder("float32", shape[-1:])
    shared = sg.tanh(x * row + 1.0)
    outputs = [sg.relu(shared * shared - x) / 3.0, sg.exp(-shared)]
    rng = np.random.default_rng(0)
    feeds = {x: rng.normal(size=shape), row: rng.normal(size=shape[-1:])}
    plain, plain_ops = ops_with(cluster, outputs, feeds)
    fused, fused_ops = ops_with(cluster, outputs, feeds, global_jit_level=1)
    assert (plain_ops.count("_FusedElementwise"), fused_ops.count("_FusedElementwise")) == (0, 3)
    np.testing.assert_array_equal(fused, plain, strict=True)


@pytest.mark.cluster(config={"device_count": {"CPU": 2}, "log_device_placement": True})
def test_device_count_and_the_placement_log(cluster, graph):
    with sg.device("/job:ps/device:CPU:1"):
        one = sg.constant(1.0, name="one")
    assert run(cluster, None, one)[0] == 1
    assert "one: (Const): /job:ps/replica:0/task:0/device:CPU:1" in cluster["chief:0"].log


def test_soft_placement_and_placing_the_pruned_graph(cluster, graph):
    with sg.device("/job:worker/device:GPU:0"):
        misplaced = sg.constant(1.0) + 1
    fine = sg.constant(3.0)
    with pytest.raises(errors.InvalidArgumentError, match="Cannot assign a device"):
        run(cluster, None, fine)
    assert run(cluster, {"allow_soft_placement": True}, misplaced)[0] == 2
    assert run(cluster, {"graph_options": {"place_pruned_graph": True}}, fine)[0] == 3


def test_device_filters_hide_tasks(cluster, faults, graph):
    faults.kill("worker:0")
    with cluster.session({"device_filters": ["/job:ps", "/job:worker/task:1"]}) as session:
        assert [name.split("/")[1] for name in session.list_devices()] == [
            "job:chief",
            "job:ps",
            "job:worker",
        ]


def test_isolation_and_a_cluster_of_the_sessions_own(cluster, graph):
    addresses = {"head": cluster["chief:0"].address, "ps": cluster["worker:1"].address}
    renamed = {"cluster_def": {"job": [{"name": n, "tasks": {0: a}} for n, a in addresses.items()]}}
    shared = renamed | {"experimental": {"share_session_state_in_clusterspec_propagation": True}}
    with sg.device("ps:0"):
        value = sg.variable(np.float32(4))
    doubled, initialise = value * 2, sg.initializer()
    for config, is_kept in [
        ({"isolate_session_state": True}, False),
        (renamed, False),
        (shared, True),
    ]:
        with cluster.session(config) as session:
            session.run(initialise)
            assert session.run(doubled) == 8
        if is_kept:
            assert run(cluster, config, doubled)[0] == 8
        else:
            with pytest.raises(errors.FailedPreconditionError):
                run(cluster, config, doubled)
    updated = [event.task for event in cluster.history.events("update")]
    assert updated == ["ps:0", "worker:1", "worker:1"]


def test_session_metadata(cluster, graph):
    config = {"experimental": {"session_metadata": {"name": "model", "version": 3}}}
    one = sg.constant(1)
    assert run(cluster, config, one)[1].session_metadata.version == 3
    with cluster.session(config) as first:
        first.run(one)
        with pytest.raises(errors.InvalidArgumentError, match="same name and version"):
            run(cluster, config, one)


def crossing(size=3):
    with sg.device("ps:0"):
        x = sg.placeholder("float32", (size,))
        sent = x + 1.0
    with sg.device("worker:0"):
        return x, sg.multiply(sent, 2.0, name="doubled")


def test_bfloat16_between_tasks(cluster, graph):
    x, doubled = crossing()
    feeds = {x: [0, 2**-7, 2**-8]}
    assert run(cluster, None, doubled, feeds)[0].tolist() == [2, 2 + 2**-6, 2 + 2**-7]
    config = {"graph_options": {"enable_bfloat16_sendrecv": True}}
    assert run(cluster, config, doubled, feeds)[0].tolist() == [2, 2 + 2**-6, 2]


def test_traces_costs_shapes_and_graphs(cluster, graph):
    x, doubled = crossing()
    config = {
        "graph_options": {"infer_shapes": True, "build_cost_model": 2, "build_cost_model_after": 1}
    }
    reports = [RunMetadata() for _ in range(5)]
    with cluster.session(config) as session:
        for report in reports:
            options = {"trace_level": 3, "output_partition_graphs": True}
            session.run(doubled, {x: [1, 2, 3]}, options=options, run_metadata=report)
    assert [bool(report.cost_graph.node) for report in reports] == [False, False, True, False, True]
    report = reports[2]
    costs = {node.name: node for node in report.cost_graph.node}
    assert costs["doubled"].output_info[0].size == 12
    assert len({node.id for node in report.cost_graph.node}) == len(report.cost_graph.node)
    traced = {n.node_name: d.device for d in report.step_stats.dev_stats for n in d.node_stats}
    assert traced["doubled"] == "/job:worker/replica:0/task:0/device:CPU:0"
    nodes = {node.name: node for part in report.partition_graphs for node in part.node}
    assert nodes["doubled"].attr["_output_shapes"].list.shape[0].dim[0].size == 3
    assert "doubled" in [
        node.name for node in report.function_graphs[0].pre_optimization_graph.node
    ]


def test_allocations_are_reported_when_memory_runs_out(cluster, graph):
    size = sg.placeholder("int64", (1,))
    modest = sg.op("Fill", sg.minimum(size, 1000), 1.0, name="modest")
    huge = sg.op("Fill", size, modest.sum())
    with pytest.raises(errors.ResourceExhaustedError, match="4000 bytes from modest"):
        run(cluster, None, huge, {size: [2**50]}, report_tensor_allocations_upon_oom=True)


def thread_names(cluster):
    def names(task):
        import threading

        return [thread.name for thread in threading.enumerate()]

    return cluster.run(names, on="chief:0")[0]


def test_thread_pools(cluster, graph):
    x = sg.placeholder("float32", (8, 8))
    products, feeds = [x @ x, (x + 1.0) @ x], {x: np.eye(8)}
    expected = run(cluster, None, products, feeds)[0]
    pools = [{"num_threads": 2, "global_name": name} for name in ("first", "second")]
    config = {"session_inter_op_thread_pool": pools}
    np.testing.assert_array_equal(
        run(cluster, config, products, feeds, inter_op_thread_pool=1)[0], expected
    )
    run(cluster, {"inter_op_parallelism_threads": 3}, products, feeds)
    used = {name.rpartition("_")[0] for name in thread_names(cluster)}
    assert used & {"first", "second", "inter-op 3"} == {"second", "inter-op 3"}
    with pytest.raises(errors.InvalidArgumentError, match="inter_op_thread_pool"):
        run(cluster, config, products, feeds, inter_op_thread_pool=2)
    pools[0]["num_threads"] = 5
    with pytest.raises(errors.InvalidArgumentError, match="configured previously"):
        run(cluster, config, products, feeds)


@pytest.mark.skipif(psutil.cpu_count() < 2, reason="needs two cores")
def test_threads_within_a_kernel(cluster, graph):
    def blas_threads(task):
        import threadpoolctl

        return {library["num_threads"] for library in threadpoolctl.threadpool_info()}

    one = sg.constant(1)
    with cluster.session({"intra_op_parallelism_threads": 2}) as session:
        session.run(one)
        assert cluster.run(blas_threads, on="chief:0") == [{2}]
    assert cluster.run(blas_threads, on="chief:0") == [{1}]


@pytest.mark.parametrize("algorithm", ["", "gzip", "deflate"])
def test_compression_and_channels_between_tasks(cluster_factory, graph, algorithm):
    rpc_options = {"compression_algorithm": algorithm, "num_channels_per_target": 3}
    cluster = cluster_factory(same_host=False, config={"rpc_options": rpc_options})
    x, doubled = crossing(1_000_000)
    with cluster.session() as session:
        for _ in range(3):
            assert (session.run(doubled, {x: np.zeros(1_000_000)}) == 2).all()
    port = int(cluster["ps:0"].address.rpartition(":")[2])

    def bytes_from_the_ps(task):
        import socket
        import struct

        counts = []
        for connection in psutil.Process().net_connections("tcp"):
            if connection.raddr and connection.raddr.port == port:
                with socket.fromfd(connection.fd, connection.family, socket.SOCK_STREAM) as twin:
                    info = twin.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136)
                counts += struct.unpack_from("Q", info, 128)
        return counts

    (received,) = cluster.run(bytes_from_the_ps, on="worker:0")
    assert [count < 100_000 for count in received] == [bool(algorithm)] * 3


@pytest.mark.parametrize(
    ("config", "options", "field"),
    [
        ({"experimental": {"target_tpu": True}}, {}, "target_tpu"),
        (
            {"experimental": {"coordination_config": {"service_type": "x"}}},
            {},
            "coordination_config",
        ),
        (None, {"debug_options": {"debug_tensor_watch_opts": [{}]}}, "debug_options"),
    ],
)
def test_a_refused_setting_is_named(cluster, graph, config, options, field):
    with pytest.raises(errors.UnimplementedError, match=field):
        run(cluster, config, sg.constant(1), **options)
