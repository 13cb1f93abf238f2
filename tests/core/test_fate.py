"""Overlapping faults, without processes."""

import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from simcluster.faults.board import Board, Notice
from simcluster.faults.corruption import Corruption
from simcluster.faults.fate import decide
from simcluster.faults.model import Fault
from simcluster.faults.referee import Referee
from simcluster.faults.triggers import Moment

NAMES = ["client", "chief:0", "worker:0", "ps:0"]
SETTINGS = [
    ("partition", {}),
    ("partition", {"refuse": True}),
    ("drop", {}),
    ("hold", {}),
    ("duplicate", {}),
    ("corrupt", {}),
    ("delay", {"seconds": 1, "jitter": 2}),
    ("throttle", {"bytes_per_second": 10}),
]


@st.composite
def link_faults(draw):
    names, cut = draw(st.permutations(NAMES)), draw(st.integers(1, 2))
    kind, settings = draw(st.sampled_from(SETTINGS))
    ends = tuple(names[:cut]), tuple(names[cut : cut + draw(st.integers(1, 2))])
    return Fault(kind, *ends, one_way=draw(st.booleans()), **settings)


@st.composite
def moments(draw):
    caller, task = draw(st.sampled_from(NAMES)), draw(st.sampled_from(NAMES[1:]))
    return Moment("rpc", task, "RunGraph", (), caller, draw(st.sampled_from(["before", "after"])))


def fate_of(moment, faults):
    return decide(moment, dict(enumerate(faults)), {}, lambda fault: random.Random(str(fault)))


def outcome(fate):
    if fate.error or fate.lost:
        return "error" if fate.error else "lost"
    waits = bool(fate.holds), sorted(fate.delays.values()), sorted(fate.throttles.values())
    return *waits, fate.duplicate, fate.corruption is not None


@given(moments(), st.lists(link_faults(), max_size=8))
def test_exactly_the_faults_of_its_direction_touch_a_message(moment, faults):
    ends = [moment.caller, moment.task]
    sent = tuple(ends if moment.when == "before" else reversed(ends))
    expected = []
    for number, fault in enumerate(faults):
        pairs = {(a, b) for a in fault.tasks for b in fault.peers}
        if sent in pairs or (not fault.one_way and sent[::-1] in pairs):
            expected.append(number)
    assert list(fate_of(moment, faults).causes) == expected


@given(moments(), st.lists(link_faults(), max_size=8), st.randoms())
def test_the_order_of_arming_does_not_matter(moment, faults, source):
    shuffled = source.sample(faults, len(faults))
    assert outcome(fate_of(moment, faults)) == outcome(fate_of(moment, shuffled))


@given(moments(), st.lists(link_faults(), min_size=2, max_size=8))
def test_an_error_beats_a_loss_and_the_rest_add_up(moment, faults):
    alone = [fate_of(moment, [fault]) for fault in faults]
    together = fate_of(moment, faults)
    for worst in ("error", "lost"):
        if worst in map(outcome, alone):
            assert outcome(together) == worst
            return
    assert list(together.delays.values()) == [s for fate in alone for s in fate.delays.values()]
    assert all(0 <= seconds <= 3 for seconds in together.delays.values())
    assert len(together.holds) == sum(len(fate.holds) for fate in alone)
    assert together.duplicate == any(fate.duplicate for fate in alone)


def test_of_two_errors_the_earlier_fault_gives_its_own():
    call = Moment("rpc", "ps:0", "RunGraph", (), "chief:0")
    faults = [Fault("fail", ("ps:0",), code=code) for code in ("INTERNAL", "ABORTED")]
    assert fate_of(call, faults).error.code.name == "INTERNAL"


def losses(directory, seed, *, number=0, with_other_traffic=False):
    directory.mkdir()
    board = Board(directory)
    drop = Fault("drop", ("chief:0",), ("ps:0", "worker:0"), probability=0.25)
    board.post(Notice(active={number: drop}))
    lost = []
    for _ in range(400):
        # A task that has been restarted has a new referee.
        referee = Referee(board, seed, print)
        if with_other_traffic:
            referee.fate_of(Moment("rpc", "worker:0", "RunGraph", (), "chief:0"))
        lost.append(referee.fate_of(Moment("rpc", "ps:0", "RunGraph", (), "chief:0")).lost)
    return lost


def test_each_link_draws_from_its_own_seeded_stream(tmp_path):
    first = losses(tmp_path / "first", 1)
    assert 70 < sum(first) < 130
    assert first == losses(tmp_path / "busier", 1, number=5, with_other_traffic=True)
    assert first != losses(tmp_path / "other seed", 2)


@given(
    st.sampled_from(["bool", "int8", "int64", "float16", "float64", "complex64", "object"]),
    st.randoms(),
)
def test_corruption_changes_one_element_of_a_copy(dtype, source):
    original = np.full((2, 3), b"" if dtype == "object" else 0, dtype).T
    original.flags.writeable = False
    empty, damaged = Corruption(source).apply([np.zeros(0), original], ())
    assert (empty.size, damaged.dtype, (damaged != original).sum()) == (0, original.dtype, 1)
