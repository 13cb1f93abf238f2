"""Wherever a save is stopped, the prefix holds the whole old or the whole new checkpoint."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from simcluster.errors import NotFoundError, ResourceExhaustedError
from simcluster.runtime.checkpoints import merge, restore, save
from simcluster.runtime.disk import Disk

NAMES = "ab"
LAYOUTS = pytest.mark.parametrize(("before", "after"), [(1, 1), (2, 2), (1, 2), (2, 1)])

STOPPING_SAVE = """
import sys
import numpy as np
from simcluster.runtime.checkpoints import save
from simcluster.runtime.disk import Disk

def hook(path, operation):
    if path.endswith(".index") and operation == sys.argv[2]:
        print(flush=True)
        input()

root = sys.argv[1]
save(Disk("ps:1", [root], None, hook), root + "/model", [(n, "", np.full(8, 2)) for n in "ab"])
"""


def save_version(root, version, shards, hook=None):
    disk = Disk("ps:0", [root], before_write=hook)
    triples = [(name, "", np.full(8, version)) for name in NAMES]
    if shards == 1:
        save(disk, f"{root}/model", triples)
        return
    parts = [f"{root}/model_temp/{name}" for name in NAMES]
    for part, triple in zip(parts, triples, strict=True):
        save(disk, part, [triple])
    merge(disk, parts, f"{root}/model", delete_dirs=True, allow_missing=False)


def version_in(root):
    values = restore(Disk("ps:0", [root]), f"{root}/model", [(name, "") for name in NAMES])
    (version,) = np.unique(values)
    return version


def final_files(shards):
    return [*(f"model.data-{n:05}-of-{shards:05}" for n in range(shards)), "model.index"]


def states_during_save(root, version, shards):
    """Copies of the directory at each boundary: what a kill leaves, with no clean-up run."""
    states = []

    def snapshot(path, operation):
        states.append(shutil.copytree(root, root.with_name(f"{root.name}-{len(states)}")))

    save_version(root, version, shards, snapshot)
    return states


@pytest.fixture
def root(tmp_path):
    (tmp_path / "run").mkdir()
    return tmp_path / "run"


@LAYOUTS
def test_a_kill_at_each_boundary_and_again_in_the_next_save(root, before, after):
    save_version(root, 1, before)
    states = states_during_save(root, 2, after)
    versions = list(map(version_in, states))
    assert versions == sorted(versions)
    assert set(versions) == {1, 2}
    for state, version in zip(states, versions, strict=True):
        assert set(map(version_in, states_during_save(state, 3, after))) == {version, 3}
        assert sorted(os.listdir(state)) == final_files(after)
        assert version_in(state) == 3


@pytest.mark.parametrize("shards", [1, 2])
def test_a_first_save_shows_no_index_until_it_is_whole(root, shards):
    for state in states_during_save(root, 1, shards):
        if (state / "model.index").exists():
            assert set(final_files(shards)) <= set(os.listdir(state))
            assert version_in(state) == 1
        else:
            with pytest.raises(NotFoundError):
                version_in(state)


@LAYOUTS
@pytest.mark.parametrize("torn", [False, True])
def test_a_disk_that_fills_at_each_boundary(root, before, after, torn):
    def fail():
        raise OSError(errno.ENOSPC, "No space left on device")

    def full_from(boundary):
        calls = itertools.count()
        return lambda *_: None if next(calls) < boundary else fail if torn else fail()

    save_version(root, 1, before)
    versions = []
    for boundary, state in enumerate(states_during_save(root, 2, after)):
        shutil.rmtree(state)
        save_version(state, 1, before)
        with pytest.raises(ResourceExhaustedError, match=r"ps:0 .*model"):
            save_version(state, 2, after, full_from(boundary))
        versions.append(version_in(state))
        files = sorted(path.name for path in state.glob("model.*"))
        assert files == final_files(before if versions[-1] == 1 else after)
        assert not [path for path in state.rglob("*") if path.suffix in (".new", ".old")]
    assert set(versions) == {1, 2}


def test_faults_see_final_names(root):
    calls = []
    save_version(root, 1, 1, lambda *call: calls.append(call))
    paths = [str(root / name) for name in final_files(1)]
    assert calls == [(path, operation) for operation in ("write", "rename") for path in paths]


def start_save_that_stops(root, operation):
    command = [sys.executable, "-c", STOPPING_SAVE, str(root), operation]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_sigkill_just_before_the_commit(root):
    save_version(root, 1, 1)
    with start_save_that_stops(root, "rename") as saver:
        saver.stdout.readline()
        saver.kill()
    assert saver.returncode == -signal.SIGKILL
    assert version_in(root) == 1
    save_version(root, 3, 1)
    assert sorted(os.listdir(root)) == final_files(1)


def test_a_save_spares_the_files_of_another_in_progress(root):
    with start_save_that_stops(root, "write") as saver:
        saver.stdout.readline()
        save_version(root, 1, 1)
        saver.communicate(b"\n")
    assert saver.returncode == 0
    assert version_in(root) == 2
    assert sorted(os.listdir(root)) == final_files(1)
