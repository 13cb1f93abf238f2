"""The executor: a partition is compiled once to Python code, and each step runs that code."""
