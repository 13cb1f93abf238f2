"""Every call that differs between Linux and other Unix systems."""

from __future__ import annotations

import contextlib
import functools
import os
import resource
import signal
import socket
import struct
import sys
import tempfile
from typing import Any

LINUX = sys.platform == "linux"

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_SOL_LOCAL, _LOCAL_PEERCRED = 0, 1


@functools.cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)


def die_with_parent(parent: int) -> None:
    """Have the kernel kill this process, even a stopped one, when its parent exits."""
    if LINUX:
        _libc().prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def adopt_orphans() -> None:
    """Become the parent of descendants that lose theirs, even if they have left our session."""
    if LINUX:
        _libc().prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children() -> set[int]:
    """Those of the main thread, adopted ones included, where the system tells."""
    if LINUX:
        path = f"/proc/self/task/{os.getpid()}/children"
        with contextlib.suppress(OSError), open(path, "rb") as file:
            return set(map(int, file.read().split()))
    return set()


def kill_group(leader: int) -> None:
    # macOS refuses to signal a group of zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def allow_many_descriptors() -> None:
    """Each peer takes a few, so a large cluster passes the usual soft limit of 256 or 1024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = 65536 if LINUX else 10240
    wanted = most if hard == resource.RLIM_INFINITY else min(hard, most)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def keep_freed_memory() -> None:
    """Stop malloc from returning each step's arrays to the kernel and faulting them in again."""
    if LINUX and (mallopt := getattr(_libc(), "mallopt", None)):
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    if LINUX and (trim := getattr(_libc(), "malloc_trim", None)):
        trim(0)


def wait_until_stopped(child: int) -> None:
    """Return once SIGSTOP has taken hold of a child, or it has exited. It is not reaped."""
    if hasattr(os, "waitid"):
        os.waitid(os.P_PID, child, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


def anonymous_file(size: int) -> int:
    """A sparse file with no name, which vanishes with the last process that has it."""
    if LINUX:
        descriptor = os.memfd_create("simcluster")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, size)
    return descriptor


def free_pages(mapping: object, offset: int, size: int) -> None:
    """Give the memory behind a part of an anonymous file's mapping back."""
    if LINUX:
        import mmap

        assert isinstance(mapping, mmap.mmap)
        mapping.madvise(mmap.MADV_REMOVE, offset, size)


def hold_port(host: str) -> socket.socket:
    """Bind a free port without listening: no one else is given it, and a task can listen on it."""
    holder = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR if LINUX else socket.SO_REUSEPORT, 1)
    try:
        holder.bind((host, 0))
    except OSError:
        holder.close()
        raise
    return holder


def shares_held_port() -> bool:
    """Whether a server needs SO_REUSEPORT to listen on a held port."""
    return not LINUX


def local_socket_name(address: str) -> str:
    """Where the task with this TCP address takes connections from its own host."""
    if LINUX:
        # Abstract names leave no file behind and, like ports, belong to a network namespace.
        return f"\0simcluster/{os.getuid()}/{address}"
    return os.path.join(tempfile.gettempdir(), f"simcluster-{os.getuid()}-{address}")


def remove_local_socket(address: str) -> None:
    if not LINUX and os.path.lexists(name := local_socket_name(address)):
        os.unlink(name)


def peer_is_same_user(connection: socket.socket) -> bool:
    if LINUX:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    else:
        credentials = connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, 76)
    # Both structures have the user id second.
    return bool(struct.unpack_from("II", credentials)[1] == os.geteuid())
