"""What a step's options ask to be told, besides its results."""

from __future__ import annotations

from simcluster.runtime.master.plan import Plan
from simcluster.wire.config_pb2 import ConfigProto, RunMetadata, RunOptions
from simcluster.wire.worker_pb2 import ExecutorOpts


class Report:
    def __init__(self, plan: Plan, config: ConfigProto, options: RunOptions) -> None:
        self._plan, self._config, self._options = plan, config, options
        every, after = (
            config.graph_options.build_cost_model,
            config.graph_options.build_cost_model_after,
        )
        self._wants_shapes = options.output_partition_graphs and config.graph_options.infer_shapes
        self.executor_options = ExecutorOpts(
            record_timeline=options.trace_level != RunOptions.NO_TRACE or self._wants_shapes,
            record_costs=every > 0 and plan.runs > after and (plan.runs - after) % every == 0,
            thread_pool=options.inter_op_thread_pool,
            report_tensor_allocations_upon_oom=options.report_tensor_allocations_upon_oom,
        )

    def complete(self, metadata: RunMetadata) -> None:
        graph = self._plan.graph
        if self._options.output_partition_graphs:
            metadata.partition_graphs.extend(graph.export(part) for part in graph.parts.values())
            if self._wants_shapes:
                _annotate_shapes(metadata)
            if self._options.trace_level != RunOptions.NO_TRACE:
                metadata.function_graphs.add(
                    partition_graphs=metadata.partition_graphs,
                    pre_optimization_graph=graph.export(graph.pruned),
                    post_optimization_graph=graph.export(graph.optimised),
                )
        if self._options.trace_level == RunOptions.NO_TRACE:
            metadata.ClearField("step_stats")
        if self._config.experimental.HasField("session_metadata"):
            metadata.session_metadata.CopyFrom(self._config.experimental.session_metadata)


def _annotate_shapes(metadata: RunMetadata) -> None:
    ran = {n.node_name: n for device in metadata.step_stats.dev_stats for n in device.node_stats}
    for graph_def in metadata.partition_graphs:
        for node in graph_def.node:
            if node.name in ran:
                shapes = (output.tensor_description.shape for output in ran[node.name].output)
                node.attr["_output_shapes"].list.shape.extend(shapes)
