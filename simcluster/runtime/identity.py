"""Who a task is, and who the others are."""

from __future__ import annotations

import secrets
from collections.abc import Mapping

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.names import Address, Peer, long_name
from simcluster.wire.config_pb2 import ClusterDef, DeviceAttributes, ServerDef

OUR_DEVICE = "simcluster"
"""How a master tells our tasks from stock ones."""
MAX_DEVICES = 1024
_MEMORY_LIMIT = 256 << 20
"""What TensorFlow reports for a CPU. It limits nothing."""


Roster = dict[str, Peer]
"""Tasks under the names that a session's graph uses. Each peer has its cluster's own name."""


class Identity:
    def __init__(self, server_def: ServerDef) -> None:
        if server_def.protocol not in ("", "grpc"):
            raise InvalidArgumentError(f"the protocol {server_def.protocol!r} is not 'grpc'")
        if server_def.replica:
            raise UnimplementedError("a ServerDef.replica other than 0 is not supported")
        self.config = server_def.default_session_config
        self.job = server_def.job_name
        self.name = f"{self.job}:{server_def.task_index}"
        self.roster = {name: Peer(name, a) for name, a in _addresses(server_def.cluster).items()}
        self.me = peer_in(self.roster, self.name)
        self.filters = [
            text
            for job in server_def.cluster_device_filters.jobs
            if job.name == self.job and server_def.task_index in job.tasks
            for text in job.tasks[server_def.task_index].device_filters
        ]
        self.incarnation = secrets.randbits(63) + 1
        count = self.config.device_count.get("CPU", 1)
        if not 1 <= count <= MAX_DEVICES:
            raise InvalidArgumentError(f"device_count of CPU must be 1 to {MAX_DEVICES}: {count}")
        self.devices = [
            DeviceAttributes(
                name=f"{long_name(self.name)}/device:CPU:{unit}",
                device_type="CPU",
                memory_limit=_MEMORY_LIMIT,
                incarnation=self.incarnation + unit,
                physical_device_desc=OUR_DEVICE,
                xla_global_id=-1,
            )
            for unit in range(count)
        ]

    def owns(self, incarnation: int) -> bool:
        return 0 <= incarnation - self.incarnation < len(self.devices)

    def roster_for(self, cluster: ClusterDef) -> Roster:
        """A session may bring a cluster of its own, in which the tasks have other names."""
        if not cluster.job:
            return self.roster
        known = {peer.address.numeric: peer for peer in self.roster.values()}
        roster: Roster = {}
        names: dict[Address, str] = {}
        for name, address in _addresses(cluster).items():
            if (other := names.setdefault(address.numeric, name)) != name:
                raise InvalidArgumentError(f"cluster_def puts both {other} and {name} at {address}")
            roster[name] = known.get(address.numeric) or Peer(name, address)
        return roster


def peer_in(roster: Roster, task: str) -> Peer:
    if task not in roster:
        raise InvalidArgumentError(f"there is no task {task}; the tasks are {', '.join(roster)}")
    return roster[task]


def cluster_def(spec: Mapping[str, Mapping[int, str]]) -> ClusterDef:
    cluster = ClusterDef()
    for job, tasks in spec.items():
        cluster.job.add(name=job, tasks=tasks)
    return cluster


def _addresses(cluster: ClusterDef) -> dict[str, Address]:
    return {
        f"{job.name}:{index}": Address.parse(job.tasks[index])
        for job in cluster.job
        for index in sorted(job.tasks)
    }
