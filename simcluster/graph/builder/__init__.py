"""Build graphs with numpy's vocabulary. `docs/graphs.md` is the manual."""

from simcluster.graph.builder.core import (
    Graph,
    Operation,
    Tensor,
    default_graph,
    reset_default_graph,
)

__all__ = ["Graph", "Operation", "Tensor", "default_graph", "reset_default_graph"]
