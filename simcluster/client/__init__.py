"""Our own clients. None needs TensorFlow."""
