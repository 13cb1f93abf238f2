"""Whole pytest runs with clusters. Each run holds many cases, since starting one takes a while."""

import json
import re
import shlex

import pytest

from tests.core.processes import run_pytest, write

FIXTURES = """
    import os, signal
    import pytest
    from simcluster import graph as sg

    made = {}

    @pytest.fixture(scope="module")
    def per_module(request):
        return request.getfixturevalue("cluster_factory")("1w")

    @pytest.fixture(scope="session")
    def per_session(cluster_factory):
        return cluster_factory("1ps0c")

    @pytest.fixture
    def per_test(cluster_factory):
        cluster = cluster_factory()
        yield cluster
        assert all(task.alive for task in cluster.tasks)

    def test_first(per_module):
        made["module"] = per_module

    @pytest.mark.cluster("1w1ps", same_host=False)
    def test_scopes(per_module, per_session, per_test, cluster_factory, cluster):
        made.update(session=per_session, fixture=per_test, test=cluster_factory(), main=cluster)
        assert per_module is made["module"]
        assert len({cluster.seed for cluster in made.values()}) == 5
        for name in ("fixture", "test", "main"):
            assert (str(made[name].topology), made[name].settings.same_host) == ("1w1ps", False)
        assert [cluster.settings.timeout for cluster in made.values()] == [99] * 5

    def test_new_processes(cluster, faults):
        alive = {name for name, earlier in made.items() if earlier.tasks[0].alive}
        assert alive == {"module", "session"}
        assert {task.pid for task in cluster}.isdisjoint(task.pid for task in made["main"])
        assert faults is cluster.faults

    @pytest.mark.parametrize("size", [1, 2])
    def test_session(cluster_session, size):
        with sg.device("ps:0"):
            weights = sg.variable(sg.ones((size,)), name="w")
        cluster_session.run(sg.initializer())
        assert (weights.name, cluster_session.run(weights).sum()) == ("w:0", size)

    @pytest.fixture
    def tidy(cluster, per_module):
        yield
        assert not cluster["chief:0"].paused and not cluster["ps:0"].alive
        assert per_module["worker:0"].paused
        assert "partition" not in cluster.diagnose()

    def test_faults_left_in_force(tidy, faults, per_module):
        faults.partition("client", "chief:0")
        faults.pause("chief:0")
        faults.kill("ps:0")
        per_module.faults.pause("worker:0")

    def test_chatter(cluster):
        cluster.run(lambda task: os.write(2, b"chatter from a task"))
"""


def test_fixtures(tmp_path):
    write(tmp_path / "test_a.py", FIXTURES)
    source = """
        from test_a import made
        def test_later():
            assert [name for name, cluster in made.items() if cluster.tasks[0].alive] == ["session"]
    """
    write(tmp_path / "test_b.py", source)
    run = run_pytest(tmp_path, "-rA", "--cluster-timeout=99", "--cluster-seed=4")
    run.assert_passed(8)
    assert "chatter from" not in run.output
    assert "replay" not in run.output
    assert run.properties("test_first") == {"cluster_topology": "1w", "cluster_seed": "4"}
    assert run.properties("test_later") == {}


FAILURES = """
    import ctypes, os, resource, signal, threading
    import pytest
    from simcluster.testbed import watchdog

    watchdog.AFTER_A_DEATH_SECONDS = 0.1

    def prepare(cluster):
        def speak(task):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.write(2, b"native " + b"words")
        cluster.run(speak, "ps:0")
        return cluster["ps:0"].pid

    def test_dynamic(request):
        os.kill(prepare(request.getfixturevalue("cluster")), signal.SIGKILL)

    def test_exit(cluster):
        prepare(cluster)
        cluster.run(lambda _: os._exit(0), "ps:0")

    def test_segfault(cluster):
        prepare(cluster)
        with pytest.raises(Exception):
            cluster.run(lambda _: ctypes.string_at(0), "ps:0")

    def test_last_moment(cluster):
        os.kill(prepare(cluster), signal.SIGKILL)

    @pytest.fixture
    def dies_in_setup(cluster):
        os.kill(prepare(cluster), signal.SIGKILL)

    def test_setup(dies_in_setup): pass

    @pytest.fixture
    def dies_in_teardown(cluster):
        yield
        os.kill(prepare(cluster), signal.SIGKILL)

    def test_teardown(dies_in_teardown): pass

    @pytest.mark.cluster(timeout=0)
    def test_retry_loop(cluster):
        os.kill(prepare(cluster), signal.SIGKILL)
        while True:
            try:
                cluster.run(print, "ps:0")
            except Exception:
                threading.Event().wait(0.01)

    @pytest.fixture(scope="module")
    def shared(cluster_factory):
        return cluster_factory()

    def test_shared(shared):
        os.kill(prepare(shared), signal.SIGKILL)

    @pytest.mark.cluster(timeout=0.2)
    def test_stall(cluster):
        threading.Event().wait()

    def test_after_shared(shared):
        assert shared["worker:0"].alive

    def test_planned(cluster, faults):
        faults.kill("ps:0")

    @pytest.fixture
    def another(cluster_factory):
        return cluster_factory("1w")

    def test_assertion(cluster, another, faults):
        prepare(cluster)
        faults.restart("worker:1")
        assert False
"""


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    directory = write(tmp_path_factory.mktemp("failures") / "test_user.py", FAILURES).parent
    return directory, run_pytest(directory)


@pytest.mark.parametrize(
    ("test", "outcome", "status"),
    [
        ("test_dynamic", "failure", "-9 (SIGKILL)"),
        ("test_exit", "failure", "0"),
        ("test_segfault", "failure", "-11 (SIGSEGV)"),
        ("test_last_moment", "failure", "-9 (SIGKILL)"),
        ("test_setup", "error", "-9 (SIGKILL)"),
        ("test_teardown", "error", "-9 (SIGKILL)"),
        ("test_retry_loop", "failure", "-9 (SIGKILL)"),
        ("test_shared", "failure", "-9 (SIGKILL)"),
    ],
)
def test_an_unplanned_death_fails_its_test_once(failures, test, outcome, status):
    _, run = failures
    assert run.outcomes()[test] == outcome, run.output
    assert f"ps:0 died unplanned: it exited with status {status}." in run.message(test)
    assert "native words" in run.message(test)
    assert "contextlib" not in run.message(test)


def test_a_crash_shows_where_it_happened(failures):
    assert re.search(r"test_user.py., line \d+ in <lambda>", failures[1].message("test_segfault"))


def test_other_tests_are_not_blamed(failures):
    outcomes = failures[1].outcomes()
    assert "Nothing happened for 0.2 s" in failures[1].message("test_stall")
    assert outcomes["test_after_shared"] == outcomes["test_planned"] == "passed"


def test_the_timeline_leaves_out_the_exits_of_a_stopped_cluster(failures):
    exits = re.findall(r" in  (\S+ exited with .*)", failures[1].output)
    planned = [text for text in exits if not text.endswith("unplanned")]
    assert planned == ["worker:1 exited with status -9"]
    assert " in  worker:1 started again" in failures[1].output


def test_a_failure_shows_logs_faults_and_a_command_that_repeats_it(failures):
    directory, run = failures
    report = run.output.partition("_ test_assertion _")[2]
    assert re.search(r"simcluster log of ps:0 -+\nnative words", report)
    assert "restart('worker:1')" in report
    summaries = re.findall(r"^topology .*", report, re.MULTILINE)
    assert [summary.split()[1] for summary in summaries] == ["2w1ps,", "1w,"]
    _, *arguments = shlex.split(re.search(r"^replay: (.*)", report, re.MULTILINE)[1])
    again = run_pytest(directory, *arguments)
    assert again.outcomes() == {"test_assertion": "failure"}
    assert re.findall(r"^topology .*", again.output, re.MULTILINE) == summaries


@pytest.mark.parametrize("option", ["--cluster-report=out", "--override-ini=cache_dir=out/cache"])
def test_files_that_cannot_be_written_do_not_end_the_run(tmp_path, option):
    source = """
        import pathlib, shutil
        def test_first(cluster):
            shutil.rmtree("out", ignore_errors=True)
            pathlib.Path("out").touch()
            assert False
        def test_second(): pass
    """
    write(tmp_path / "test_user.py", source)
    run = run_pytest(tmp_path, option, "-Wignore::pytest.PytestCacheWarning")
    assert run.outcomes() == {"test_first": "failure", "test_second": "passed"}
    has_report = "report" in option
    assert ("could not write a report: test_user.py::test_first" in run.output) == has_report
    assert ("--cluster-replay=" in run.output) != has_report


def test_xdist_workers_keep_their_clusters_apart(tmp_path):
    source = """
        import os, zlib
        import pytest
        from simcluster import graph as sg

        @pytest.mark.parametrize("number", range(8))
        def test_marker(cluster, faults, number, request):
            request.node.user_properties.append(("own_seed", cluster.seed))
            marker = zlib.crc32(f"{os.getpid()} {number}".encode()) >> 1
            with sg.Graph() as graph, sg.device("ps:0"):
                stored = sg.variable(marker)
                store = sg.initializer()
            for _ in range(3):
                with cluster.session(graph=graph) as session:
                    session.run(store)
                    assert session.run(stored) == marker
                faults.restart("*")
    """
    write(tmp_path / "test_user.py", source)
    run = run_pytest(tmp_path, "-p", "xdist", "-n", "8", "--cluster=2w1ps,1ps")
    run.assert_passed(16)
    seed = re.search(r"simcluster: 2w1ps,1ps \(from --cluster\), seed (\d+)", run.output)[1]
    for name in run.cases:
        properties = run.properties(name)
        assert properties["cluster_seed"] == seed
        assert name.count(properties["cluster_topology"]) == 1
    alone = run_pytest(
        tmp_path, f"test_user.py::{name}", "--cluster=2w1ps,1ps", f"--cluster-seed={seed}"
    )
    assert alone.properties(name) == properties


def test_a_bad_marker_is_explained_under_xdist(tmp_path):
    source = """
        import pytest
        @pytest.mark.cluster("2x")
        def test_marked(cluster): pass
    """
    write(tmp_path / "test_user.py", source)
    run = run_pytest(tmp_path, "-p", "xdist", "-n", "1")
    assert run.status != 0
    assert "bad topology '2x'" in run.output
    assert "INTERNALERROR" not in run.output


@pytest.mark.parametrize("arguments", [(), ("-p", "xdist", "-n", "1")], ids=["serial", "xdist"])
def test_coverage_counts_lines_that_ran_only_in_tasks(tmp_path, arguments):
    library = """\
        def imported(task):
            if task.index:
                return "one"
            return "zero"

        def never():
            return "missing"
    """
    source = """\
        import library

        def test_it(monkeypatch, tmp_path, cluster_factory):
            def sent(task):
                return library.imported(task)
            monkeypatch.chdir(tmp_path)
            cluster = cluster_factory()
            assert cluster.run(sent) == ["zero", "one"]
            cluster.faults.kill("worker:1")
    """
    write(tmp_path / "library.py", library)
    write(tmp_path / "test_user.py", source)
    coverage = ("-p", "pytest_cov", "--cov=.", "--cov-branch", "--cov-report=json")
    run_pytest(tmp_path, *coverage, *arguments).assert_passed(1)
    files = json.loads((tmp_path / "coverage.json").read_text())["files"]
    missing = {name: file["missing_lines"] for name, file in files.items()}
    assert missing == {"library.py": [7], "test_user.py": []}
    assert not list(tmp_path.glob(".coverage.*"))
