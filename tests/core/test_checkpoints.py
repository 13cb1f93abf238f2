"""Checkpoints come back exactly, or fail with the right error."""

import os
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simcluster.errors import DataLossError, InvalidArgumentError, NotFoundError
from simcluster.runtime.checkpoints.table import decode_table, encode_table
from simcluster.wire.checkpoint_pb2 import BundleEntryProto
from simcluster.wire.tensors import as_tensor
from tests.checkpoint_cases import Ops, cuts, one_of_each_type, sliceable

ROW = np.arange(4.0)
MIXED = [("x", "", ROW), ("s", "", as_tensor(["a", "", "bcd"])), ("p", "8 4,4", ROW)]


@pytest.fixture
def ops(tmp_path):
    return Ops(tmp_path)


@pytest.fixture
def prefix(tmp_path):
    return str(tmp_path / "modèle")


@given(one_of_each_type())
def test_round_trip(ops, prefix, triples):
    ops.save_op(prefix, triples)
    ops.assert_holds(prefix, triples[::-1])


@given(sliceable([object, "float32", "uint16"]), st.data())
def test_slices_are_restored_in_another_cut(ops, prefix, value, data):
    saved = [("v", *piece) for piece in data.draw(cuts(value))]
    shards = [f"{prefix}_temp/part-{number}" for number in range(min(3, len(saved)))]
    for number, shard in enumerate(shards):
        ops.save_op(shard, saved[number :: len(shards)])
    ops.merge_op(shards, prefix)
    ops.assert_holds(prefix, [("v", *piece) for piece in [*data.draw(cuts(value)), ("", value)]])


@given(st.dictionaries(st.binary(max_size=5), st.sampled_from([b"", b"v", b"w" * 100_000])))
def test_table_round_trip(items):
    assert decode_table(encode_table(items)) == items


def test_large_tensors_are_not_copied(ops, prefix):
    value = np.ones(8 << 20, np.uint8)
    tracemalloc.start()
    try:
        ops.save(prefix, [("v", "", value)])
        saving = tracemalloc.get_traced_memory()[1]
        ops.restore(prefix, [("v", "")])
        restoring = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 0.1 * value.nbytes
    assert restoring < 1.1 * value.nbytes


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001"])
def test_damage_is_never_silent(ops, prefix, tmp_path, suffix):
    ops.save_op(prefix, MIXED)
    file = tmp_path / (prefix + suffix)
    intact = file.read_bytes()
    harmless = 0
    for position, byte in enumerate(intact):
        file.write_bytes(intact[:position])
        with pytest.raises(DataLossError, match=r"ps:0 .*modèle"):
            ops.restore_op(prefix, MIXED)
        file.write_bytes(intact[:position] + bytes([byte ^ 0x81]) + intact[position + 1 :])
        try:
            ops.assert_holds(prefix, MIXED)
            harmless += 1
        except DataLossError:
            pass
    # Nothing reads the footer's padding or the empty block of metadata.
    assert harmless <= (53 if suffix == ".index" else 0)


@pytest.mark.parametrize("dtype", [2, 7], ids=["float64", "string"])
@pytest.mark.parametrize(
    "lie",
    [
        {"shape": {"dim": [{"size": 2**40}]}},
        {"shape": {"dim": [{"size": 2**40}]}, "size": 2**43},
        {"shape": {"dim": [{"size": -2}, {"size": -2}]}},
        {"offset": -8},
        {"shard_id": 1},
        {"slices": [{"extent": [{"start": 0, "length": 2}]}]},
        {"slices": [{"extent": [{}, {}]}]},
    ],
)
def test_an_index_with_good_checksums_is_still_not_trusted(ops, prefix, tmp_path, dtype, lie):
    ops.save(prefix, [("x", "", ROW)])
    index = tmp_path / f"{prefix}.index"
    table = decode_table(index.read_bytes())
    crc = BundleEntryProto.FromString(table[b"x"]).crc32c
    fields = {"dtype": dtype, "shape": {"dim": [{"size": 4}]}, "size": 32, "crc32c": crc} | lie
    index.write_bytes(encode_table(table | {b"x": BundleEntryProto(**fields).SerializeToString()}))
    with pytest.raises(DataLossError):
        ops.restore(prefix, [("x", "")])


def test_overlapping_slices_do_not_pass_for_full_cover(ops, prefix):
    ops.save(prefix, [("v", "8 0,4", ROW), ("v", "8 2,4", ROW)])
    with pytest.raises(DataLossError, match="overlap"):
        ops.restore(prefix, [("v", "")])


@pytest.mark.parametrize(
    ("triples", "message"),
    [
        ([("v", "", ROW)] * 2, "twice"),
        ([("v", "8 0,4", ROW)] * 2, "twice"),
        ([("v", "8 0,4", ROW), ("v", "9 4,4", ROW)], "disagree"),
        ([("v", "8 0,3", ROW)], "not that of slice"),
        ([("v", "8 6,4", ROW)], "does not fit"),
        ([("v", "8 0;4", ROW)], "expected sizes"),
        ([("", "", ROW)], "needs a name"),
    ],
)
def test_a_bad_save_writes_nothing(ops, prefix, tmp_path, triples, message):
    with pytest.raises(InvalidArgumentError, match=message):
        ops.save_op(prefix, triples)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("triple", "error", "message"),
    [
        (("y", "", ROW), NotFoundError, "'y' not found in checkpoint"),
        (("x", "", np.int32(0)), InvalidArgumentError, "saved as float64, not as int32"),
        (("x", "5 0,2", ROW), InvalidArgumentError, r"saved with \[4\]"),
        (("p", "8 3,2", ROW), InvalidArgumentError, "do not cover"),
    ],
)
def test_a_bad_restore(ops, prefix, triple, error, message):
    ops.save_op(prefix, MIXED)
    with pytest.raises(error, match=message):
        ops.restore_op(prefix, [triple])


def test_merge_with_a_missing_shard(ops, prefix, tmp_path):
    shards = [f"{tmp_path}/temp/absent", f"{tmp_path}/temp/present"]
    ops.save_op(shards[1], MIXED)
    with pytest.raises(NotFoundError, match=r"ps:0 .*absent\.index"):
        ops.merge_op(shards, prefix)
    with pytest.raises(InvalidArgumentError, match="no checkpoint"):
        ops.merge_op(shards[:1], prefix, allow_missing_files=True)
    ops.merge_op(shards, prefix, allow_missing_files=True, delete_old_dirs=False)
    ops.assert_holds(prefix, MIXED)
    assert os.listdir(tmp_path / "temp") == []


@pytest.mark.parametrize("count", [1, 2])
def test_merge_into_one_of_its_sources(ops, prefix, tmp_path, count):
    shards = [prefix, f"{prefix}-other"][:count]
    for shard, triple in zip(shards, MIXED, strict=False):
        ops.save_op(shard, [triple])
    ops.merge_op(shards, f"{tmp_path}/./modèle")
    ops.assert_holds(prefix, MIXED[:count])
    assert len(os.listdir(tmp_path)) == count + 1
