import errno
import os
from pathlib import Path

import pytest

from simcluster import errors
from simcluster.runtime.disk import Disk

OPERATIONS = {
    "read": lambda disk, path: disk.read(path),
    "exists": lambda disk, path: disk.exists(path),
    "size": lambda disk, path: disk.size(path),
    "list": lambda disk, path: disk.names_in(path),
    "write": lambda disk, path: disk.write(path, [b"x"]),
    "remove": lambda disk, path: disk.remove(path),
    "remove directory": lambda disk, path: disk.remove_if_empty(path),
    "rename to": lambda disk, path: disk.rename("own", path),
    "rename from": lambda disk, path: disk.rename(path, "new"),
    "link to": lambda disk, path: disk.link("own", path),
    "link from": lambda disk, path: disk.link(path, "new"),
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "root"
    root.mkdir()
    (root / "own").write_bytes(b"own")
    monkeypatch.chdir(root)
    return root


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize(
    "path", ["../root2/file", "door/file", "door/../root2/file", "alias", "../root2/way_in"]
)
def test_paths_stay_inside_the_roots(root, tmp_path, operation, path):
    outside = tmp_path / "root2"
    outside.mkdir()
    (outside / "file").write_bytes(b"kept")
    (outside / "way_in").symlink_to(root / "own")
    (root / "door").symlink_to(outside)
    (root / "alias").symlink_to(outside / "file")
    with pytest.raises(errors.PermissionDeniedError) as raised:
        OPERATIONS[operation](Disk("ps:0", [root]), path)
    assert all(part in raised.value.message for part in ("ps:0", path, str(root)))
    assert (outside / "file").read_bytes() == b"kept"


def test_links_within_the_roots_work(root, tmp_path):
    (tmp_path / "shortcut").symlink_to(root)
    (root / "alias").symlink_to("own")
    disk = Disk("ps:0", [tmp_path / "shortcut"])
    assert disk.read("alias") == b"own"
    disk.remove("alias")
    assert os.listdir(root) == ["own"]


def test_urls_are_not_taken_for_relative_paths(root):
    with pytest.raises(errors.UnimplementedError, match="ram://model"):
        Disk("ps:0", [root]).write("ram://model", [b"x"])


def test_a_private_disk_is_seen_only_by_its_task(root, tmp_path):
    Disk("ps:0", [root], tmp_path / "ps0").write("new/file", [b"a", b"b"])
    assert Disk("ps:0", [root], tmp_path / "ps0").read(f"{root}/new/file") == b"ab"
    assert os.listdir(root) == ["own"]
    other = Disk("ps:1", [root], tmp_path / "ps1")
    with pytest.raises(errors.NotFoundError, match="ps:1 cannot read 'new/file' on its private"):
        other.read("new/file")
    with pytest.raises(errors.PermissionDeniedError):
        other.read(f"{tmp_path}/ps0{root}/new/file")


@pytest.mark.parametrize(
    ("number", "error"),
    [
        (errno.ENOSPC, errors.ResourceExhaustedError),
        (errno.EDQUOT, errors.ResourceExhaustedError),
        (errno.EROFS, errors.PermissionDeniedError),
        (errno.EIO, errors.UnknownError),
    ],
)
def test_failures_name_the_task_and_the_final_path(root, number, error):
    disk = Disk("ps:0", [root], before_write=raising(OSError(number, "reason")))
    with pytest.raises(error, match="ps:0 cannot write 'file': reason"):
        disk.write("scratch", [b"x"], final="file")
    assert os.listdir(root) == ["own"]


def test_the_hook_is_called_once_before_each_change(root):
    calls = []
    disk = Disk("ps:0", [root], None, lambda *call: calls.append((*call, len(os.listdir()))))
    disk.write("a", [b"x", b"y"], final="file")
    disk.link("a", "b", final="file")
    disk.rename("b", "file")
    disk.remove("file")
    disk.without_faults().remove("a")
    expected = [("write", 1), ("rename", 2), ("rename", 3), ("remove", 3)]
    assert calls == [(str(root / "file"), *rest) for rest in expected]


def test_a_torn_write_has_flushed_half(root):
    def tear():
        raise errors.AbortedError((root / "file").read_text())

    with pytest.raises(errors.AbortedError, match=r": abcd$"):
        Disk("ps:0", [root], None, lambda *_: tear).write("file", [b"abc", b"def", b"gh"])


def test_link_copies_across_file_systems(root, monkeypatch):
    monkeypatch.setattr(Path, "hardlink_to", raising(OSError(errno.EXDEV, "cross-device")))
    Disk("ps:0", [root]).link("own", "copy")
    assert (root / "copy").read_bytes() == b"own"


def test_an_empty_root_is_not_removed(root):
    (root / "own").unlink()
    Disk("ps:0", [root]).remove_if_empty(".")
    assert root.exists()
