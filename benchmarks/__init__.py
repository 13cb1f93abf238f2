"""simcluster beside stock TensorFlow servers: `python scripts/offline.py python -m benchmarks`."""
