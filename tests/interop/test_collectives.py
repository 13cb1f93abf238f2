"""Collective ops between our tasks give what stock gives between the CPUs of one process."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

v1, raw = tf.compat.v1, tf.raw_ops
SIZE = 3
WORKERS = [f"/job:worker/task:{index}" for index in range(SIZE)]
CPUS = [f"/device:CPU:{index}" for index in range(SIZE)]
KEYS = {"group_size": SIZE, "group_key": 1, "instance_key": 2}


def reduce_with(op, merge_op, final_op, **attrs):
    return lambda x, rank: op(input=x, merge_op=merge_op, final_op=final_op, **KEYS, **attrs)


def broadcast(x, rank):
    if rank == 1:
        return raw.CollectiveBcastSend(input=x, shape=x.shape, **KEYS)
    return raw.CollectiveBcastRecv(T=x.dtype, shape=x.shape, **KEYS)


def broadcast_v2(x, rank):
    if rank == 2:
        return raw.CollectiveBcastSendV2(input=x, **KEYS)
    return raw.CollectiveBcastRecvV2(T=x.dtype, shape=tf.shape(x), **KEYS)


MEMBERS = {
    "CollectiveReduce": reduce_with(raw.CollectiveReduce, "Add", "Div", subdiv_offsets=[0]),
    **{
        f"CollectiveReduceV2 {merge} {final}": reduce_with(
            raw.CollectiveReduceV2, merge, final, ordering_token=[]
        )
        for merge, final in [
            ("Add", "Id"),
            ("Add", "Div"),
            ("Mul", "Id"),
            ("Min", "Id"),
            ("Max", "Id"),
        ]
    },
    "CollectiveGather": lambda x, _: raw.CollectiveGather(input=x, shape=[0], **KEYS),
    "CollectiveGatherV2": lambda x, _: raw.CollectiveGatherV2(input=x, ordering_token=[], **KEYS),
    "CollectiveBcastSend and CollectiveBcastRecv": broadcast,
    "CollectiveBcastSendV2 and CollectiveBcastRecvV2": broadcast_v2,
}


@pytest.fixture(scope="module", params=[True, False], ids=["same host", "grpc"])
def running(request, cluster_factory):
    return cluster_factory("3w", same_host=request.param)


def run_members(member, values, devices, target="", config=None):
    with tf.Graph().as_default():
        results = []
        for rank, (device, value) in enumerate(zip(devices, values, strict=True)):
            with tf.device(device):
                results.append(member(tf.constant(value), rank))
        with v1.Session(target, config=config) as session:
            return session.run(results)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("name", MEMBERS)
def test_collective_matches_stock(running, name, dtype):
    values = np.random.default_rng(0).uniform(-9, 9, (SIZE, 6, 2)).astype(dtype)
    config = v1.ConfigProto(device_count={"CPU": SIZE}, inter_op_parallelism_threads=SIZE + 1)
    expected = run_members(MEMBERS[name], values, CPUS, config=config)
    found = run_members(MEMBERS[name], values, WORKERS, running.target)
    for ours, stock in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, stock, rtol=1e-5, strict=True)


def test_reduce_scatter_gives_each_member_its_part(running):
    # Stock has this op only for GPUs.
    values = np.arange(18.0).reshape(SIZE, 6)
    member = reduce_with(raw.CollectiveReduceScatterV2, "Add", "Id", ordering_token=[])
    parts = run_members(member, values, WORKERS, running.target)
    np.testing.assert_array_equal(parts, values.sum(axis=0).reshape(SIZE, 2))


def test_all_to_all_transposes_the_members_parts(running):
    # Stock sessions cannot run this op.
    def member(x, rank):
        return raw.CollectiveAllToAllV2(input=x, ordering_token=[], **KEYS)

    values = np.arange(9).reshape(SIZE, SIZE)
    np.testing.assert_array_equal(run_members(member, values, WORKERS, running.target), values.T)


def test_clients_of_different_masters_meet_round_after_round(running):
    def client(rank):
        with tf.Graph().as_default(), tf.device(WORKERS[rank]):
            x = v1.placeholder(tf.int64, ())
            total = MEMBERS["CollectiveReduceV2 Add Id"](x, rank)
            with v1.Session(f"grpc://{running[WORKERS[rank]].address}") as session:
                return [session.run(total, {x: step * 10**rank}) for step in range(20)]

    with ThreadPoolExecutor(SIZE) as pool:
        assert list(pool.map(client, range(SIZE))) == [[111 * step for step in range(20)]] * SIZE


def test_concurrent_steps_of_one_session_do_not_mix(running):
    with tf.Graph().as_default():
        x = v1.placeholder(tf.int64, ())
        totals = []
        for rank, device in enumerate(WORKERS):
            with tf.device(device):
                totals.append(MEMBERS["CollectiveReduceV2 Add Id"](x, rank))
        with v1.Session(running.target) as session, ThreadPoolExecutor(6) as pool:
            results = list(pool.map(lambda n: session.run(totals, {x: n}), range(200)))
    assert results == [[SIZE * n] * SIZE for n in range(200)]


def test_members_that_disagree_fail(running):
    values = [np.zeros(2), np.zeros(2), np.zeros(3)]
    with pytest.raises(tf.errors.InvalidArgumentError, match="do not match"):
        run_members(MEMBERS["CollectiveReduceV2 Add Id"], values, WORKERS, running.target)


def test_a_missing_member_is_counted_in_the_timeout(running):
    config = v1.ConfigProto(operation_timeout_in_ms=1500)
    with pytest.raises(tf.errors.DeadlineExceededError, match="2 of its 3 members"):
        run_members(MEMBERS["CollectiveGatherV2"], [[1.0]] * 2, WORKERS[:2], running.target, config)
    member = reduce_with(
        raw.CollectiveReduceV2, "Add", "Id", ordering_token=[], timeout_seconds=0.05
    )
    with pytest.raises(tf.errors.DeadlineExceededError, match="Collective has timed out"):
        run_members(member, [1.0], WORKERS[:1], running.target)
