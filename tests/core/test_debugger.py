import os
import sys

import pexpect
import pytest

from tests.core.processes import DEADLINE, ONLY_OUR_PLUGIN, run_python, write

WORK = """
    import simcluster

    def work(task):
        secret = 40 + task.index
        breakpoint()
        secret += 100
        return secret

    def test_work(cluster):
        assert cluster.run(work) == [140, 141]

    if __name__ == "__main__":
        with simcluster.Cluster() as cluster:
            test_work(cluster)
"""


@pytest.mark.parametrize("command", [["-m", "pytest"], []], ids=["pytest", "script"])
def test_two_tasks_take_turns_at_the_terminal(tmp_path, command):
    script = write(tmp_path / "test_user.py", WORK)
    environment = os.environ | ONLY_OUR_PLUGIN | {"PYTHONBREAKPOINT": ""}
    with pexpect.spawn(
        sys.executable, [*command, str(script)], DEADLINE, cwd=tmp_path, env=environment
    ) as terminal:
        indices = []
        for _ in range(2):
            terminal.expect(r"(?s)test_user\.py\(\d\)work\(\).*?\(Pdb worker:(\d)\) ")
            indices.append(index := int(terminal.match[1]))
            terminal.sendline("until 8")
            terminal.expect_exact("-> return secret")
            terminal.sendline("p secret * 2")
            terminal.expect_exact(f"{280 + 2 * index}\r\n(Pdb worker:{index}) ")
            terminal.sendline("continue")
        terminal.expect(pexpect.EOF)
        assert (sorted(indices), terminal.wait()) == ([0, 1], 0)


@pytest.mark.parametrize(("setting", "status"), [("", 1), ("0", 0)])
def test_without_input_it_does_not_hang(tmp_path, setting, status):
    done = run_python(write(tmp_path / "script.py", WORK), PYTHONBREAKPOINT=setting)
    assert (done.returncode, "BdbQuit" in done.stderr) == (status, bool(status)), done.stderr
