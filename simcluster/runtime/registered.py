"""A partition that a master has registered with this task."""

from __future__ import annotations

from concurrent.futures import Executor

from simcluster.graph.form import Node
from simcluster.graph.graphdef import import_graph
from simcluster.graph.lower import LoweredGraph
from simcluster.graph.partition import PUSHED
from simcluster.graph.verify import verify_edges, verify_ops
from simcluster.kernels.control import RECEIVES, SENDS
from simcluster.names import task_of
from simcluster.runtime.collectives import leader_of
from simcluster.runtime.context import GraphContext, SessionState
from simcluster.runtime.disk import Disk
from simcluster.runtime.identity import Roster, peer_in
from simcluster.runtime.program.code import Program
from simcluster.runtime.program.compiler import compile_partition
from simcluster.runtime.step import Edge, Steps
from simcluster.wire import keys
from simcluster.wire.config_pb2 import ConfigProto
from simcluster.wire.graph_pb2 import GraphDef


class RegisteredGraph:
    def __init__(
        self,
        graph_def: GraphDef,
        config: ConfigProto,
        roster: Roster,
        state: SessionState,
        steps: Steps,
        disk: Disk,
    ) -> None:
        lowered = LoweredGraph()
        lowered.library.add(graph_def.library.function)
        lowered.extend(import_graph(graph_def).values())
        nodes = self._nodes = lowered.nodes
        verify_edges(nodes)
        verify_ops(nodes)
        self.feeds = {
            keys.key_outside_loops(node.attrs)
            for node in nodes.values()
            if node.op in RECEIVES and node.attrs.get("client_terminated")
        }
        self.kernel_threads = max(config.intra_op_parallelism_threads, 0)
        self._pools = steps.threads.pools_for(config)
        self._roster = roster
        self._consumers = {
            source: name for name in reversed(nodes) for source in nodes[name].predecessors()
        }
        leader = config.experimental.collective_group_leader
        self._context = GraphContext(
            state,
            steps,
            disk,
            lambda name: nodes[name].device,
            lambda: leader_of(roster, leader),
            any(self._pools),
        )
        self._programs: dict[bool, Program] = {}
        # A kernel that refuses its attributes does so now, before any task has run a step.
        self.program(observed=False)

    def program(self, *, observed: bool) -> Program:
        if observed not in self._programs:
            self._programs[observed] = compile_partition(
                self._nodes, self._context, self._edge, observed=observed
            )
        return self._programs[observed]

    def pool(self, index: int) -> Executor | None:
        return self._pools[index] if 0 <= index < len(self._pools) else None

    def forget_resources(self) -> None:
        """Programs hold the variables and queues that they use."""
        self._programs.clear()

    def _edge(self, node: Node) -> Edge:
        key = keys.Key.parse(keys.key_outside_loops(node.attrs))
        far_end = task_of(key.receiver if node.op in SENDS else key.sender)
        peer = None if node.attrs.get("client_terminated") else peer_in(self._roster, far_end)
        consumer = self._consumers.get(node.name, node.name)
        if consumer.startswith("_"):
            # Partitioning added it; the next one is the user's.
            consumer = self._consumers.get(consumer, consumer)
        return Edge(key, peer, node.attrs.get(PUSHED, False), consumer)
