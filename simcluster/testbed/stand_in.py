"""Answer at the addresses of tasks that are gone for good.

TensorFlow's client waits for ever, in native code, for a master that does not listen, and its
training loops retry UNAVAILABLE and ABORTED. CANCELLED ends both.
"""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import types
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from simcluster import system
from simcluster.names import Address
from simcluster.runtime.transport.remote import UNLIMITED_MESSAGES


def stand_in_for(addresses: Iterable[str], reason: str) -> Any:
    """A gRPC server that refuses every call."""
    refuse = grpc.stream_stream_rpc_method_handler(
        lambda _, context: context.abort(grpc.StatusCode.CANCELLED, reason)
    )
    server = grpc.server(
        ThreadPoolExecutor(1, "simcluster stand-in"),
        [types.SimpleNamespace(service=lambda _: refuse)],
        options=(*UNLIMITED_MESSAGES, ("grpc.so_reuseport", int(system.shares_held_port()))),
    )
    for address in addresses:
        # The other addresses are still worth having.
        with contextlib.suppress(RuntimeError):
            server.add_insecure_port(address)
    server.start()
    return server


def close_stock_sessions(addresses: Iterable[str]) -> None:
    """Close TensorFlow's sessions with those masters now, while a stand-in answers.

    Left to the garbage collector or to the interpreter's exit, closing them would never return.
    """
    gone = {Address.parse(address) for address in addresses}
    v1 = sys.modules["tensorflow"].compat.v1
    for item in gc.get_objects():
        if issubclass(type(item), v1.Session | v1.InteractiveSession):
            # Closing reports the stand-in's answer, and a local session has no address.
            with contextlib.suppress(Exception):
                if Address.parse(os.fsdecode(item.sess_str)).numeric in gone:
                    item.close()
