"""What recording the history adds to a step."""

import functools
from collections.abc import Iterator

import simcluster
from benchmarks.cases import CASES, TOPOLOGY, Options
from benchmarks.program import Program
from benchmarks.recording import set_recording
from benchmarks.report import Table, milliseconds, progress
from benchmarks.timing import medians_in_turns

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
    graph_def = program.graph.as_graph_def().SerializeToString()
    with simcluster.Cluster(TOPOLOGY) as cluster, cluster.session(graph=graph_def) as session:
        session.run(program.initializer, program.initial_values)
        step = functools.partial(session.run, program.fetches, program.feeds)

        def switch(state: str) -> None:
            enabled = state == "on"
            cluster.run(functools.partial(set_recording, enabled), [task.name for task in cluster])
            before = cluster.history.size()
            step()
            if (cluster.history.size() > before) != enabled:
                raise RuntimeError(f"the tasks' history did not turn {state}")

        # A difference of a few percent takes many rounds to show.
        return medians_in_turns({"on": step, "off": step}, 5 if quick else 21, switch)
