"""Test distributed training on a real local cluster."""
