"""Step times of each program on stock servers and on ours."""

import contextlib
import functools
import statistics
from collections.abc import Iterator

import tensorflow.compat.v1 as tf

import simcluster
from benchmarks import agreement
from benchmarks.cases import CASES, TOPOLOGY, Case, Options
from benchmarks.program import Program
from benchmarks.report import Table, against_target, milliseconds, progress, ratio
from benchmarks.stock import StockCluster
from benchmarks.timing import medians_in_turns
from simcluster.errors import StatusError

STOCK, SAME_CLIENT, OUR_CLIENT = "stock on stock", "stock on ours", "ours on ours"
_MEAN_TARGETS = {SAME_CLIENT: 2.5, OUR_CLIENT: 4.0}
_LEAST_TARGETS = {
    "steps": {SAME_CLIENT: 1.3, OUR_CLIENT: 2.0},
    "models": {SAME_CLIENT: 1.0, OUR_CLIENT: 1.0},
}
_TITLES = {"steps": "Steps", "models": "Model steps"}
_NOTE = (
    'Median step. "stock on ours" is the stock client on our servers. Ratios are to "stock on '
    f'stock". Results and variables are first compared over {agreement.STEPS} steps.'
)

Times = dict[str, float]


def measure(options: Options) -> Iterator[Table]:
    with contextlib.ExitStack() as stack:
        stock_target = None
        if not options.ours_only:
            stock = stack.enter_context(contextlib.closing(StockCluster()))
            stock.wait_until_listening()
            stock_target = stock.target
        times: dict[str, Times] = {}
        for section, title in _TITLES.items():
            table = Table(title, _NOTE)
            for case in options.cases():
                if case.section == section:
                    progress(case.name)
                    times[case.name], problems = _run(case.build(), stock_target, options.quick)
                    table.rows.append(_row(case, times[case.name], agree=not problems))
                    table.failures += [f"{case.name}: {problem}" for problem in problems]
            if table.rows:
                yield table
        if (summary := _summary(times)).rows:
            yield summary


def _run(program: Program, stock_target: str | None, quick: bool) -> tuple[Times, list[str]]:
    """The times, or else what went wrong: a wrong answer has no time."""
    with contextlib.ExitStack() as stack:
        ours = stack.enter_context(simcluster.Cluster(TOPOLOGY))
        sessions = {}
        if stock_target:
            # Stock servers are too slow to start for each program, so they are emptied.
            stack.callback(tf.Session.reset, stock_target)
            sessions[STOCK] = tf.Session(stock_target, program.graph)
        sessions[SAME_CLIENT] = tf.Session(ours.target, program.graph)
        graph_def = program.graph.as_graph_def().SerializeToString()
        sessions[OUR_CLIENT] = simcluster.Session(ours.target, graph_def)
        for session in sessions.values():
            stack.callback(session.close)
        if stock_target:
            expected = agreement.outcome(program, sessions[STOCK])
        else:
            expected = agreement.outcome_without_servers(program)
        problems = []
        for column in (SAME_CLIENT, OUR_CLIENT):
            try:
                wrong = agreement.differences(
                    agreement.outcome(program, sessions[column]), expected
                )
            except (tf.errors.OpError, StatusError) as error:
                wrong = [f"{type(error).__name__}: {error.message}"]
            problems += [f"{column}: {problem}" for problem in wrong]
        if problems:
            return {}, problems
        steps = {
            column: functools.partial(session.run, program.fetches, program.feeds)
            for column, session in sessions.items()
        }
        return medians_in_turns(steps, rounds=3 if quick else 7), []


def _speedup(times: Times, column: str) -> float | None:
    return ratio(times.get(STOCK), times.get(column))


def _row(case: Case, times: Times, *, agree: bool) -> dict[str, object]:
    row: dict[str, object] = {"workload": case.name, "headline": "x" if case.is_headline else ""}
    if case.section == "models":
        del row["headline"]
    for column in (STOCK, SAME_CLIENT, OUR_CLIENT):
        row[f"{column}, ms"] = milliseconds(times.get(column))
    for column, target in _LEAST_TARGETS[case.section].items():
        row[f"{column}, ratio"] = speedup = _speedup(times, column)
        row[f"{column} reaches {target:g}"] = against_target(speedup, target)["met"]
    return row | {"results agree": agree}


def _summary(times: dict[str, Times]) -> Table:
    """Only of complete groups: the mean of a selection says nothing about the target."""
    table = Table("Steps against the targets", "Ratios to the stock client on stock servers.")
    steps = [case for case in CASES if case.section == "steps"]
    groups = {"headline": [case for case in steps if case.is_headline], "all": steps}
    for group, cases in groups.items():
        for column in (SAME_CLIENT, OUR_CLIENT):
            speedups = [_speedup(times.get(case.name, {}), column) for case in cases]
            if None in speedups:
                continue
            for statistic, value, target in (
                ("geometric mean", statistics.geometric_mean(speedups), _MEAN_TARGETS[column]),
                ("minimum", min(speedups), _LEAST_TARGETS["steps"][column]),
            ):
                label = {"workloads": f"{group} ({len(cases)})", "client and servers": column}
                figures = {"statistic": statistic, "ratio": value}
                table.rows.append(label | figures | against_target(value, target))
    return table
