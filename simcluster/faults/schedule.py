"""A test's faults as a JSON file, which `--cluster-replay` runs again."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simcluster.errors import UsageError
from simcluster.faults.model import Fault
from simcluster.faults.triggers import RPC_METHODS, Trigger, require_choice

VERSION = 1
MAX_FILE_BYTES = 16 << 20

_METHODS = {method.lower(): method for method in RPC_METHODS}


@dataclass(frozen=True)
class Entry:
    fault: Fault
    armed_after_step: int = 0
    """How many steps had begun when the fault was armed."""
    healed_after_step: int | None = None
    """The same for when it was healed, if that was asked for."""


@dataclass(frozen=True)
class Schedule:
    faults: tuple[Entry, ...] = ()
    topology: str | None = None
    seed: int | None = None
    test: str | None = None

    def save(self, path: Path) -> None:
        document = {
            "version": VERSION,
            **_set_fields(self),
            "faults": list(map(_dump, self.faults)),
        }
        path.write_text(json.dumps(document, indent=2) + "\n")

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Schedule:
        try:
            if os.path.getsize(path) > MAX_FILE_BYTES:
                raise ValueError(f"it is larger than {MAX_FILE_BYTES} bytes")
            return _load(json.loads(Path(path).read_bytes()))
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise UsageError(f"bad fault schedule {os.fspath(path)!r}: {error}") from None


def _set_fields(item: Any) -> dict[str, Any]:
    values = {field: getattr(item, field.name) for field in dataclasses.fields(item)}
    return {field.name: value for field, value in values.items() if value != field.default}


def _dump(entry: Entry) -> dict[str, Any]:
    timing = _set_fields(entry)
    fields = _set_fields(timing.pop("fault")) | timing
    return fields | ({"at": _set_fields(entry.fault.at)} if entry.fault.at else {})


def _load(document: Any) -> Schedule:
    fields = _fields(document, "a schedule", [Schedule], "version")
    if (version := fields.pop("version", None)) != VERSION:
        raise ValueError(f'it needs "version": {VERSION}, and has {version!r}')
    entries = fields.get("faults", [])
    for name, kind in (("topology", str), ("test", str), ("seed", int), ("faults", list)):
        if not isinstance(fields.get(name), kind | None):
            raise ValueError(f"{name} must be of type {kind.__name__}, not {fields[name]!r}")
    return Schedule(**fields | {"faults": tuple(map(_entry, entries))})


def _entry(document: Any) -> Entry:
    fields = _fields(document, "a fault", [Fault, Entry])
    timing = {name: fields.pop(name) for name in list(fields) if name.endswith("_after_step")}
    for name, count in timing.items():
        if not isinstance(count, int) or count < 0:
            raise ValueError(f"{name} must be a whole number, not {count!r}")
    if fields.get("at") is not None:
        trigger = _fields(fields["at"], "a trigger", [Trigger])
        if trigger.get("kind") == "rpc":
            method = str(trigger.get("pattern")).strip()
            trigger["pattern"] = _METHODS.get(method.lower(), method)
        fields["at"] = Trigger(**trigger)
    return Entry(Fault(**fields), **timing)


def _fields(document: Any, what: str, kinds: list[Any], *more: str) -> dict[str, Any]:
    if not isinstance(document, Mapping):
        raise ValueError(f"{what} is a JSON object, not {document!r}")
    declared = {field.name: field for kind in kinds for field in dataclasses.fields(kind)}
    declared.pop("fault", None)
    fields = {}
    for key, value in document.items():
        name = key.strip().lower()
        require_choice(f"a field of {what}", name, [*declared, *more])
        if name in ("tasks", "peers", "sources"):
            value = tuple(
                str(task).strip() for task in ([value] if isinstance(value, str) else value)
            )
        elif name in ("kind", "when", "code"):
            value = str(value).strip().upper() if name == "code" else str(value).strip().lower()
        elif name in declared and declared[name].type == "bool" and not isinstance(value, bool):
            raise ValueError(f"{name} is true or false, not {value!r}")
        fields[name] = value
    for name, field in declared.items():
        if field.default is dataclasses.MISSING and name not in fields:
            raise ValueError(f"{what} needs the field {name!r}")
    return fields
