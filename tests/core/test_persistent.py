"""The sequence behind tensor lists behaves as a dict would, and copies little."""

import operator
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simcluster.kernels.persistent import Slots

LENGTH = 1100
indices = st.sampled_from([0, 1, 31, 32, 1023, 1024]) | st.integers(0, LENGTH - 1)
writes = st.lists(st.tuples(indices, st.integers(0, 9)), max_size=8)


def versions(changes):
    history = [(Slots(), {})]
    for index, item in changes:
        slots, model = history[-1]
        history.append((slots.put(index, item), model | {index: item}))
    return history


@given(writes, indices)
def test_every_version_keeps_its_items(changes, count):
    for slots, model in versions(changes):
        assert slots.first(count) == [model.get(index) for index in range(count)]
        assert all(slots.get(index) == model.get(index) for index in [count, *dict(changes)])


@given(writes, writes)
def test_merge_combines_only_what_both_have(first, second):
    (left, a), (right, b) = versions(first)[-1], versions(second)[-1]
    expected = a | b | {index: a[index] - b[index] for index in a.keys() & b.keys()}
    assert left.merge(right, operator.sub).first(LENGTH) == [*map(expected.get, range(LENGTH))]


@pytest.mark.parametrize("count", [0, 1, 2, 32, 33, 1024, 1025])
def test_building_from_items(count):
    assert Slots.of(range(count)).first(count + 1) == [*range(count), None]


def test_a_change_does_not_copy_the_sequence():
    slots = Slots.of(range(100_000))
    tracemalloc.start()
    try:
        changed = slots.put(70_000, -1).merge(Slots().put(5, 1), operator.add)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (changed.get(70_000), changed.get(5)) == (-1, 6)
    assert peak < 100_000
