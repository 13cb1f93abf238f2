"""Which tasks a cluster has."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simcluster.errors import StatusError, UsageError
from simcluster.names import CLIENT, JOB_NAME, Address, Device, long_name

DEFAULT = "2w1ps"
DATA_JOBS = ("dispatcher", "data_worker")
MAX_TASKS = 4096
MAX_FILE_BYTES = 1 << 20

_LETTERS = {"c": "chief", "w": "worker", "ps": "ps", "d": "data_worker"}
_USUAL_JOBS = ("chief", "worker", "ps", *DATA_JOBS)
_COUNT = re.compile(r"\s*([0-9]{1,9})\s*(ps|c|w|d)\s*", re.IGNORECASE)
_IPV4, _IPV6 = "127.0.0.1", "::1"
_FORMS = (
    "Write counts and job letters, such as 2w1ps (w worker, ps, c chief, d data worker), a mapping "
    'such as {"worker": [0, 37], "ps": 1}, or the path of a ClusterSpec or TF_CONFIG JSON file.'
)


@dataclass(frozen=True)
class Topology:
    jobs: Mapping[str, Mapping[int, str]]
    """For each job and task index, the loopback host to listen on."""

    @staticmethod
    def parse(given: Topology | str | os.PathLike[str] | Mapping[str, Any]) -> Topology:
        if isinstance(given, Topology):
            return given
        try:
            return Topology(_jobs(_description(given)))
        except (ValueError, OSError, StatusError, RecursionError) as error:
            shown = os.fspath(given) if isinstance(given, os.PathLike) else given
            raise UsageError(f"bad topology {shown!r}: {error}. {_FORMS}") from None

    @property
    def tasks(self) -> list[str]:
        return [f"{job}:{index}" for job, tasks in self.jobs.items() for index in tasks]

    def select(self, selector: str | Iterable[Any], *, client: bool = False) -> list[str]:
        """The tasks that a name, a pattern or a list of them stands for, in task order."""
        known = self.tasks + [CLIENT] * client
        is_list = isinstance(selector, Iterable) and not isinstance(selector, str)
        chosen: set[str] = set()
        for item in list(selector) or [selector] if is_list else [selector]:
            pattern = getattr(item, "name", item)
            matches = [task for task in known if _matches(pattern, task)]
            if not matches:
                valid = ", ".join(known[:40]) + ", ..." * (len(known) > 40)
                raise UsageError(f"{pattern!r} names no task; the valid names are {valid}")
            chosen.update(matches)
        return [task for task in known if task in chosen]

    def __str__(self) -> str:
        """Text that parses back to this topology."""
        counts = {letter: len(self.jobs.get(job, ())) for letter, job in _LETTERS.items()}
        text = "".join(f"{counts[letter]}{letter}" for letter in ("w", "ps", "d") if counts[letter])
        text += f"{counts['c']}c" if counts["c"] != 1 or not text else ""
        if any(counts.values()) and Topology.parse(text) == self:
            return text
        return json.dumps({job: _describe(tasks) for job, tasks in self.jobs.items()})


def split_topologies(given: Any, directory: Path) -> list[Any]:
    """Each topology of a list or a text. Files that are in `directory` become absolute paths.

    Commas separate topologies, except in a mapping or in the name of a file.
    """
    if isinstance(given, list | tuple) and given:
        return [topology for item in given for topology in split_topologies(item, directory)]
    if not isinstance(given, str | os.PathLike) or _is_counts(given) or _is_json(given):
        return [given]
    if os.path.isfile(path := directory / os.path.expanduser(given)):
        return [path]
    if isinstance(given, str) and "," in given:
        return split_topologies([part.strip() for part in given.split(",")], directory)
    return [given]


def _is_counts(given: object) -> bool:
    return isinstance(given, str) and bool(given.strip()) and not _COUNT.sub("", given)


def _is_json(given: object) -> bool:
    return isinstance(given, str) and given.lstrip().startswith("{")


def _matches(pattern: object, task: str) -> bool:
    if pattern in (task, "*") and (task != CLIENT or pattern == CLIENT):
        return True
    if not isinstance(pattern, str) or task == CLIENT:
        return False
    try:
        # Spelt out, so that a job that is called "gpu" is not taken for a device.
        wanted = Device.parse(pattern if "/" in pattern else long_name(pattern))
    except StatusError:
        return False
    return wanted.job is not None and wanted.compatible(Device.parse(long_name(task)))


def _describe(tasks: Mapping[int, str]) -> Any:
    if _IPV6 not in tasks.values():
        return list(tasks)
    return {index: str(Address(host, 1)) for index, host in tasks.items()}


def _description(given: Any) -> Any:
    if hasattr(given, "as_dict"):
        return given.as_dict()
    if _is_json(given):
        return json.loads(given, object_pairs_hook=_without_repeats)
    if _is_counts(given):
        counts = [(_LETTERS[letter.lower()], int(n)) for n, letter in _COUNT.findall(given)]
        return {"chief": 1} | _without_repeats(counts)
    if not isinstance(given, str | os.PathLike):
        return given
    if not os.path.isfile(given):
        raise ValueError("it is neither counts of jobs nor a file")
    if os.path.getsize(given) > MAX_FILE_BYTES:
        raise ValueError(f"the file is larger than {MAX_FILE_BYTES} bytes")
    return json.loads(Path(given).read_bytes(), object_pairs_hook=_without_repeats)


def _without_repeats(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"{key!r} is given twice")
        mapping[key] = value
    return mapping


def _jobs(description: Any) -> dict[str, dict[int, str]]:
    if not isinstance(description, Mapping):
        raise ValueError("it does not map job names to tasks")
    named = _without_repeats((_job_name(key), value) for key, value in description.items())
    if isinstance(named.get("cluster"), Mapping):
        return _jobs(named["cluster"])
    jobs = {job: tasks for job, value in named.items() if (tasks := _tasks(job, value))}
    if "data_worker" in jobs:
        jobs.setdefault("dispatcher", {0: _IPV4})
    if not 0 < sum(map(len, jobs.values())) <= MAX_TASKS:
        raise ValueError(f"a cluster has from 1 to {MAX_TASKS} tasks")
    return {job: jobs[job] for job in (*_USUAL_JOBS, *jobs) if job in jobs}


def _job_name(key: Any) -> str:
    name = str(key).strip()
    if not JOB_NAME.fullmatch(name) or name == CLIENT:
        raise ValueError(f"{key!r} cannot be the name of a job")
    return name.lower() if name.lower() in (*_USUAL_JOBS, "cluster") else name


def _tasks(job: str, value: Any) -> dict[int, str]:
    pairs: Iterable[tuple[Any, Any]]
    if isinstance(value, Mapping):
        pairs = value.items()
    elif isinstance(value, Sequence | Set) and not isinstance(value, str | bytes):
        has_addresses = all(isinstance(item, str) and ":" in item for item in value)
        pairs = enumerate(value) if has_addresses else ((index, None) for index in value)
    elif (count := _whole_number(value, f"the count of job {job}")) <= MAX_TASKS:
        pairs = ((index, None) for index in range(count))
    else:
        raise ValueError(f"a cluster has at most {MAX_TASKS} tasks")
    tasks = _without_repeats(
        (_whole_number(index, f"a task index of job {job}"), _host(address))
        for index, address in pairs
    )
    return dict(sorted(tasks.items()))


def _whole_number(value: Any, what: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", str(value).strip()):
        raise ValueError(f"{what} must be a whole number, not {value!r}")
    return int(value)


def _host(address: Any) -> str:
    """Only the family of a given address is kept."""
    return _IPV6 if isinstance(address, str) and address.strip().startswith("[") else _IPV4
