"""How messages travel: over Unix sockets and shared memory on one host, else over gRPC."""
