"""Faults on the runtime's own writes."""

import itertools

import pytest

import simcluster
from simcluster import errors
from simcluster import graph as sg
from simcluster.faults import write


class Model:
    """A variable on each of two servers."""

    def __init__(self, cluster, prefix):
        self.cluster, self.prefix = cluster, prefix
        with sg.Graph() as self.graph:
            self.variables = []
            for index in range(2):
                with sg.device(f"ps:{index}"):
                    self.variables.append(sg.variable(0, name=f"v{index}"))
            self.value = sg.placeholder("int32", ())
            self.assign = [variable.assign(self.value) for variable in self.variables]
            self.saver = sg.Saver()

    def save(self, value):
        with self.cluster.session(graph=self.graph) as session:
            session.run(self.assign, {self.value: value})
            self.saver.save(session, self.prefix)

    def restore(self):
        with self.cluster.session(graph=self.graph) as session:
            self.saver.restore(session, self.prefix)
            return session.run(self.variables)


@pytest.fixture
def model(cluster, tmp_path):
    return Model(cluster, tmp_path / "model")


pytestmark = pytest.mark.cluster("2ps")


@pytest.mark.parametrize(
    ("fault", "error", "text"),
    [
        ("disk_full", errors.ResourceExhaustedError, "No space left"),
        ("disk_error", errors.UnknownError, "Input/output error"),
    ],
)
def test_a_failing_disk_fails_the_save_and_spares_the_old_one(model, faults, fault, error, text):
    model.save(1)
    for task, at in [("ps:1", None), ("ps:0", write("model.index"))]:
        with getattr(faults, fault)(task, at=at):
            with pytest.raises(error, match=f"{task} cannot .*model.*{text}.*{fault}"):
                model.save(2)
            assert model.restore() == [1, 1]
    model.save(3)
    assert model.restore() == [3, 3]


@pytest.mark.parametrize("fault", ["kill", "torn_write"])
def test_death_at_each_write_leaves_the_whole_old_or_the_whole_new(model, faults, fault):
    outcomes = []
    for nth in itertools.count(1):
        model.save(-nth)
        at = write("*", nth=nth, source="ps:0")
        with getattr(faults, fault)("ps:0", at=at, must_fire=False) as death:
            try:
                model.save(nth)
            except errors.UnavailableError:
                death.wait()
            else:
                break
        restored = model.restore()
        assert restored in ([nth, nth], [-nth, -nth])
        outcomes.append(restored[0] > 0)
    assert not death.fired
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {False, True}


def test_a_torn_write_leaves_half_a_file(model, faults, tmp_path):
    torn = faults.torn_write("ps:1", at=write("*.data-*"))
    with pytest.raises(errors.UnavailableError, match="ps:1"):
        model.save(1)
    torn.wait()
    assert not model.cluster["ps:1"].alive
    assert [path.stat().st_size for path in tmp_path.rglob("part-00001*")] == [2]


@pytest.mark.parametrize("private", [False, True])
def test_a_checkpoint_on_a_private_disk_is_not_found_by_another_task(tmp_path, private):
    with simcluster.Cluster("2ps", private_disks=private) as cluster:
        with sg.Graph() as graph:
            with sg.device("ps:0"):
                saved = sg.variable(5, name="v")
                saver = sg.Saver()
            with sg.device("ps:1"):
                (read,) = sg.op(
                    "RestoreV2", str(tmp_path / "model"), ["v"], [""], dtypes=[saved.type]
                )
        with cluster.session(graph=graph) as session:
            session.run(saved.initializer)
            saver.save(session, tmp_path / "model")
        cluster.faults.restart("ps:*")
        with cluster.session(graph=graph) as session:
            saver.restore(session, tmp_path / "model")
            assert session.run(saved) == 5
            if private:
                with pytest.raises(errors.NotFoundError, match=f"ps:1 .*{tmp_path}.*private disk"):
                    session.run(read)
            else:
                assert session.run(read) == 5
    assert any(tmp_path.iterdir()) != private
