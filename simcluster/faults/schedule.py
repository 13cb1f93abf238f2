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
from simcluster.faults.arguments import require_choice, require_count, require_number
from simcluster.faults.model import SETTINGS, Fault
from simcluster.faults.triggers import RPC_METHODS, Trigger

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
    healed_after_seconds: float | None = None
    """How long after it was armed that was."""

    def __post_init__(self) -> None:
        require_count("armed_after_step", self.armed_after_step, least=0)
        if self.healed_after_step is not None:
            require_count("healed_after_step", self.healed_after_step, self.armed_after_step)
        if self.healed_after_seconds is not None:
            require_number("healed_after_seconds", self.healed_after_seconds)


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
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
            if len(data) > MAX_FILE_BYTES:
                raise ValueError(f"it is larger than {MAX_FILE_BYTES} bytes")
            return _load(json.loads(data))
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
    # A later version may have other fields, so its number is the thing to complain of.
    fields = _normalised(document, "a schedule")
    version = fields.pop("version", None)
    if version != VERSION or isinstance(version, bool):
        raise ValueError(f'it needs "version": {VERSION}, and has {version!r}')
    _require_fields(fields, "a schedule", Schedule)
    for name, kind in (("topology", str), ("test", str), ("seed", int), ("faults", list)):
        if name in fields and type(fields[name]) is not kind:
            raise ValueError(f"{name} must be of type {kind.__name__}, not {fields[name]!r}")
    entries = []
    for position, entry in enumerate(fields.get("faults", ()), 1):
        try:
            entries.append(_entry(entry))
        except ValueError as error:
            raise ValueError(f"in fault {position}: {error}") from None
    fields["faults"] = tuple(entries)
    return Schedule(**fields)


def _entry(document: Any) -> Entry:
    fields = _normalised(document, "a fault")
    _require_fields(fields, "a fault", Fault, Entry)
    require_choice("a fault", fields["kind"], list(SETTINGS))
    timing = {name: fields.pop(name) for name in _declared(Entry) if name in fields}
    if "at" in fields:
        trigger = _normalised(fields["at"], "a trigger")
        _require_fields(trigger, "a trigger", Trigger)
        if trigger["kind"] == "rpc":
            method = str(trigger.get("pattern")).strip()
            trigger["pattern"] = _METHODS.get(method.lower(), method)
        fields["at"] = Trigger(**trigger)
    return Entry(Fault(**fields), **timing)


def _normalised(document: Any, what: str) -> dict[str, Any]:
    """People edit these files: case and spaces in keys and words do not matter, nor do nulls."""
    if not isinstance(document, Mapping):
        raise ValueError(f"{what} is a JSON object, not {document!r}")
    fields = {key.strip().lower(): value for key, value in document.items() if value is not None}
    for name, value in fields.items():
        if name in ("tasks", "peers", "sources"):
            tasks = value if isinstance(value, list) else [value]
            fields[name] = tuple(str(task).strip() for task in tasks)
        elif name in ("kind", "when"):
            fields[name] = str(value).strip().lower()
        elif name == "code":
            fields[name] = str(value).strip().upper()
    return fields


def _require_fields(fields: dict[str, Any], what: str, *kinds: Any) -> None:
    declared = {name: field for kind in kinds for name, field in _declared(kind).items()}
    for name in fields:
        require_choice(f"a field of {what}", name, list(declared))
    for name, field in declared.items():
        if field.default is dataclasses.MISSING and name not in fields:
            raise ValueError(f"{what} needs the field {name!r}")


def _declared(kind: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(kind) if field.name != "fault"}
