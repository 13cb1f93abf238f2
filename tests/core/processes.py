"""Run pytest and scripts as a user would, and watch processes end."""

import contextlib
import os
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from xml.etree import ElementTree

import psutil

DEADLINE = 120


def eventually(condition):
    """For what announces no event, such as the end of a process that is not our child."""
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


@contextlib.contextmanager
def python(*arguments, cwd=None, **environment):
    """A Python process in a group of its own, with pipes for all its streams."""
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def run_python(*arguments, **settings):
    with python(*arguments, **settings) as process:
        output, errors = process.communicate(timeout=DEADLINE)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


@dataclass
class PytestRun:
    status: int
    output: str
    cases: dict[str, ElementTree.Element]

    def outcomes(self):
        """For each test "passed", or its JUnit tags: "failure", "error" or "skipped"."""
        return {
            name: "+".join(verdict.tag for verdict in self._verdicts(name)) or "passed"
            for name in self.cases
        }

    def message(self, name):
        return "\n".join(verdict.text for verdict in self._verdicts(name))

    def properties(self, name):
        return {item.get("name"): item.get("value") for item in self.cases[name].iter("property")}

    def assert_passed(self, count):
        assert (self.status, list(self.outcomes().values())) == (0, ["passed"] * count), self.output

    def _verdicts(self, name):
        return [part for part in self.cases[name] if part.tag in ("failure", "error", "skipped")]


ONLY_OUR_PLUGIN = {
    "PYTEST_ADDOPTS": "",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "simcluster.plugin",
}
"""Other plugins take longer to load than most of these runs take."""


def run_pytest(directory, *arguments, **environment):
    report = directory / "junit.xml"
    report.unlink(missing_ok=True)
    # Like the `pytest` command, -P keeps the working directory off the import path.
    command = ("-P", "-m", "pytest", "-W", "error", f"--junitxml={report}", *arguments)
    done = run_python(*command, cwd=directory, **ONLY_OUR_PLUGIN | environment)
    cases = {}
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        # A failure and an error in teardown are two elements.
        if (first := cases.setdefault(case.get("name"), case)) is not case:
            first.extend(case)
    return PytestRun(done.returncode, done.stdout + done.stderr, cases)
