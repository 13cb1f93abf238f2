"""Stock TensorFlow reads our checkpoints, and we read its."""

import os

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from simcluster.errors import StatusError
from simcluster.wire.tensors import as_tensor
from tests.checkpoint_cases import NAMES, Ops, cuts, exact, one_of_each_type, sliceable
from tests.interop.oracle import run_stock

ROW = np.arange(4.0)


class StockOps(Ops):
    run = staticmethod(run_stock)


@pytest.fixture
def sides(tmp_path):
    return {"ours": Ops(tmp_path), "stock": StockOps(tmp_path)}


@pytest.fixture(params=[("ours", "stock"), ("stock", "ours")], ids="-to-".join)
def pair(request, sides):
    return [sides[name] for name in request.param]


@pytest.fixture
def prefix(tmp_path):
    return str(tmp_path / "modèle")


@given(one_of_each_type())
def test_every_type(pair, prefix, triples):
    writer, reader = pair
    writer.save_op(prefix, triples)
    reader.assert_holds(prefix, triples)


@pytest.mark.parametrize("merger", ["ours", "stock"])
@given(value=sliceable(["float32", "int64", "bool", "complex64"]), data=st.data())
def test_slices(pair, sides, prefix, merger, value, data):
    writer, reader = pair
    name = data.draw(NAMES)
    saved = [(name, *piece) for piece in data.draw(cuts(value))]
    shards = [f"{prefix}_temp/part-{number}" for number in range(min(3, len(saved)))]
    for number, shard in enumerate(shards):
        writer.save_op(shard, saved[number :: len(shards)])
    sides[merger].merge_op(shards, prefix)
    wanted = [*data.draw(cuts(value)), ("", value)]
    reader.assert_holds(prefix, [(name, *piece) for piece in wanted])


def test_slice_keys_of_every_width(pair, prefix):
    writer, reader = pair
    starts = [2**bits - less for bits in range(3, 61) for less in (0, 1)]
    triples = [(b"v\xff\x00", f"{2**61} {start},1", np.array([start])) for start in starts]
    writer.save_op(prefix, triples)
    reader.assert_holds(prefix, triples)


def test_an_index_of_many_blocks(pair, prefix):
    writer, reader = pair
    triples = [(f"layer/{n}/{'kernel' * 40}", "", np.array([n])) for n in range(3000)]
    writer.save_op(prefix, triples)
    assert os.path.getsize(f"{prefix}.index") > 2 * 256 * 1024
    reader.assert_holds(prefix, triples[::13])
    assert len(tf.train.list_variables(prefix)) == len(triples)


def test_a_sharded_save_leaves_the_same_files(sides, tmp_path):
    values = {"a": ROW, "b": as_tensor(["", "long" * 100])}
    found = {}
    for side, ops in sides.items():
        prefix = f"{tmp_path}/{side}/model"
        os.mkdir(tmp_path / side)
        for _ in range(2):
            for name, value in values.items():
                ops.save_op(f"{prefix}_temp/{name}", [(name, "", value)])
            ops.merge_op([f"{prefix}_temp/{name}" for name in values], prefix)
        reader = tf.train.load_checkpoint(prefix)
        assert all(exact(reader.get_tensor(name)) == exact(values[name]) for name in values)
        data = sorted(path.read_bytes() for path in (tmp_path / side).glob("*.data-*"))
        found[side] = sorted(os.listdir(tmp_path / side)), data
    assert found["ours"] == found["stock"]


@pytest.mark.parametrize(
    ("suffix", "triple"),
    [
        ("-absent", ("x", "", ROW)),
        ("", ("absent", "", ROW)),
        ("", ("x", "", np.int32(0))),
        ("", ("x", "5 0,2", ROW)),
        ("", ("x", "4 0,0", ROW)),
        ("", ("part", "8 3,2", ROW)),
    ],
)
def test_a_bad_restore_has_the_same_code(sides, prefix, suffix, triple):
    sides["stock"].save_op(prefix, [("x", "", ROW), ("part", "8 0,4", ROW)])
    with pytest.raises(tf.errors.OpError) as stock:
        sides["stock"].restore_op(prefix + suffix, [triple])
    with pytest.raises(StatusError) as ours:
        sides["ours"].restore_op(prefix + suffix, [triple])
    assert ours.value.code == stock.value.error_code
