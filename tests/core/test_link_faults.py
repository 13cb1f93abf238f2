"""Faults on a link, between tasks and to the client. A stock client runs these tests too."""

import time

import numpy as np
import pytest

from simcluster import errors
from simcluster import graph as sg
from simcluster.faults import rpc, step, tensor
from tests.fault_rig import DEADLINE, ONES, PATHS, START, failure_of, running_rig

LINKS = [("client", "chief:0"), ("chief:0", "ps:0"), ("ps:0", "worker:0")]
every_link = pytest.mark.parametrize("link", LINKS, ids="-".join)


@pytest.fixture(params=PATHS)
def rig(request):
    with running_rig(PATHS[request.param]) as rig:
        yield rig


def test_a_refusing_partition_cuts_each_link_in_each_direction(rig):
    rig.run()
    for a, b in LINKS:
        for sender, receiver in [(a, b), (b, a)]:
            cut = rig.faults.partition(sender, receiver, one_way=True, refuse=True)
            with (
                cut,
                pytest.raises(errors.UnavailableError, match=f"{sender}.* reach .*{receiver}"),
            ):
                rig.run()
            np.testing.assert_array_equal(rig.run(), START)


def test_a_one_way_partition_lets_a_call_act_and_loses_its_reply(rig):
    rig.run("bump")
    with rig.faults.partition("ps:0", "chief:0", one_way=True, refuse=True):
        assert failure_of(rig.run, "bump") == "UNAVAILABLE"
    assert rig.read("count") == 2
    with rig.faults.partition("chief:0", "ps:0", one_way=True, refuse=True):
        assert failure_of(rig.run, "bump") == "UNAVAILABLE"
    assert rig.read("count") == 2


@every_link
def test_a_silent_partition_loses_messages_for_good(rig, link):
    rig.run()
    with rig.faults.partition(*link):
        stuck = rig.start()
        rig.await_diagnosis("was lost by partition(")
    np.testing.assert_array_equal(rig.run(), START)
    assert not stuck.done()


def test_a_partition_leaves_other_links_alone(rig):
    rig.faults.partition("ps:0", "worker:0")
    rig.run("bump")
    assert rig.run("count:0") == 1


def test_an_error_does_not_cross_a_link_that_was_cut_during_its_call(rig):
    with sg.Graph() as graph, sg.device("worker:0"):
        sg.op("CollectiveReduceV2", 1.0, 2, 1, 1, [], merge_op="Add", final_op="Id", name="half")
    session = rig.connect(graph)
    waiting = rig.in_background(session.run, "half:0")
    rig.history.wait_for(rpc("Collective"))
    rig.faults.partition("chief:0", "client", one_way=True)
    rig.faults.kill("worker:0")
    rig.await_diagnosis("the RunStep reply from chief:0 to client was lost")
    assert not waiting.done()


@pytest.mark.parametrize(("when", "count"), [("before", 2), ("after", 3)])
@pytest.mark.parametrize(
    ("link", "method"), [(LINKS[0], "RunStep"), (LINKS[1], "RunGraph")], ids=["client", "task"]
)
def test_drop_loses_one_call_or_its_reply(rig, link, method, when, count):
    drop = rig.faults.drop(*link, at=rpc(method, nth=2, when=when))
    rig.run("bump")
    assert not drop.fired
    stuck = rig.start("bump")
    rig.await_diagnosis(f"the {method} {'call' if when == 'before' else 'reply'} from")
    rig.run("bump")
    assert rig.run("count:0") == count
    assert drop.fired
    assert not stuck.done()


def test_a_one_way_drop_can_name_the_direction_of_the_reply(rig):
    rig.faults.drop("ps:0", "chief:0", one_way=True, at=rpc("RunGraph", when="after"))
    rig.start("bump")
    rig.await_diagnosis("the RunGraph reply from ps:0 to chief:0 was lost")


def test_drop_loses_one_tensor(rig):
    rig.faults.drop("ps:0", "worker:0", at=tensor("w", nth=2))
    rig.run()
    rig.start()
    rig.await_diagnosis("tensor 'w:0' from ps:0 to worker:0 was lost by drop(")
    np.testing.assert_array_equal(rig.run(), START)


@every_link
def test_hold_delivers_when_healed(rig, link):
    rig.run("train")
    with rig.faults.hold(*link):
        held = rig.start("train")
        rig.await_diagnosis("is held by hold(")
        assert not held.done()
    held.result(DEADLINE)
    np.testing.assert_array_equal(rig.run(), START + 2)


def test_a_held_tensor_keeps_the_value_that_was_read(rig):
    with rig.faults.hold("ps:0", "worker:0", at=tensor("w")) as hold:
        held = rig.start()
        hold.wait()
        rig.run("grow")
        np.testing.assert_array_equal(rig.run("w:0"), START + 1)
    np.testing.assert_array_equal(held.result(DEADLINE), START)


@every_link
def test_healing_ends_delays_and_throttles_at_once_and_loses_nothing(rig, link):
    rig.run()
    for arm in (
        lambda: rig.faults.delay(*link, seconds=3600, jitter=10),
        lambda: rig.faults.throttle(*link, bytes_per_second=1e-3),
    ):
        with arm():
            late = rig.start()
            rig.await_diagnosis("is delayed by")
        np.testing.assert_array_equal(late.result(DEADLINE), START)


def test_delays_add_up_over_legs_and_faults(rig):
    rig.run()
    for link in LINKS:
        rig.faults.delay(*link, seconds=0.03)
        rig.faults.delay(*link, seconds=0.03, jitter=0.01, one_way=True)
        began = time.monotonic()
        rig.run()
        assert time.monotonic() - began >= 0.03 + 0.03 + 0.02
        rig.faults.heal()


def test_throttle_takes_as_long_as_the_bytes_need(rig):
    data = np.zeros(25_000, "float32")
    for link in [("client", "chief:0"), ("chief:0", "worker:0")]:
        with rig.faults.throttle(*link, bytes_per_second=2e6):
            began = time.monotonic()
            rig.session.run("echo:0", {"other:0": data})
            assert time.monotonic() - began >= 2 * data.nbytes / 2e6


def test_a_duplicated_step(rig):
    rig.faults.duplicate("client", "chief:0", at=rpc("RunStep", nth=2))
    for _ in range(3):
        rig.run("bump")
    assert rig.run("count:0") == 4


def test_tasks_refuse_a_duplicate_from_another_task(rig):
    rig.run("train")
    with rig.faults.duplicate("*", "*"):
        rig.run("train")
    np.testing.assert_array_equal(rig.run(), START + 2)
    assert len(rig.history.events("reply", "ps:0", method="RunGraph", status="ABORTED")) == 1


@pytest.mark.parametrize(
    ("link", "at"),
    [
        (LINKS[2], tensor("w", nth=2)),
        (LINKS[2], rpc("RecvTensor", nth=2)),
        (LINKS[0], tensor("x", nth=2)),
        (LINKS[0], tensor("y:0", nth=2)),
        (("chief:0", "worker:0"), tensor("x", nth=2)),
        (("chief:0", "worker:0"), rpc("RunGraph", nth=2, when="after")),
    ],
    ids=["variable", "its request", "feed", "fetch", "relayed feed", "reply"],
)
def test_corrupt_damages_one_element_of_one_message(rig, link, at):
    rig.faults.corrupt(*link, at=at)
    assert [int((rig.run() != START).sum()) for _ in range(3)] == [0, 1, 0]


def test_corrupt_damages_the_tensor_that_was_named(rig):
    for _ in range(8):
        rig.faults.corrupt("client", "chief:0", at=tensor("other"))
        y, echo = rig.session.run(["y:0", "echo:0"], {"x:0": ONES, "other:0": ONES})
        assert ((y != START).sum(), (echo != ONES).sum()) == (0, 1)


def test_one_way_corruption_spares_the_other_way(rig):
    with rig.faults.corrupt("worker:0", "ps:0", one_way=True):
        np.testing.assert_array_equal(rig.run(), START)
    with rig.faults.corrupt("ps:0", "worker:0", one_way=True):
        assert (rig.run() != START).sum() == 1
    np.testing.assert_array_equal(rig.run("w:0"), START)


def test_a_corrupted_call_without_tensors_is_data_loss(rig):
    rig.faults.corrupt("chief:0", "ps:0", at=rpc("RunGraph"))
    assert failure_of(rig.run, "bump") == "DATA_LOSS"


def test_a_link_fault_at_a_step_lasts_from_that_step_on(rig):
    rig.faults.partition("ps:0", "worker:0", refuse=True, at=step(3))
    assert [failure_of(rig.run) for _ in range(4)] == ["OK", "OK", "UNAVAILABLE", "UNAVAILABLE"]


def test_a_held_message_meets_the_faults_that_came_while_it_waited(rig):
    rig.run()
    first = rig.faults.hold("ps:0", "worker:0")
    held = rig.start()
    rig.await_diagnosis("is held by hold('ps:0', 'worker:0')")
    second = rig.faults.hold("worker:0", "ps:0")
    first.heal()
    rig.await_diagnosis("is held by hold('worker:0', 'ps:0')")
    rig.faults.partition("ps:0", "worker:0", refuse=True)
    second.heal()
    assert failure_of(held.result, DEADLINE) == "UNAVAILABLE"


def test_healing_everything_is_one_act(rig):
    rig.run()
    rig.faults.hold("ps:0", "worker:0")
    held = rig.start()
    rig.await_diagnosis("is held by")
    rig.faults.pause("chief:0")
    rig.faults.partition("ps:0", "worker:0", refuse=True)
    rig.faults.heal()
    np.testing.assert_array_equal(held.result(DEADLINE), START)
