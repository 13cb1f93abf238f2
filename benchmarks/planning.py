"""The first step of large graphs, which is mostly the master's planning."""

import contextlib
import time
from collections.abc import Iterator

import numpy as np

import simcluster
from benchmarks.cases import TOPOLOGY, WORKERS, Options
from benchmarks.report import Table, progress, ratio
from benchmarks.stock import StockCluster
from simcluster import graph as sg
from simcluster.errors import Code, StatusError
from simcluster.graph.graphdef import export_graph

_PATIENCE_SECONDS = 180
_GRAPHS = {
    "a chain 10,000 deep": (1, 10_000),
    "250 chains 100 deep": (250, 100),
    "1000 chains 100 deep": (1000, 100),
}
_FACTOR, _OFFSET, _FEED = 1.0001, 0.01, 0.5


def measure(options: Options) -> Iterator[Table]:
    table = Table(
        "Planning",
        "From sending the graph to the first result, with our client on both, so that only the "
        f"servers differ. A server gets {_PATIENCE_SECONDS} s.",
    )
    for label, (chains, depth) in list(_GRAPHS.items())[: 2 if options.quick else None]:
        progress(f"planning {label}")
        graph_def, nodes = _graph(chains, depth)
        expected = _expected(chains, depth)
        times: dict[str, float | None] = {}
        for kind in ("ours",) if options.ours_only else ("ours", "stock"):
            try:
                with _servers(kind) as target:
                    result, times[kind] = _first_step(target, graph_def)
            except StatusError as error:
                if kind == "ours" or error.code != Code.DEADLINE_EXCEEDED:
                    table.failures.append(f"{label}: {kind}: {error}")
                continue
            if not np.allclose(result, expected, rtol=1e-6, atol=0):
                table.failures.append(f"{label}: {kind}: the result is {result}, not {expected}")
        table.rows.append(
            {
                "graph": label,
                "nodes": nodes,
                "stock, s": times.get("stock"),
                "ours, s": times.get("ours"),
                "ratio": ratio(times.get("stock"), times.get("ours")),
            }
        )
    yield table


@contextlib.contextmanager
def _servers(kind: str) -> Iterator[str]:
    """New ones for each graph, since a server that ran out of time is still busy."""
    if kind == "ours":
        with simcluster.Cluster(TOPOLOGY) as cluster:
            yield cluster.target
    else:
        with contextlib.closing(StockCluster()) as stock:
            stock.wait_until_listening()
            yield stock.target


def _first_step(target: str, graph_def: bytes) -> tuple[float, float]:
    with simcluster.Session(target, graph_def) as session:
        start = time.perf_counter()
        result = session.run("total:0", {"x:0": _FEED}, timeout=_PATIENCE_SECONDS)
        return result, time.perf_counter() - start


def _graph(chains: int, depth: int) -> tuple[bytes, int]:
    """The workers share the chains. Each chain has its own start, so none can stand for another."""
    with sg.Graph() as graph, sg.device(WORKERS[0]):
        x = sg.placeholder("float64", (), name="x")
        factor, offset = sg.constant(np.float64(_FACTOR)), sg.constant(np.float64(_OFFSET))
        ends = []
        for index in range(chains):
            with sg.device(WORKERS[index % len(WORKERS)]):
                value = x + float(index)
                for _ in range(depth // 2):
                    value = value * factor + offset
                ends.append(value)
        sg.sum(sg.stack(ends), name="total")
    return export_graph(graph.nodes).SerializeToString(), len(graph.nodes)


def _expected(chains: int, depth: int) -> float:
    values = _FEED + np.arange(chains)
    for _ in range(depth // 2):
        values = values * _FACTOR + _OFFSET
    return values.sum()
