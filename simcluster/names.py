"""Names of tasks, devices and addresses. A task's name is a string such as "worker:1"."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from simcluster.errors import InvalidArgumentError

CLIENT = "client"
"""Stands for every caller that is not a task."""

JOB_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_NUMBER = r"(\d{1,9}|\*)"
_SHORT_TASK = re.compile(rf"({JOB_NAME.pattern}):{_NUMBER}")
_JOB = re.compile(rf"job:({JOB_NAME.pattern}|\*)")
_NUMBERED = re.compile(rf"(replica|task):{_NUMBER}")
_UNIT = re.compile(rf"(?:device:([A-Za-z]\w*|\*)|((?i:cpu|gpu)))(?::{_NUMBER})?")
_IPV4_LOOPBACK = re.compile(r"127(\.(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])){3}")


class Device(NamedTuple):
    """A device, or a set of them: a field that is None is left open."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    type: str | None = None
    unit: int | None = None

    @staticmethod
    @functools.lru_cache(maxsize=4096)
    def parse(text: str) -> Device:
        """Read "/job:ps/task:0/device:CPU:0", any part of it, or "ps:0"."""
        if (short := _SHORT_TASK.fullmatch(text)) and not _UNIT.fullmatch(text):
            text = f"/job:{short[1]}/task:{short[2]}"
        fields: dict[str, str | None] = {}
        for part in filter(None, text.split("/")):
            if match := _JOB.fullmatch(part):
                fields["job"] = match[1]
            elif match := _NUMBERED.fullmatch(part):
                fields[match[1]] = match[2]
            elif match := _UNIT.fullmatch(part):
                fields |= {"type": (match[1] or match[2]).upper(), "unit": match[3]}
            else:
                raise InvalidArgumentError(
                    f"malformed device {text!r}; a valid one is '/job:worker/task:0/device:CPU:0'"
                )
        return Device._make(
            None if value in (None, "*") else int(value) if value.isdecimal() else value
            for value in (fields.get(name) or "*" for name in Device._fields)
        )

    @property
    def task_name(self) -> str:
        return f"{self.job}:{self.task}"

    def merged(self, inner: Device) -> Device:
        """The fields of `inner`, and ours where it leaves them open."""
        return Device._make(a if b is None else b for a, b in zip(self, inner, strict=True))

    def compatible(self, other: Device) -> bool:
        return all(a is None or b is None or a == b for a, b in zip(self, other, strict=True))

    def __str__(self) -> str:
        scopes = zip(("job", "replica", "task"), self, strict=False)
        text = "".join(f"/{scope}:{value}" for scope, value in scopes if value is not None)
        if self.type is None:
            return text
        return f"{text}/device:{self.type}:{'*' if self.unit is None else self.unit}"


@functools.lru_cache(maxsize=4096)
def task_of(device: str) -> str:
    return Device.parse(device).task_name


def long_name(task: str) -> str:
    """The form that TensorFlow prints, and looks for in error messages."""
    job, _, index = task.partition(":")
    return f"/job:{job}/replica:0/task:{index}"


class Address(NamedTuple):
    host: str
    port: int

    @staticmethod
    def parse(text: str) -> Address:
        """Read "host:port" or "[::1]:port", with or without "grpc://"."""
        host, _, port = text.strip().removeprefix("grpc://").rstrip("/").rpartition(":")
        if not host or not port.isdecimal() or not 0 < int(port) < 65536:
            raise InvalidArgumentError(f"malformed address {text!r}; try '127.0.0.1:2222'")
        return Address(host.strip("[]").lower(), int(port))

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "::1") or bool(_IPV4_LOOPBACK.fullmatch(self.host))

    @property
    def numeric(self) -> Address:
        """The same for the two ways to write the IPv4 loopback."""
        return Address("127.0.0.1", self.port) if self.host == "localhost" else self

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Peer(NamedTuple):
    """A task that can be called."""

    name: str
    address: Address
