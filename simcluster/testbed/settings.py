"""The settings of a cluster. The marker and the command line take the same ones."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from simcluster.errors import UsageError
from simcluster.faults.arguments import require_choice, require_number

DEFAULT_TIMEOUT = 60.0

CHOICES = {
    "device": ("numpy", "cupy"),
    "runtime": ("simcluster", "tensorflow"),
    "network": ("loopback", "isolated"),
    "launcher": ("local", "ray"),
}
"""Of each, only the first is available."""


@dataclass(frozen=True)
class Settings:
    seed: int | None = None
    """Fixes every random choice of the faults, and unseeded random ops. By default it is random."""
    config: Any = None
    """The default session config of the tasks: a ConfigProto, its bytes or a dict of its fields."""
    device: str = "numpy"
    runtime: str = "simcluster"
    network: str = "loopback"
    launcher: str = "local"
    programs: Mapping[str, Any] | None = None
    timeout: float = DEFAULT_TIMEOUT
    """Seconds without progress after which the cluster is diagnosed and stopped. 0 is never."""
    private_disks: bool = False
    """Each task's graphs see a file system of their own, which survives restarts."""
    file_roots: Sequence[str | os.PathLike[str]] = ()
    """Where graphs may use files, besides the working and the temporary directories."""
    same_host: bool = True
    """False makes every message travel over plain gRPC, as it would between hosts."""

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            require_choice(name, getattr(self, name), choices)
            if getattr(self, name) != choices[0]:
                raise UsageError(
                    f"{name} {getattr(self, name)!r} is not available in this version; "
                    f"use {choices[0]!r}"
                )
        if self.programs:
            raise UsageError("programs= is not available in this version; use cluster.run")
        if not isinstance(self.seed, int | None) or isinstance(self.seed, bool):
            raise UsageError(f"the seed must be a whole number such as 7, not {self.seed!r}")
        if isinstance(self.file_roots, str | os.PathLike):
            raise UsageError(f"file_roots takes a list, such as [{self.file_roots!r}]")
        require_number("timeout", self.timeout)

    @staticmethod
    def of(given: Mapping[str, Any]) -> Settings:
        """None stands for a setting's default."""
        names = [field.name for field in dataclasses.fields(Settings)]
        for name in given:
            require_choice("a setting", name, names)
        return Settings(**{name: value for name, value in given.items() if value is not None})
