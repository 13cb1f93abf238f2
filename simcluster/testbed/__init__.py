"""Clusters of real processes on this host, and what a test does to them."""
