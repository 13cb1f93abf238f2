"""The same small job on each kind of cluster. Each kind imports only what its users would."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence

from benchmarks.cases import CHIEF, PS, TOPOLOGY, WORKERS

_WEIGHT, _FEED = 3.0, 7.0


def _require_products(result: float, count: int) -> None:
    if result != count * _WEIGHT * _FEED:
        raise RuntimeError(f"the first step gave {result}, not {count * _WEIGHT * _FEED}")


class Ours:
    def __init__(self) -> None:
        import simcluster

        self._cluster = simcluster.Cluster(TOPOLOGY)
        self._step(self._cluster.target, WORKERS, CHIEF)

    def restart_ps(self) -> None:
        self._cluster.faults.restart("ps:0")
        self._step(f"grpc://{self._cluster['ps:0'].address}", [PS], PS)

    def close(self) -> None:
        self._cluster.close()

    def _step(self, target: str, multipliers: Sequence[str], adder: str) -> None:
        import simcluster
        from simcluster import graph as sg

        with sg.Graph() as graph, sg.device(adder):
            with sg.device(PS):
                weight = sg.variable(_WEIGHT)
            x, total = sg.placeholder("float32", ()), 0.0
            for device in multipliers:
                with sg.device(device):
                    product = weight * x
                total += product
            initializer = sg.initializer()
        with simcluster.Session(target, graph) as session:
            session.run(initializer)
            _require_products(session.run(total, {x: _FEED}), len(multipliers))


class Stock:
    def __init__(self, launcher: object = None) -> None:
        from benchmarks.stock import StockCluster

        self._cluster = StockCluster(launcher)
        self._step(self._cluster.target, WORKERS, CHIEF)

    def restart_ps(self) -> None:
        self._cluster.restart("ps", 0)
        self._step(f"grpc://{self._cluster.spec['ps'][0]}", [PS], PS)

    def close(self) -> None:
        self._cluster.close()

    def _step(self, target: str, multipliers: Sequence[str], adder: str) -> None:
        import tensorflow.compat.v1 as tf

        with tf.Graph().as_default() as graph, tf.device(adder):
            with tf.device(PS):
                weight = tf.Variable(_WEIGHT)
            x, total = tf.placeholder(tf.float32, ()), 0.0
            for device in multipliers:
                with tf.device(device):
                    product = weight * x
                total += product
        self._cluster.wait_until_listening()
        with tf.Session(target, graph) as session:
            session.run(weight.initializer)
            _require_products(session.run(total, {x: _FEED}), len(multipliers))


class Dask:
    """It has no ps to restart."""

    def __init__(self) -> None:
        import operator

        from distributed import Client, LocalCluster

        self._cluster = LocalCluster(
            n_workers=4, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        self._client = Client(self._cluster)
        _require_products(self._client.submit(operator.mul, _WEIGHT, _FEED).result(), 1)

    def close(self) -> None:
        self._client.close()
        self._cluster.close()


@contextlib.contextmanager
def starter(kind: str) -> Iterator[Callable[[], Ours | Stock | Dask]]:
    """What starts a cluster of that kind, and returns once it has given its first result."""
    if kind == "stock forked":
        from benchmarks.stock import Forks

        with contextlib.closing(Forks()) as forks:
            yield functools.partial(Stock, forks)
    else:
        yield {"ours": Ours, "stock": Stock, "Dask": Dask}[kind]
