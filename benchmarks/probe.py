"""The fresh interpreter that `lifecycle` times. It reports in lines on its standard output."""

import contextlib
import sys

from benchmarks.contenders import starter
from simcluster.system import die_with_parent

_REPEAT_SECONDS = 1.0


def main(kind: str) -> None:
    with starter(kind) as start:
        with contextlib.closing(start()) as cluster:
            print("first result", flush=True)
            sys.stdin.readline()  # Meanwhile our parent measures the idle cluster.
            import json
            import statistics

            from benchmarks.timing import repeat

            durations = {}
            if hasattr(cluster, "restart_ps"):
                durations["restart"] = repeat(cluster.restart_ps, _REPEAT_SECONDS)
        durations["further"] = repeat(lambda: start().close(), _REPEAT_SECONDS)
    print(json.dumps({name: statistics.median(values) for name, values in durations.items()}))


if __name__ == "__main__":
    die_with_parent(int(sys.argv[1]))
    main(sys.argv[2])
