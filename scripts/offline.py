"""Run a command in a network namespace that has only loopback.

Stock TensorFlow servers listen on every interface, so tests and benchmarks start them only there.
Where the system has no such namespaces, the command runs as it is, and skips or refuses that part.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

UNSHARE = ["unshare", "--user", "--map-root-user", "--net"]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def is_offline() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def can_unshare() -> bool:
    return bool(shutil.which("unshare")) and not subprocess.run([*UNSHARE, "true"]).returncode


def main(command: list[str]) -> None:
    if command[0] == "--inside":
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        command = command[1:]
    elif can_unshare():
        command = [*UNSHARE, sys.executable, __file__, "--inside", *command]
    elif os.environ.get("CI"):
        sys.exit("CI must be able to make network namespaces, to run stock servers")
    else:
        print("Network namespaces are not available, so no stock server can run.", file=sys.stderr)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
