"""Start a task's runtime and its listeners."""

from __future__ import annotations

from collections.abc import Callable

from simcluster.errors import PermissionDeniedError
from simcluster.names import Address
from simcluster.runtime.task import TaskOptions, TaskRuntime
from simcluster.runtime.transport import local
from simcluster.services.grpc_server import GrpcServer
from simcluster.wire.config_pb2 import ServerDef


def start_task(
    server_def: ServerDef, options: TaskOptions, fire: Callable[[int], None] = lambda _: None
) -> TaskRuntime:
    """Call this on the event loop that is to serve. When it returns, the task can be called."""
    runtime = TaskRuntime(server_def, options, fire)
    address = runtime.identity.me.address
    if not address.is_loopback:
        raise PermissionDeniedError(
            f"{runtime.identity.name} would listen on {address}. Calls are not authenticated, "
            "so only loopback addresses such as 127.0.0.1 are allowed"
        )
    listening = Address(address.numeric.host, server_def.port or address.port)
    # Until the loop runs again nothing is served, so no caller sees one listener without the other.
    GrpcServer(listening, runtime, server_def.default_session_config.rpc_options)
    if runtime.same_host:
        local.listen(listening, runtime.peers.arena, runtime)
    return runtime
