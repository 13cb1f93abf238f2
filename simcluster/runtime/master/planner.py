"""A session's graph, and the passes that turn it into the partitions of one kind of step."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from simcluster.errors import InvalidArgumentError
from simcluster.graph.collector import collector_paused
from simcluster.graph.form import Nodes, Output, find
from simcluster.graph.functions import Library
from simcluster.graph.graphdef import export_graph, import_graph
from simcluster.graph.lower import LoweredGraph
from simcluster.graph.optimise import fold_constants, merge_duplicates
from simcluster.graph.order import in_order
from simcluster.graph.partition import Tasks, partition
from simcluster.graph.place import owns_state, place
from simcluster.graph.prune import feed_node, fetch_node, prune, reachable
from simcluster.graph.verify import verify_edges, verify_names, verify_ops
from simcluster.wire.config_pb2 import ConfigProto, OptimizerOptions
from simcluster.wire.dtypes import DType
from simcluster.wire.graph_pb2 import GraphDef

_DEFAULT_FOLDED_BYTES = 10 << 20


class Signature(NamedTuple):
    """What makes two steps the same kind."""

    feeds: tuple[str, ...]
    fetches: tuple[str, ...]
    targets: tuple[str, ...]
    connections: tuple[tuple[str, str], ...] = ()
    """Pairs of a tensor and the one that it replaces."""
    as_written: bool = False
    """No node is folded or merged away."""


@dataclass
class Partitioned:
    parts: dict[str, Nodes]
    feed_dtypes: list[DType]
    pruned: Nodes
    optimised: Nodes
    library: Library

    def export(self, nodes: Nodes) -> GraphDef:
        """One of these graphs, with the functions that it calls."""
        graph_def = export_graph(nodes.values())
        called = {node.attrs["f"].name for node in nodes.values() if node.op == "PartitionedCall"}
        graph_def.library.function.extend(self.library.definitions[name] for name in called)
        return graph_def

    def feeds_behind(self, fetch: int) -> set[int]:
        needed = reachable(self.optimised, [fetch_node(fetch)])
        return {index for index in range(len(self.feed_dtypes)) if feed_node(index) in needed}


class Planner:
    def __init__(self, config: ConfigProto) -> None:
        self._config = config
        options = config.graph_options.optimizer_options
        inline_all = options.opt_level == OptimizerOptions.L1 or options.do_function_inlining
        self._graph = LoweredGraph(inline_all=inline_all)
        self._placed: Nodes | None = None
        self._settled: dict[str, str] = {}
        self._logged: set[str] = set()
        self._numbers = itertools.count(1)

    @collector_paused()
    def extend(self, graph_def: GraphDef) -> None:
        """If the new nodes are refused, the graph stays as it was."""
        graph, added = self._graph.copy(), import_graph(graph_def)
        verify_names(added)
        graph.library.add(graph_def.library.function, graph_def.library.gradient)
        graph.extend(added.values())
        verify_edges(graph.nodes)
        graph.nodes = in_order(graph.nodes)
        self._graph, self._placed = graph, None

    @collector_paused()
    def plan(
        self,
        signature: Signature,
        devices: Mapping[str, int],
        can_push: Callable[[str], bool],
        ours: Collection[str] = (),
    ) -> Partitioned:
        """`devices` maps names to incarnations, the preferred device first."""
        options = self._config.graph_options
        nodes = self._graph.nodes
        if not options.place_pruned_graph:
            nodes = self._placed = self._placed or self._place(nodes, devices)
        if signature.connections:
            nodes = self._connect(nodes, signature.connections)
        feeds = [self._tensor(name) for name in signature.feeds]
        fetches = [self._tensor(name) for name in signature.fetches]
        pruned, roots, feed_dtypes = prune(nodes, feeds, fetches, signature.targets)
        pruned = in_order(pruned)
        verify_ops(pruned)
        if options.place_pruned_graph:
            pruned = self._place(pruned, devices)
        optimised = pruned
        if not signature.as_written:
            optimised = reachable(_optimise(pruned, options.optimizer_options), roots)
        bfloat16 = options.enable_bfloat16_sendrecv
        parts = partition(
            optimised, roots, Tasks(devices, can_push, ours), self._numbers, bfloat16=bfloat16
        )
        return Partitioned(parts, feed_dtypes, pruned, optimised, self._graph.library)

    def _tensor(self, name: str) -> Output:
        return self._graph.resolve(Output.parse(name))

    def _place(self, nodes: Nodes, devices: Mapping[str, int]) -> Nodes:
        soft = self._config.allow_soft_placement
        placed = place(nodes, list(devices), soft=soft, settled=self._settled)
        self._settled |= {name: node.device for name, node in placed.items() if owns_state(node)}
        if self._config.log_device_placement:
            for name, node in placed.items():
                if name not in self._logged:
                    print(f"{name}: ({node.op}): {node.device}")
            self._logged.update(placed)
        return placed

    def _connect(self, nodes: Nodes, connections: tuple[tuple[str, str], ...]) -> Nodes:
        replacements = {self._tensor(old): self._tensor(new) for new, old in connections}
        for old, new in replacements.items():
            dtypes = {find(nodes, name).output_dtype(port) for name, port in (old, new)}
            if len(dtypes) > 1:
                raise InvalidArgumentError(f"{new} cannot replace {old}: their types differ")
        return {
            name: replace(node, inputs=tuple(replacements.get(i, i) for i in node.inputs))
            for name, node in nodes.items()
        }


def _optimise(nodes: Nodes, options: OptimizerOptions) -> Nodes:
    by_default = options.opt_level == OptimizerOptions.L1
    if by_default or options.do_constant_folding:
        nodes = fold_constants(nodes, options.max_folded_constant_in_bytes or _DEFAULT_FOLDED_BYTES)
    if by_default or options.do_common_subexpression_elimination:
        nodes = merge_duplicates(nodes)
    return nodes
