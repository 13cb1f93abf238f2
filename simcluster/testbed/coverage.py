"""When the owner measures coverage, its tasks do too, into files that `pytest --cov` combines."""

from __future__ import annotations

import os
import sys
import threading
from typing import Any


def owner_settings() -> dict[str, Any] | None:
    module = sys.modules.get("coverage")
    measuring = module and module.Coverage.current()
    if not measuring:
        return None
    options = ("branch", "source", "source_pkgs", "include", "omit")
    return {name: measuring.get_option(f"run:{name}") for name in options} | {
        "data_file": os.path.abspath(measuring.get_option("run:data_file")),
        "config_file": measuring.config.config_file or False,
    }


class TaskCoverage:
    def __init__(self, settings: dict[str, Any] | None) -> None:
        self._saving = threading.Lock()
        self._coverage = None
        if settings is not None:
            import coverage

            self._coverage = coverage.Coverage(data_suffix=True, **settings)
            quiet = ["no-data-collected", "module-not-imported", "module-not-measured"]
            self._coverage.set_option("run:disable_warnings", [*quiet, "already-imported"])
            self._coverage.start()

    def save(self) -> None:
        """Tasks end by SIGKILL, so this is called before."""
        if self._coverage:
            with self._saving:
                self._coverage.save()
