"""Variables, optimisers and checkpoints on a cluster."""

import numpy as np
import pytest

import simcluster
from simcluster import graph as sg

ISOLATED = {"isolate_session_state": True}


@pytest.fixture(scope="module")
def running():
    with simcluster.Cluster("2w2ps") as cluster:
        yield cluster


@pytest.fixture
def session(running):
    with sg.Graph() as graph, simcluster.Session(running.target, graph, ISOLATED) as session:
        yield session


def test_assignments(session):
    with sg.device("ps:0"):
        w = sg.variable(np.ones((3, 2), "int64"), name="counts")
        doubled = sg.variable(w.initial_value * 2)
    session.run(sg.initializer())
    for change in (
        w.assign(w + doubled),
        w.assign_add([[1, 2]] * 3),
        w.assign_sub(doubled),
        w.scatter_add([2, 2], [[10, 20], [100, 200]]),
    ):
        session.run(change)
    assert session.run("counts:0").tolist() == [[2, 3], [2, 3], [112, 223]]


def test_a_read_under_control_dependencies_sees_their_effect(session):
    with sg.device("ps:0"):
        counter = sg.variable(0)
    with sg.device("worker:1"), sg.control_dependencies([counter.assign_add(1)]):
        after = counter * 10
    session.run(sg.initializer())
    assert [session.run(after) for _ in range(3)] == [10, 20, 30]


def test_all_gradients_of_a_step_see_the_values_from_before_it(session):
    with sg.device("ps:0"):
        a = sg.variable(2.0)
    with sg.device("ps:1"):
        b, rate = sg.variable(3.0), sg.variable(0.5, "float64", trainable=False)
    with sg.device("worker:0"):
        loss = a * b
    train = sg.SGD(rate).minimize(loss)
    session.run(sg.initializer())
    assert session.run([loss, train])[0] == 6
    assert session.run([a, b]) == [0.5, 2]


def classifier(optimizer):
    """Two workers each take half of a batch. The label of a word is its number modulo 3."""
    with sg.device("ps:0"):
        table = sg.variable(sg.random_normal((12, 8), seed=1), name="table")
    with sg.device("ps:1"):
        w = sg.variable(sg.zeros((8, 3)), name="w")
    words = sg.placeholder("int64", (None,), name="words")
    losses = []
    for task in range(2):
        with sg.device(f"worker:{task}"):
            half = words[task::2]
            losses.append(sg.softmax_cross_entropy(sg.tanh(table[half]) @ w, half % 3).mean())
    loss = sg.mean(losses)
    return loss, optimizer.minimize(loss), {words: np.arange(12)}


@pytest.mark.parametrize("optimizer", [sg.SGD(2.0), sg.SGD(0.3, momentum=0.9), sg.Adam(0.1)])
def test_training_across_workers_converges(session, optimizer):
    loss, train, feeds = classifier(optimizer)
    session.run(sg.initializer())
    losses = [session.run([loss, train], feeds)[0] for _ in range(60)]
    assert losses[0] == pytest.approx(np.log(3))
    assert losses[-1] < 0.05


def test_training_goes_on_from_a_checkpoint_as_if_never_stopped(session, tmp_path):
    loss, train, feeds = classifier(sg.Adam(0.1))
    init, saver = sg.initializer(), sg.Saver()

    def steps():
        return [session.run([loss, train], feeds)[0] for _ in range(3)]

    session.run(init)
    steps()
    prefix = saver.save(session, tmp_path / "model")
    expected = steps()
    session.run(init)
    saver.restore(session, prefix)
    assert steps() == expected
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "model.data-00000-of-00002",
        "model.data-00001-of-00002",
        "model.index",
    ]
