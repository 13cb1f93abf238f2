"""Tensors at the limit of a protobuf message. These need about 12 GiB of memory."""

import shutil

import pytest

import simcluster
from simcluster import errors
from simcluster import graph as sg
from tests.fault_rig import PATHS

LIMIT = 2**31 - 1
either_side = pytest.mark.parametrize("size", [LIMIT - 4095, LIMIT + 4097], ids=["under", "over"])


def ones(size):
    return sg.op("Fill", size, sg.constant(1, "uint8"), name="big")


@either_side
@pytest.mark.parametrize("path", PATHS)
def test_a_tensor_arrives_or_is_named_with_its_size_and_the_limit(path, size):
    with sg.Graph() as graph:
        with sg.device("ps:0"):
            shape = sg.placeholder("int64", (1,))
            big = ones(shape)
        with sg.device("worker:0"):
            least = sg.min(big)
    with simcluster.Cluster("1w1ps", same_host=PATHS[path], timeout=600) as cluster:
        session = cluster.session(graph=graph)
        if size <= LIMIT or PATHS[path]:
            assert session.run(least, {shape: [size]}) == 1
        else:
            with pytest.raises(errors.ResourceExhaustedError, match=f"big.*{size}.*{LIMIT}"):
                session.run(least, {shape: [size]})
        assert session.run(least, {shape: [3]}) == 1


@either_side
def test_a_tensor_is_saved_and_restored(tmp_path, size):
    with sg.Graph() as graph, sg.device("ps:0"):
        shape, prefix = sg.placeholder("int64", (1,)), str(tmp_path / "model")
        big = ones(shape)
        save = sg.op("SaveV2", prefix, ["big"], [""], [big])
        (restored,) = sg.op("RestoreV2", prefix, ["big"], [""], dtypes=[big.type])
        summary = [sg.min(restored), sg.op("Size", restored, out_type=shape.type)]
    with simcluster.Cluster("1ps", timeout=600) as cluster:
        session = cluster.session(graph=graph)
        session.run(save, {shape: [size]})
        assert session.run(summary) == [1, size]
    shutil.rmtree(tmp_path)
