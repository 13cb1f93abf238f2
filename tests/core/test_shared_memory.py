"""Tensors that are lent through shared memory never change, and their memory is reused."""

import socket

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simcluster import graph as sg
from simcluster.runtime.transport import frames
from simcluster.runtime.transport.arena import Arena
from tests.kernel_cases.table import COMPLEX, FLOATS, SIGNED, UNSIGNED, arrays, shapes

LARGE = frames.SHARED_FROM_BYTES // 4


class Link:
    def __init__(self, arena):
        near, far = socket.socketpair()
        near.setblocking(False)
        self.sender = frames.FrameSocket(near, arena)
        self.receiver = frames.FrameSocket(far, Arena(tensors_are_immutable=True))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.sender.close()
        self.receiver.close()

    def carry(self, *tensors):
        self.sender.queue(frames.TENSOR, 0, tensors=tensors)
        while True:
            try:
                self.sender.flush()
            except BlockingIOError:
                assert self.sender.unsent
            if received := self.receiver.receive():
                return received[0][-1]


def address(array):
    return array.__array_interface__["data"][0]


@given(st.data())
def test_any_tensor_arrives_as_it_was_sent(data):
    dtype = data.draw(st.sampled_from([*FLOATS, *SIGNED, *UNSIGNED, *COMPLEX, "bool", "O"]))
    shape = data.draw(shapes() | st.just((300, 200)))
    sent = data.draw(arrays(dtype, shape)).T
    with Link(Arena(tensors_are_immutable=True)) as link:
        (received,) = link.carry(sent)
        assert (received.dtype, received.shape) == (sent.dtype, sent.shape)
        assert received.tolist() == sent.tolist()


@pytest.mark.parametrize("immutable", [True, False])
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(1, 3), st.integers(0, 4)), max_size=60))
def test_a_held_tensor_or_view_survives_all_later_traffic(immutable, moves):
    arena = Arena(tensors_are_immutable=immutable)
    held = {}
    with Link(arena) as first, Link(arena) as second:
        for value, (link, size, place) in enumerate(moves):
            (received,) = (first, second)[link].carry(np.full(size * LARGE, value, "float32"))
            held[place] = value, received[1:].reshape(1, -1)
            for expected, view in held.values():
                assert (view == expected).all()


def test_a_received_tensor_is_read_only():
    with Link(Arena(tensors_are_immutable=True)) as link:
        for tensor in link.carry(np.zeros(3), np.zeros(LARGE)):
            assert not tensor.flags.writeable


def test_steady_traffic_reuses_its_memory():
    with Link(Arena(tensors_are_immutable=True)) as link:
        places = {address(link.carry(np.full(LARGE, step))[0]) for step in range(50)}
    assert len(places) == 1


def test_only_an_immutable_tensor_is_copied_once():
    tensor = np.zeros(LARGE)
    with Link(Arena(tensors_are_immutable=True)) as link:
        first, second = link.carry(tensor, tensor)
        assert address(first) == address(second)
    with Link(Arena(tensors_are_immutable=False)) as link:
        (first,) = link.carry(tensor)
        tensor += 1
        assert (first[0], link.carry(tensor)[0][0]) == (0, 1)


def test_the_loans_of_a_dead_borrower_end():
    arena = Arena(tensors_are_immutable=True)
    with Link(arena) as dead:
        block, _ = arena.lend(np.zeros(LARGE), dead.sender.borrower)
        assert not block.is_idle()
    assert block.is_idle()


def test_a_value_outlives_the_task_that_sent_it(cluster, faults, cluster_session):
    with sg.device("ps:0"):
        original = sg.variable(np.arange(4 * LARGE, dtype="float32"))
    with sg.device("worker:0"):
        copy = sg.variable(np.zeros(4 * LARGE, "float32"))
    cluster_session.run(sg.initializer())
    cluster_session.run(copy.assign(original))
    grow = original.assign_add(sg.ones((4 * LARGE,)))
    with sg.device("worker:1"):
        total = original.sum()
    for _ in range(5):
        cluster_session.run([grow, total])
    faults.kill("ps:0")
    np.testing.assert_array_equal(cluster_session.run(copy), np.arange(4 * LARGE))


def test_every_update_of_a_variable_reaches_its_readers(cluster_session):
    with sg.device("ps:0"):
        table = sg.variable(np.zeros((LARGE, 2), "float32"))
    with sg.device("worker:0"):
        total = table.sum()
    bump = table.scatter_add([5], np.ones((1, 2), "float32"))
    cluster_session.run(sg.initializer())
    for step in range(6):
        assert cluster_session.run(total) == cluster_session.run(total) == 2 * step
        cluster_session.run(bump)
