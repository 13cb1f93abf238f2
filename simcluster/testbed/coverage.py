"""When the owner measures coverage, its tasks do too, into files that `pytest --cov` combines."""

from __future__ import annotations

import contextlib
import sys
import threading
from typing import Any

_EXPECTED_WARNINGS = [
    "already-imported",
    "module-not-imported",
    "module-not-measured",
    "no-data-collected",
]


def owner_settings() -> dict[str, Any] | None:
    module = sys.modules.get("coverage")
    measuring = module and module.Coverage.current()
    if not measuring:
        return None
    options = ("branch", "source", "source_pkgs", "include", "omit", "data_file")
    return {name: measuring.get_option(f"run:{name}") for name in options} | {
        "directory": sys.modules["coverage.files"].relative_directory(),
        "config_file": measuring.config.config_file or False,
    }


class TaskCoverage:
    def __init__(self, settings: dict[str, Any] | None) -> None:
        self._saving = threading.Lock()
        self._coverage = None
        if settings is not None:
            import coverage

            # The paths in the settings start from where the owner was when it began to measure.
            with contextlib.chdir(settings.pop("directory")):
                self._coverage = coverage.Coverage(data_suffix=True, **settings)
                self._coverage.set_option("run:disable_warnings", _EXPECTED_WARNINGS)
                self._coverage.start()

    def save(self) -> None:
        """Tasks end by SIGKILL, so this is called before."""
        if self._coverage:
            with self._saving:
                self._coverage.save()
