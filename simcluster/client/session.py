"""Run a graph on a cluster."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from simcluster.client.channel import Channel, open_channel
from simcluster.client.feeds import FeedTypes
from simcluster.errors import StatusError, UsageError
from simcluster.graph.builder.core import Graph, Operation, Tensor, default_graph
from simcluster.graph.graphdef import export_graph, import_graph
from simcluster.wire import master_pb2 as pb
from simcluster.wire.config_pb2 import ConfigProto, RunOptions
from simcluster.wire.graph_pb2 import GraphDef
from simcluster.wire.messages import as_message

_CLOSE_SECONDS = 1.5
_RESET_SECONDS = 15.0
_GRACE_SECONDS = 1.0
"""The master enforces a timeout and explains it. We give up on the master this much later."""


class Session:
    """A graph on a master. Its methods may be called from several threads.

    `target` is "grpc://host:port" or "host:port"; "" or "local" runs the graph in this process.
    `graph` is a `simcluster.graph.Graph`, which may keep growing, or a GraphDef or its bytes.
    Without one, the session takes the graph of its first fetch.
    """

    def __init__(self, target: str = "", graph: Any = None, config: Any = None) -> None:
        self.target = target
        self._config = as_message(ConfigProto, config)
        self._graph: Graph | None = None
        self._unsent: list[GraphDef] = []
        self._feed_types = FeedTypes()
        self._sent_nodes = self._version = 0
        self._handle: list[str] = []
        self._lock = threading.Lock()
        if isinstance(graph, Graph):
            self._graph = graph
        elif graph is not None:
            self._unsent.append(as_message(GraphDef, graph))
            self._feed_types.learn(import_graph(self._unsent[0]).values())
        self._channel = open_channel(target, self._config)
        self._close = weakref.finalize(self, _close, self._channel, self._handle)
        self._close.atexit = False

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def extend(self, graph_def: Any) -> None:
        """Add the nodes of a GraphDef. If they are refused, the session stays as it was."""
        message, patience = as_message(GraphDef, graph_def), self._patience(0)
        nodes = import_graph(message).values()
        with self._lock:
            self._send_pending(patience)
            self._send(message, patience)
            self._feed_types.learn(nodes)

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        *,
        timeout: float | None = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        """Run one step. The result has the form of `fetches`, with None for each operation.

        `fetches` holds tensors, operations and their names ("loss:0", "train"), nested in lists,
        tuples and dicts. `options` is a RunOptions; a RunMetadata given is filled in.
        """
        request = pb.RunStepRequest()
        tensors: dict[str, Any] = {}
        _map_nested(fetches, functools.partial(self._add_fetch, request, tensors))
        request.fetch.extend(tensors)
        feeds = [(self._name(key), value) for key, value in feed_dict.items()] if feed_dict else []
        if options is not None:
            request.options.CopyFrom(as_message(RunOptions, options))
        if timeout is not None and timeout != math.inf:
            request.options.timeout_in_ms = max(round(timeout * 1000), 1)
        patience = self._patience(request.options.timeout_in_ms)
        request.session_handle = self._synchronise(patience)
        arrays = [self._feed_types.convert(name, value) for name, value in feeds]
        for name, _ in feeds:
            request.feed.add(name=name)
        response, results = self._channel.call("RunStep", request, arrays, patience)
        if run_metadata is not None:
            run_metadata.ParseFromString(response.metadata.SerializeToString())
        for entry, array in zip(response.tensor, results, strict=True):
            tensors[entry.name] = array if array.ndim else array[()]
        return _map_nested(fetches, lambda fetch: tensors.get(getattr(fetch, "name", fetch)))

    def list_devices(self) -> list[str]:
        patience = self._patience(0)
        request = pb.ListDevicesRequest(session_handle=self._synchronise(patience))
        response, _ = self._channel.call("ListDevices", request, (), patience)
        return [device.name for device in (*response.local_device, *response.remote_device)]

    def close(self) -> None:
        """Cancel the running steps. This takes at most two seconds, whatever state tasks are in."""
        self._close()

    def abandon(self) -> None:
        """Close without telling the master, which is known to be gone."""
        self._handle.clear()
        self._close()

    @staticmethod
    def reset(target: str, containers: Sequence[str] = ()) -> None:
        """Close the master's sessions, and clear the default container or the named ones."""
        with contextlib.closing(open_channel(target, ConfigProto())) as channel:
            channel.call("Reset", pb.ResetRequest(container=containers), (), _RESET_SECONDS)

    def _add_fetch(self, request: pb.RunStepRequest, tensors: dict[str, Any], fetch: Any) -> None:
        name = self._name(fetch)
        if ":" in name:
            tensors[name] = None
        else:
            request.target.append(name)

    def _name(self, item: Any) -> str:
        if isinstance(item, str):
            return item
        if not isinstance(item, Tensor | Operation):
            raise UsageError(f"expected a tensor, an operation or a name like 'loss:0': {item!r}")
        if self._graph is None and not self._feed_types:
            self._graph = item.graph
        if item.graph is not self._graph:
            raise UsageError(f"{item.name} is not in this session's graph")
        return item.name

    def _patience(self, timeout_in_ms: int) -> float | None:
        timeout_in_ms = timeout_in_ms or self._config.operation_timeout_in_ms
        return timeout_in_ms / 1000 + _GRACE_SECONDS if timeout_in_ms > 0 else None

    def _synchronise(self, patience: float | None) -> str:
        """Bring the master's copy of the graph up to date, and return the session's handle."""
        with self._lock:
            if self._graph is None and not self._feed_types and default_graph().nodes:
                self._graph = default_graph()
            self._send_pending(patience)
            if not self._handle:
                self._send(GraphDef(), patience)
        return self._handle[0]

    def _send_pending(self, patience: float | None) -> None:
        if not self._close.alive:
            raise UsageError("the session is closed")
        if self._graph is not None and (new := self._graph.nodes[self._sent_nodes :]):
            self._feed_types.learn(new)
            self._unsent.append(export_graph(new))
            self._sent_nodes += len(new)
        while self._unsent:
            self._send(self._unsent[0], patience)
            del self._unsent[0]

    def _send(self, graph_def: GraphDef, patience: float | None) -> None:
        if not self._handle:
            create = pb.CreateSessionRequest(
                graph_def=graph_def, config=self._config, target=self.target
            )
            response, _ = self._channel.call("CreateSession", create, (), patience)
            self._handle.append(response.session_handle)
            self._version = response.graph_version
            return
        extend = pb.ExtendSessionRequest(
            session_handle=self._handle[0], graph_def=graph_def, current_graph_version=self._version
        )
        response, _ = self._channel.call("ExtendSession", extend, (), patience)
        self._version = response.new_graph_version


def _close(channel: Channel, handles: list[str]) -> None:
    with contextlib.closing(channel), contextlib.suppress(StatusError):
        for handle in handles:
            request = pb.CloseSessionRequest(session_handle=handle)
            channel.call("CloseSession", request, (), _CLOSE_SECONDS)


def _map_nested(structure: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(structure, dict):
        return {key: _map_nested(item, function) for key, item in structure.items()}
    if isinstance(structure, list | tuple):
        items = [_map_nested(item, function) for item in structure]
        return getattr(structure, "_make", type(structure))(items)
    return function(structure)
