"""Time simcluster beside stock TensorFlow servers, and check that their results agree."""

import argparse
import dataclasses
import importlib
import json
import sys
from pathlib import Path

from benchmarks import environment
from benchmarks.cases import CASES, Options
from benchmarks.stock import NOT_OFFLINE
from scripts.offline import is_offline

# Lifecycle is first: once this process has loaded TensorFlow, it shares the servers' memory.
SECTIONS = ["lifecycle", "steps", "history", "planning"]
DEFAULT_SECTIONS = ["lifecycle", "steps", "models", "history"]
NAMES = list(dict.fromkeys([*SECTIONS, *(name for case in CASES for name in case.names)]))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python scripts/offline.py python -m benchmarks",
        description=__doc__,
        epilog=f"names: {', '.join(NAMES)}",
    )
    parser.add_argument(
        "--only",
        metavar="NAME,...",
        type=lambda text: text.split(","),
        default=DEFAULT_SECTIONS,
        help=f"sections, workloads or single sizes (default: {','.join(DEFAULT_SECTIONS)})",
    )
    parser.add_argument("--quick", action="store_true", help="fewer sizes and repeats")
    parser.add_argument("--ours-only", action="store_true", help="start no stock server")
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write the figures here")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.only if name not in NAMES]:
        parser.error(f"unknown name {unknown[0]!r}; choose from {', '.join(NAMES)}")
    if not (arguments.ours_only or is_offline()):
        parser.error(NOT_OFFLINE)
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"{arguments.json.parent} is not a directory")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    environment.prepare()
    options = Options(frozenset(arguments.only), arguments.quick, arguments.ours_only)
    setting = environment.describe()
    print("# Benchmarks\n", *(f"- {key}: {value}" for key, value in setting.items()), sep="\n")
    tables = []
    for section in SECTIONS:
        # The steps module times the models too, on the same stock servers.
        if section in options.only or (section == "steps" and options.cases()):
            for table in importlib.import_module(f"benchmarks.{section}").measure(options):
                print(f"\n{table.markdown()}", flush=True)
                tables.append(table)
    failures = [failure for table in tables for failure in table.failures]
    print(f"\nFailed checks: {len(failures)}." if failures else "\nAll results agree.")
    if arguments.json:
        figures = {"environment": setting, "tables": [dataclasses.asdict(t) for t in tables]}
        arguments.json.write_text(json.dumps(figures, indent=2) + "\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
