"""The gRPC face of a task, and the process around it."""
