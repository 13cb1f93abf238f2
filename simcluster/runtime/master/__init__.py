"""The master service: it turns a client's graph into partitions and drives their steps."""
