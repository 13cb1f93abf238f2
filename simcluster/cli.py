"""The `simcluster` command."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from simcluster.errors import ClusterError, StatusError, UsageError


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return int(options.command(options) or 0)
    except BrokenPipeError:
        # The reader has seen enough, as in `simcluster ops | head`. Exiting flushes once more.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (UsageError, ClusterError, StatusError, OSError) as error:
        print(f"simcluster: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        # It is how a server is stopped.
        return 0 if options.command in (_up, _serve) else 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("simcluster", description="Local clusters for training code.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    up = commands.add_parser("up", help="run a cluster until interrupted")
    up.add_argument("topology", nargs="?", default="2w1ps")
    up.add_argument("--json", action="store_true", help="print one line of JSON when it is ready")
    up.add_argument("--seed", type=int)
    up.set_defaults(command=_up)
    serve = commands.add_parser("serve", help="run the one task that TF_CONFIG describes")
    serve.set_defaults(command=_serve)
    for command in (up, serve):
        command.add_argument(
            "--file-root",
            action="append",
            default=[],
            metavar="DIR",
            help="let graphs use files here",
        )
    demo = commands.add_parser("demo", help="train, lose a ps, recover, and write the report")
    demo.add_argument("--report", type=Path, default=Path("simcluster-report"), metavar="DIR")
    demo.set_defaults(command=_demo)
    ops = commands.add_parser("ops", help="list the supported ops, or those that a graph lacks")
    ops.add_argument("graph", nargs="?", type=Path, help="a GraphDef, binary or in text format")
    ops.set_defaults(command=_ops)
    return parser


def _up(options: argparse.Namespace) -> None:
    from simcluster.testbed.cluster import Cluster

    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Cluster(
        options.topology, seed=options.seed, timeout=0, file_roots=options.file_root
    ) as cluster:
        if options.json:
            pids = {task.name: task.pid for task in cluster.tasks}
            targets = {"target": cluster.target, "data_target": cluster.data_target}
            print(json.dumps({"spec": cluster.spec, **targets, "pids": pids}), flush=True)
        else:
            for task in cluster.tasks:
                print(f"{task.name:16} {task.address:22} pid {task.pid}")
            print(f"Ready at {cluster.target}. Ctrl-C stops it.", flush=True)
        # People kill its tasks on purpose, so the others carry on.
        while any(task.alive for task in cluster.tasks):
            time.sleep(1)
            for problem in cluster.problems():
                print(problem, file=sys.stderr)
        raise ClusterError("every task has exited")


def _serve(options: argparse.Namespace) -> None:
    from simcluster.testbed.standalone import serve

    serve(os.environ.get("TF_CONFIG", ""), options.file_root)


def _demo(options: argparse.Namespace) -> None:
    from simcluster.demo import run_demo

    run_demo(options.report)


def _ops(options: argparse.Namespace) -> int:
    from simcluster.graph.support import read_graph_file, supported_ops, unsupported_ops

    if options.graph is None:
        print(*supported_ops(), sep="\n", flush=True)
        return 0
    missing = unsupported_ops(read_graph_file(options.graph))
    for op, node in missing.items():
        print(f"{op} is not supported (first used by node {node!r})")
    if not missing:
        print("Every op of the graph is supported.")
    return 1 if missing else 0
