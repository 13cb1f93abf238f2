"""What a cluster costs apart from its steps: starts, restarts, memory and idling."""

import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

import psutil

from benchmarks.cases import TOPOLOGY, Options
from benchmarks.report import Table, against_target, progress, ratio

_IMPORTS = {"ours": "simcluster", "stock": "tensorflow", "stock forked": "", "Dask": "distributed"}
_LABELS = {
    "fresh": "fresh interpreter to first step, s",
    "further": "each further cluster: start, first step and stop, s",
    "restart": "restart the ps until it has run a step, s",
    "memory": "memory (PSS) of tasks and helpers, MB",
    "idle": "idle, % of one core",
}
_TARGETS = {
    ("fresh", "stock"): 15,
    ("fresh", "Dask"): 2,
    ("further", "stock"): 120,
    ("restart", "stock"): 100,
    ("memory", "stock"): 8,
}
_SETTLE_SECONDS, _IDLE_SECONDS, _PROBE_SECONDS = 0.5, 2.0, 600

Figures = dict[str, float]


def measure(options: Options) -> Iterator[Table]:
    kinds = ["ours"] if options.ours_only else list(_IMPORTS)
    rounds = 1 if options.quick else 3
    # No one's first start should pay for a cold disk, or for compiling bytecode.
    modules = ", ".join(filter(None, (_IMPORTS[kind] for kind in kinds)))
    subprocess.run([sys.executable, "-c", f"import {modules}"], check=True)
    runs: dict[str, list[Figures]] = {kind: [] for kind in kinds}
    for _ in range(rounds):
        for kind in kinds:
            progress(f"lifecycle of {kind}")
            runs[kind].append(_probe(kind))
    medians = {
        (name, kind): statistics.median(run[name] for run in runs[kind])
        for kind in kinds
        for name in runs[kind][0]
    }
    yield Table(
        f"Lifecycle, {TOPOLOGY}",
        f'Medians over fresh interpreters ({rounds} each). "stock" starts each server in a new '
        'interpreter; "stock forked" forks them from one that has imported TensorFlow. Dask is a '
        "`LocalCluster` of four worker processes. Memory and idling leave out the client, which "
        "holds Dask's scheduler.",
        [
            {"measure": label} | {kind: medians.get((name, kind)) for kind in kinds}
            for name, label in _LABELS.items()
        ],
    )
    if not options.ours_only:
        table = Table("Lifecycle against the targets", "Their figure divided by ours.")
        for (name, rival), target in _TARGETS.items():
            for kind in (rival, "stock forked") if rival == "stock" else (rival,):
                value = ratio(medians[name, kind], medians[name, "ours"])
                row = {"measure": _LABELS[name].rpartition(",")[0], "against": kind, "ratio": value}
                table.rows.append(row | against_target(value, target if kind == rival else None))
        yield table


def _probe(kind: str) -> Figures:
    command = [sys.executable, "-m", "benchmarks.probe", str(os.getpid()), kind]
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:
        # The stock client has no deadline of its own.
        deadline = threading.Timer(_PROBE_SECONDS, probe.kill)
        deadline.start()
        try:
            if probe.stdout.readline() != b"first result\n":
                raise RuntimeError(f"the cluster of {kind} gave no first result")
            figures = {"fresh": time.perf_counter() - start} | _at_rest(psutil.Process(probe.pid))
            output, _ = probe.communicate(b"\n")
        finally:
            deadline.cancel()
            probe.kill()
    if probe.returncode:
        raise RuntimeError(f"the lifecycle of {kind} ended with status {probe.returncode}")
    return figures | json.loads(output)


def _at_rest(client: psutil.Process) -> Figures:
    """Of all that the client has started, fork servers included."""
    time.sleep(_SETTLE_SECONDS)
    processes = client.children(recursive=True)

    def processor_seconds() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before = processor_seconds()
    time.sleep(_IDLE_SECONDS)
    return {
        "idle": 100 * (processor_seconds() - before) / _IDLE_SECONDS,
        "memory": sum(process.memory_full_info().pss for process in processes) / 1e6,
    }
