"""What runs inside a task. It does not know who started it."""
