"""All that a new task is told."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Surroundings:
    """What a child would inherit from the owner. The fork server's own froze when it started."""

    environment: dict[str, str]
    working_directory: str
    import_path: list[str]

    @staticmethod
    def current() -> Surroundings:
        return Surroundings(dict(os.environ), os.getcwd(), list(sys.path))

    def adopt(self, previous: Surroundings) -> None:
        """Make the changes from `previous` in this process, and keep those that it made itself."""
        for name in previous.environment.keys() - self.environment.keys():
            os.environ.pop(name, None)
        os.environ.update(self.environment.items() - previous.environment.items())
        if self.working_directory != previous.working_directory:
            os.chdir(self.working_directory)
        if self.import_path != previous.import_path:
            sys.path[:] = self.import_path


@dataclass(frozen=True)
class Launch:
    name: str
    addresses: dict[str, dict[int, str]]
    """The tasks that it can call, itself included."""
    tf_config: dict[str, Any]
    target: str
    config: bytes
    seed: int
    directory: Path
    same_host: bool
    private_disk: bool
    file_roots: tuple[str, ...]
    surroundings: Surroundings
    coverage: dict[str, Any] | None

    @property
    def address(self) -> str:
        job, _, index = self.name.partition(":")
        return self.addresses[job][int(index)]
