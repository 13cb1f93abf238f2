"""Graphs: the builder, whose names are exported here, and the form that the runtime works on."""

from simcluster.graph.builder import *  # noqa: F403
