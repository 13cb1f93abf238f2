"""The pytest entry point: options, hooks and fixtures. Nothing heavy loads until a test asks."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from simcluster.fixtures import (
    _cluster_choice,
    cluster,
    cluster_factory,
    cluster_seed,
    cluster_session,
    cluster_settings,
    cluster_topology,
    faults,
    options,
    synthetic,
)
from simcluster.fixtures.supervisor import supervisor_of

__all__ = [
    "_cluster_choice",
    "cluster",
    "cluster_factory",
    "cluster_seed",
    "cluster_session",
    "cluster_settings",
    "cluster_topology",
    "faults",
    "synthetic",
]

_Wrapper = Generator[None, Any, Any]


def pytest_addoption(parser: pytest.Parser) -> None:
    options.declare(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "cluster(topology=None, **settings): the topology and settings of this test's cluster, "
        "such as cluster('3w2ps', seed=7)",
    )
    options.configure(config)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput[options.SEED_INPUT] = options.of(node.config).seed


def pytest_report_header(config: pytest.Config) -> str:
    return options.of(config).header()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_cluster_choice" in metafunc.fixturenames:
        options.parametrize(metafunc)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    options.check_markers(items)
    options.select_replayed_test(config, items)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(request: pytest.FixtureRequest) -> _Wrapper:
    __tracebackhide__ = True
    with supervisor_of(request.config).setting_up(request):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> _Wrapper:
    __tracebackhide__ = True
    return (yield from supervisor_of(item.config).phase(item, "setup"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> _Wrapper:
    __tracebackhide__ = True
    return (yield from supervisor_of(item.config).phase(item, "call"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> _Wrapper:
    __tracebackhide__ = True
    return (yield from supervisor_of(item.config).phase(item, "teardown"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> _Wrapper:
    report = yield
    supervisor_of(item.config).report(item, report)
    return report


def pytest_enter_pdb(config: pytest.Config) -> None:
    supervisor_of(config).stop_watching()


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if directory := options.of(config).report_directory:
        from simcluster.fixtures.reporting import summarise

        summarise(terminalreporter, directory)
