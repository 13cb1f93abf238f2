"""Where settings come from. These runs start no cluster."""

import json

import pytest

from tests.core.processes import ONLY_OUR_PLUGIN, run_pytest, write

SHOW = """
    def test_show(cluster_topology):
        print("topology is", cluster_topology)
"""


@pytest.fixture(autouse=True)
def only_our_plugin(pytester, monkeypatch):
    for name, value in ONLY_OUR_PLUGIN.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize(
    ("ini", "arguments", "header"),
    [
        ("", [], "2w1ps (default), seed *"),
        ("cluster = 3w\ncluster_seed = 0", [], "3w (from the ini key cluster), seed 0"),
        (
            "cluster = 3w\ncluster_seed = 5",
            ["--cluster=4w", "--cluster-seed=0"],
            "4w (from --cluster), seed 0",
        ),
    ],
)
def test_the_command_line_beats_the_ini_file(pytester, ini, arguments, header):
    pytester.makeini(f"[pytest]\n{ini}")
    pytester.makepyfile(SHOW)
    lines = [f"simcluster: {header}", f"*topology is {header.split()[0]}"]
    pytester.runpytest("-s", *arguments).stdout.fnmatch_lines(lines)


def test_paths_start_from_where_they_are_written(pytester, monkeypatch):
    pytester.makepyprojecttoml('[tool.pytest.ini_options]\ncluster = "1w, shape.json"')
    pytester.makefile(".json", **{"shape": '{"ps": 1}', "sub/shape": '{"ps": 2}'})
    source = """
        import pytest
        from simcluster.testbed.topology import Topology

        @pytest.fixture(autouse=True)
        def elsewhere(monkeypatch, tmp_path): monkeypatch.chdir(tmp_path)

        def test_run(cluster_topology): print("run", Topology.parse(cluster_topology))

        @pytest.mark.cluster("shape.json")
        def test_marked(cluster_topology): print("marked", Topology.parse(cluster_topology))
    """
    pytester.makepyfile(**{"sub/test_user": source})
    monkeypatch.chdir("sub")
    pytester.runpytest("-sv").stdout.fnmatch_lines(
        ["*test_run?1w? run 1w", "*test_run?shape.json? run 1ps0c", "*marked 1ps0c"]
    )
    pytester.runpytest("-s", "--cluster=shape.json").stdout.fnmatch_lines(
        ["*run 2ps0c", "*marked 1ps0c"]
    )


def test_markers_and_several_topologies(pytester):
    pytester.makepyfile(
        test_marked="""
        import pytest
        pytestmark = pytest.mark.cluster("5w", seed=1, timeout=2)

        def test_module(cluster_topology, cluster_settings):
            assert (cluster_topology, cluster_settings) == ("5w", {"seed": 1, "timeout": 2})

        @pytest.mark.cluster(topology={"ps": 6}, seed=0)
        class TestClass:
            @pytest.mark.cluster(timeout=3)
            def test_closest(self, cluster_topology, cluster_settings):
                assert cluster_topology == {"ps": 6}
                assert cluster_settings == {"seed": 0, "timeout": 3}

        @pytest.mark.cluster("7w, 8w")
        def test_text(cluster_topology): pass

        @pytest.mark.cluster(["7w", "8w"])
        def test_list(cluster_topology): pass
        """,
        test_plain="""
        import pytest

        def test_each(cluster_topology, request):
            assert request.node.name == f"test_each[{cluster_topology}]"

        def test_once(cluster_seed): pass

        @pytest.mark.parametrize("cluster_topology", ["3w"], indirect=True)
        def test_own(cluster_topology): assert cluster_topology == "3w"

        class TestOverride:
            @pytest.fixture(params=["4w"])
            def cluster_topology(self, request): return request.param
            def test_override(self, cluster_topology): pass
        """,
    )
    passed, _, failed = pytester.inline_run("--cluster=1w,2w", "--strict-markers").listoutcomes()
    assert not failed
    assert [report.nodeid.rpartition("::test_")[2] for report in passed] == [
        *("module", "closest", "text[7w]", "text[8w]", "list[7w]", "list[8w]"),
        *("each[1w]", "each[2w]", "once", "own[3w]", "override[4w]"),
    ]


def test_a_seed_depends_only_on_the_runs_seed_and_the_tests_id(pytester):
    pytester.makepyfile("""
        def test_a(cluster_seed): print(cluster_seed)
        def test_b(cluster_seed): print(cluster_seed)
    """)

    def seeds(*arguments):
        return [report.capstdout for report in pytester.inline_run(*arguments).listoutcomes()[0]]

    first, second = seeds("--cluster-seed=1")
    assert seeds("--cluster-seed=1", "-k", "test_b") == [second]
    assert len({first, second, *seeds("--cluster-seed=2")}) == 4


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--cluster=2w1px", "*'2w1px'*such as 2w1ps*"),
        ("--cluster=2w,", "*bad topology ''*such as 2w1ps*"),
        ("--cluster=", "*--cluster is empty*2w1ps*"),
        ("--cluster-seed=", "*--cluster-seed is empty*"),
        ("--cluster-seed=abc", "*--cluster-seed takes a number such as 7, not 'abc'"),
        ("--override-ini=cluster_seed=1.5", "*the ini key cluster_seed takes a number*"),
        ("--cluster-timeout=1m", "*--cluster-timeout takes a number such as 60, not '1m'"),
        ("--cluster-timeout=nan", "*timeout must be a number, 0 or more*"),
        ("--cluster-device=gpu", "*numpy*"),
        ("--cluster-runtime=tf", "*simcluster*"),
        ("--cluster-network=none", "*loopback*"),
        ("--cluster-launcher=ssh", "*local*"),
        ("--cluster-report=/dev/null", "*--cluster-report takes a directory*"),
        ("--cluster-replay=missing.json", "*missing.json*"),
    ],
)
def test_bad_options(pytester, argument, message):
    result = pytester.runpytest(argument)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([message])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'2w', sede=1", "*sede*"),
        ("'2x'", "*bad topology '2x'*such as 2w1ps*"),
        ("'2w,2x'", "*bad topology '2x'*"),
        ("[]", "*bad topology*"),
        ("'2w', '3w'", "*takes one topology*"),
        ("'2w', topology='3w'", "*takes one topology*"),
        ("seed='1'", "*whole number*"),
    ],
)
def test_a_bad_marker_stops_the_run_before_any_test(pytester, arguments, message):
    pytester.makepyfile(f"""
        import pytest
        def test_first(): pass
        @pytest.mark.cluster({arguments})
        def test_marked(cluster): pass
    """)
    result = pytester.runpytest()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*::test_marked: {message}"])
    result.assert_outcomes()


def test_a_run_without_a_cluster_imports_nothing_heavy(tmp_path):
    conftest = """
        import json, sys
        def pytest_unconfigure():
            print(json.dumps(list(sys.modules)))
    """
    source = """
        import pytest, simcluster
        def test_fails(): assert False
        @pytest.mark.skip
        @pytest.mark.cluster("3w", timeout=5)
        def test_skipped(cluster): pass
    """
    write(tmp_path / "conftest.py", conftest)
    write(tmp_path / "test_user.py", source)
    # The plugin is found by its entry point here.
    run = run_pytest(
        tmp_path,
        *("--cluster=1w,2w", "--cluster-timeout=9", "-p", "simcluster"),
        PYTEST_PLUGINS="",
    )
    assert run.outcomes() == {"test_fails": "failure", "test_skipped": "skipped"}
    modules = set(json.loads(run.output.splitlines()[-1]))
    heavy = {"grpc", "google.protobuf", "numpy", "multiprocess", "faker", "cloudpickle"}
    assert modules & heavy == set()
    assert "- simcluster" not in run.output
