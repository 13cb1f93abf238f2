import pickle

import numpy as np
import pytest

from simcluster import Synthetic
from simcluster.errors import UsageError

TABLES = {
    "records": lambda data: [data.records(11)],
    "fields": lambda data: [data.records(11, "city", age=lambda faker: faker.random_int())],
    "normal": lambda data: [data.normal((11, 3))],
    "classification": lambda data: data.classification(11, 5, 3),
    "regression": lambda data: data.regression(11, 33),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_rows_depend_on_the_seed_and_not_on_the_sharding(table):
    whole = table(Synthetic(7))
    assert not np.array_equal(whole[0], table(Synthetic(-7))[0])
    for shards in (1, 2, 3, 12):
        for index in range(shards):
            for column, part in zip(whole, table(Synthetic(7).shard(index, shards)), strict=True):
                np.testing.assert_array_equal(part, column[index::shards])


def test_a_shard_can_be_sharded():
    assert [row["id"] for row in Synthetic(0).shard(1, 2).shard(2, 3).records(12)] == [5, 11]


def test_each_shard_has_streams_of_its_own():
    def draw(data):
        return data.rng.random(), data.faker.uuid4()

    first, second = Synthetic(1).shard(0, 2), Synthetic(1).shard(1, 2)
    drawn = draw(first)
    assert set(drawn).isdisjoint(draw(second))
    assert set(drawn).isdisjoint(draw(first))
    assert draw(pickle.loads(pickle.dumps(first))) == drawn


def test_the_data_can_be_learnt():
    points, targets = Synthetic(1).regression(200, 4, noise=0)
    assert (points.dtype, targets.dtype) == (np.float32, np.float32)
    np.testing.assert_allclose(points @ np.linalg.lstsq(points, targets)[0], targets, atol=1e-4)
    points, labels = Synthetic(1).classification(300, 16, 3)
    centres = np.stack([points[labels == label].mean(axis=0) for label in range(3)])
    assert (np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1) == labels).mean() > 0.9


@pytest.mark.cluster({"worker": [3, 37], "ps": 1})
def test_tasks_take_their_shards(cluster, synthetic):
    whole = synthetic.records(5)
    assert cluster.run(lambda task: synthetic.shard(task).records(5)) == [whole[0::2], whole[1::2]]
    assert synthetic.shard(cluster["worker:37"]) == synthetic.shard(1, 2)
    assert synthetic.seed == cluster.seed


def test_mistakes_are_explained():
    with pytest.raises(UsageError, match="no shard 2 of 2"):
        Synthetic(0).shard(2, 2)
    with pytest.raises(UsageError, match="takes a task, or an index and a number"):
        Synthetic(0).shard(1)
    with pytest.raises(UsageError, match="no provider 'nmae'"):
        Synthetic(0).records(1, "nmae")
