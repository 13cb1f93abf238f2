"""Faults and triggers as plain data. Tests import the triggers from here."""

from simcluster.faults.triggers import Trigger, after, log, op, rpc, step, tensor, write

__all__ = ["Trigger", "after", "log", "op", "rpc", "step", "tensor", "write"]
