"""The tests that the manual shows pass."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
NEEDS_THE_USERS_OWN_CODE = "train(cluster.target"


def test_the_manuals_examples_run(pytester, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    blocks = [
        b for page in pages for b in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
    ]
    # The others are fragments. A whole program runs when its module is collected.
    whole = [
        block
        for block in blocks
        if ("def test_" in block or "simcluster.Cluster(" in block)
        and NEEDS_THE_USERS_OWN_CODE not in block
    ]
    pytester.makepyfile(**{f"test_{n}": f"import pytest\n{code}" for n, code in enumerate(whole)})
    tests = sum(block.count("def test_") for block in whole)
    assert tests
    pytester.runpytest_subprocess().assert_outcomes(passed=tests)
