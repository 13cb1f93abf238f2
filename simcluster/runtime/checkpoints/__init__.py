"""Checkpoints in TensorFlow's format: an index file and data files that share a prefix."""

from simcluster.runtime.checkpoints.bundle import merge, restore, save

__all__ = ["merge", "restore", "save"]
