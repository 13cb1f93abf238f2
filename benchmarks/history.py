"""What recording the history adds to a step."""

import functools
import statistics
import tempfile
import time
from collections.abc import Iterator

import simcluster
from benchmarks.cases import CASES, TOPOLOGY, Options
from benchmarks.program import Program
from benchmarks.recording import map_switch, obey_switch
from benchmarks.report import Table, milliseconds, progress

_ALLOWED_SHARE, _ALLOWED_SECONDS = 0.05, 50e-6


def measure(options: Options) -> Iterator[Table]:
    table = Table(
        "History overhead",
        "Our client on the same tasks, with no fault armed. The target is "
        f"{_ALLOWED_SHARE:.0%} or {_ALLOWED_SECONDS * 1e6:.0f} µs, whichever is larger.",
    )
    for case in CASES:
        if case.is_headline:
            progress(f"history of {case.name}")
            times = _step_times(case.build(), options.quick)
            added = times["on"] - times["off"]
            allowed = max(_ALLOWED_SHARE * times["off"], _ALLOWED_SECONDS)
            table.rows.append(
                {
                    "workload": case.name,
                    "off, ms": milliseconds(times["off"]),
                    "on, ms": milliseconds(times["on"]),
                    "added, µs": added * 1e6,
                    "target, µs": allowed * 1e6,
                    "met": added <= allowed,
                }
            )
    yield table


def _step_times(program: Program, quick: bool) -> dict[str, float]:
    """Steps with and without recording alternate, since the difference is below the noise."""
    graph_def = program.graph.as_graph_def().SerializeToString()
    with (
        simcluster.Cluster(TOPOLOGY) as cluster,
        cluster.session(graph=graph_def) as session,
        tempfile.NamedTemporaryFile() as file,
    ):
        file.truncate(1)
        switch = map_switch(file.name)
        cluster.run(functools.partial(obey_switch, file.name), "*")
        session.run(program.initializer, program.initial_values)

        def step(is_recorded: bool) -> float:
            switch[0] = is_recorded
            start = time.perf_counter()
            session.run(program.fetches, program.feeds)
            return time.perf_counter() - start

        for is_recorded in (True, False):
            before = cluster.history.size()
            step(is_recorded)
            if (cluster.history.size() > before) != is_recorded:
                raise RuntimeError("the tasks' history does not follow the switch")
        deadline = time.perf_counter() + (1 if quick else 4)
        pairs = []
        while time.perf_counter() < deadline:
            pairs.append((step(True), step(False)))
    on, off = map(statistics.median, zip(*pairs, strict=True))
    return {"on": on, "off": off}
