import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simcluster.errors import InvalidArgumentError, UsageError
from simcluster.names import Address, Device
from simcluster.testbed.topology import Topology, split_topologies

USUAL = "chief:0 worker:0 worker:1 ps:0"
SPEC = {"ps": ["a:1"], "worker": ["b:1", "b:2"], "chief": ["c:1"]}


@pytest.mark.parametrize(
    ("topology", "tasks"),
    [
        ("2w1ps", USUAL),
        ("1PS2W", USUAL),
        (" 1c 2 w\t1 Ps\n", USUAL),
        ("1w0c", "worker:0"),
        ("0w1ps", "chief:0 ps:0"),
        ("2c", "chief:0 chief:1"),
        ("2d1w", "chief:0 worker:0 dispatcher:0 data_worker:0 data_worker:1"),
        ({"worker": [37, 0], "ps": 1}, "worker:0 worker:37 ps:0"),
        ({"worker": {37, 0}, "ps": range(1)}, "worker:0 worker:37 ps:0"),
        ({"worker": {"37": "a:1", 0: "b:1"}}, "worker:0 worker:37"),
        ({"evaluator": 1, " Worker ": "1", "ps": 0}, "worker:0 evaluator:0"),
        ('{"worker": ["0", 37]}', "worker:0 worker:37"),
        (SPEC, USUAL),
        ({"cluster": SPEC, "task": {"type": "ps", "index": 0}, "environment": "cloud"}, USUAL),
    ],
)
def test_forms(topology, tasks):
    assert Topology.parse(topology).tasks == tasks.split()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_editors_save_them(tmp_path, encoding, newline):
    text = json.dumps({"Cluster": {job.upper(): tasks for job, tasks in SPEC.items()}}, indent="\t")
    path = tmp_path / "my cluster, größer.JSON"
    path.write_text(f"\n {text} \n", encoding, newline=newline)
    assert Topology.parse(path).tasks == Topology.parse(str(path)).tasks == USUAL.split()


@pytest.mark.parametrize(
    ("topology", "reason"),
    [
        *[
            (text, "neither counts of jobs nor a file")
            for text in ("", "2x", "w2", "2w1p", "-1w", "1.5w", "2w,1ps", "no.json", ".", "a\0")
        ],
        ("1w2w", "'worker' is given twice"),
        ("0c", "from 1 to 4096 tasks"),
        ("999999999w", "at most 4096"),
        ("4096w", "from 1 to 4096 tasks"),
        ({}, "from 1 to 4096 tasks"),
        ({"worker": -1}, "whole number"),
        ({"worker": True}, "whole number"),
        ({"worker": 1.5}, "whole number"),
        ({"worker": b"1"}, "whole number"),
        ({"worker": [0, "0"]}, "0 is given twice"),
        ({"a/b": 1}, "cannot be the name of a job"),
        ({"client": 1}, "cannot be the name of a job"),
        ('{"ps": 1, "ps": 2}', "'ps' is given twice"),
        ("{'ps': 1}", "double quotes"),
        (3, "does not map job names to tasks"),
    ],
)
def test_a_bad_topology_shows_its_text_and_a_valid_one(topology, reason):
    pattern = f"bad topology {re.escape(repr(topology))}: .*{reason}.* such as 2w1ps"
    with pytest.raises(UsageError, match=pattern):
        Topology.parse(topology)


@pytest.mark.parametrize(
    "content", [b"", b"[1]", b"\xff\x00\xfe", b"[" * 100_000, b" " * 2**21], ids=len
)
def test_a_bad_file_is_named(tmp_path, content):
    (path := tmp_path / "cluster.json").write_bytes(content)
    with pytest.raises(UsageError, match=r"cluster\.json.* such as 2w1ps"):
        Topology.parse(path)


@given(st.data(), st.integers(1, 9), st.integers(0, 9), st.integers(0, 2), st.integers(0, 2))
def test_counts_in_any_order_and_case(data, workers, servers, chiefs, readers):
    parts = [f"{workers}w", f"{servers}ps", f"{chiefs}c", f"{readers}d"]
    styles = st.sampled_from([str.lower, str.upper, " {} ".format])
    topology = Topology.parse(
        "".join(data.draw(styles)(part) for part in data.draw(st.permutations(parts)))
    )
    counts = {"chief": chiefs, "worker": workers, "ps": servers}
    counts |= {"dispatcher": min(readers, 1), "data_worker": readers}
    assert topology.tasks == [f"{job}:{n}" for job, count in counts.items() for n in range(count)]
    assert Topology.parse(str(topology)) == topology


@given(
    st.dictionaries(
        st.sampled_from(["chief", "worker", "ps", "Learner", "gpu"]),
        st.dictionaries(st.integers(0, 40), st.sampled_from(["a:1", "[::1]:2"]), min_size=1),
        min_size=1,
    )
)
def test_sparse_jobs_keep_their_indices_through_json_and_text(spec):
    topology = Topology.parse(spec)
    assert Topology.parse(json.dumps(spec)) == Topology.parse(str(topology)) == topology
    for job, tasks in spec.items():
        assert topology.select(f"{job}:*") == [f"{job}:{index}" for index in sorted(tasks)]


@pytest.mark.parametrize(
    ("selector", "tasks"),
    [
        ("worker:1", "worker:1"),
        ("/job:worker/task:1", "worker:1"),
        ("/job:worker/replica:0/task:1/device:CPU:0", "worker:1"),
        ("worker:*", "worker:0 worker:1"),
        ("/job:worker", "worker:0 worker:1"),
        (["ps:0", "worker:1", "worker:*"], "worker:0 worker:1 ps:0"),
        ("*", USUAL),
    ],
)
def test_selectors(selector, tasks):
    assert Topology.parse("2w1ps").select(selector) == tasks.split()


@pytest.mark.parametrize("selector", ["worker:2", "worker", "wroker:0", "client", "", [], None, 0])
def test_a_wrong_name_lists_the_valid_ones(selector):
    with pytest.raises(UsageError, match="chief:0, worker:0, worker:1, ps:0"):
        Topology.parse("2w1ps").select(selector)


def test_several_topologies(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("a.json", "b,c.json", "2w"):
        (tmp_path / name).touch()
    assert split_topologies("2w, a.json", tmp_path) == ["2w", tmp_path / "a.json"]
    assert split_topologies("~/b,c.json", tmp_path / "other") == [tmp_path / "b,c.json"]
    assert split_topologies(["1w,2w", '{"a": [0, 1]}'], tmp_path) == ["1w", "2w", '{"a": [0, 1]}']


@pytest.mark.parametrize(
    ("text", "host", "is_loopback"),
    [
        ("127.0.0.1:22", "127.0.0.1", True),
        ("127.255.10.0:22", "127.255.10.0", True),
        ("grpc://LOCALHOST:22/", "localhost", True),
        ("[::1]:22", "::1", True),
        ("[::]:22", "::", False),
        ("0.0.0.0:22", "0.0.0.0", False),
        # A resolver would take these for host names.
        ("127.0.0.256:22", "127.0.0.256", False),
        ("127.0.0.1.invalid:22", "127.0.0.1.invalid", False),
    ],
)
def test_addresses(text, host, is_loopback):
    address = Address.parse(text)
    assert (address, address.is_loopback) == ((host, 22), is_loopback)
    assert Address.parse(str(address)) == address


@pytest.mark.parametrize("text", ["", "localhost", ":22", "localhost:0", "a:65536", "[::1]", "a:b"])
def test_bad_addresses(text):
    with pytest.raises(InvalidArgumentError, match=r"try '127\.0\.0\.1:2222'"):
        Address.parse(text)


def test_devices():
    assert str(Device.parse("ps:1").merged(Device.parse("/cpu:2"))) == "/job:ps/task:1/device:CPU:2"
    assert Device.parse("/job:ps").compatible(Device.parse("ps:3"))
    assert not Device.parse("ps:2").compatible(Device.parse("ps:3"))
    with pytest.raises(InvalidArgumentError, match="a valid one is"):
        Device.parse("/job:ps/tsk:0")
