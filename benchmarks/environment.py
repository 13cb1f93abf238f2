"""The conditions that every measurement shares."""

import compileall
import contextlib
import os
import platform
import sys
from importlib import metadata
from pathlib import Path

import psutil

import simcluster

# The first two keep numpy from choosing the fastest code for this processor. The last would make
# any package that was installed without bytecode compile itself at each start.
_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
_PACKAGES = ("simcluster", "tensorflow", "distributed", "numpy", "grpcio", "protobuf")


def prepare() -> None:
    """May start this program again, since libraries read their variables as they load."""
    if any(name in os.environ for name in _HANDICAPS):
        kept = {name: value for name, value in os.environ.items() if name not in _HANDICAPS}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], kept)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    # Our tasks compute on the processor, so stock's must too.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    for module in (simcluster.__file__, __file__):
        compileall.compile_dir(Path(module).parent, quiet=1)


def describe() -> dict[str, str]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = psutil.virtual_memory().total / 2**30
    versions = [f"Python {platform.python_version()}", *map(_version, _PACKAGES)]
    return {
        "hardware": f"{_processor()}, {cores} cores, {memory:.0f} GiB",
        "system": f"{platform.system()} {platform.machine()}",
        "versions": ", ".join(versions),
        "load average at the start": f"{os.getloadavg()[0]:.1f}",
    }


def _version(package: str) -> str:
    for distribution in (package, f"{package}-cpu"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            return f"{distribution} {metadata.version(distribution)}"
    return f"{package} (version unknown)"


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    for line in details.read_text().splitlines() if details.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
