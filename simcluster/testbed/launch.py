"""All that a new task is told."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any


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
    # The fork server's own were frozen when it started.
    environment: dict[str, str]
    working_directory: str
    coverage: dict[str, Any] | None
