"""The thread settings of a session.

A task runs one kernel at a time, on one thread, unless a session asks for more. Then the costly
kernels, which keep no state and release the interpreter's lock, run beside one another.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.wire.config_pb2 import ConfigProto

COSTLY_OPS = ("MatMul", "BatchMatMul", "Conv", "DepthwiseConv", "Einsum", "FusedBatchNorm")
"""Prefixes of op types."""
MAX_THREADS = 256


class Threads:
    """A task's pools."""

    def __init__(self) -> None:
        self._named: dict[str, tuple[int, ThreadPoolExecutor | None]] = {}
        self._blas_threads = 0
        self._restore_blas: Callable[[], None] = lambda: None

    def pools_for(self, config: ConfigProto) -> list[ThreadPoolExecutor | None]:
        """The pools that a step can choose from. None is the task's own thread."""
        if config.session_inter_op_thread_pool:
            return [
                self._pool(
                    pool.num_threads or config.inter_op_parallelism_threads, pool.global_name
                )
                for pool in config.session_inter_op_thread_pool
            ]
        size = config.inter_op_parallelism_threads
        return [self._pool(size, "" if config.use_per_session_threads else f"inter-op {size}")]

    def use_within_kernels(self, count: int) -> None:
        """How many threads one matrix product may use. 0 is what the process started with."""
        if count != self._blas_threads:
            self._restore_blas()
            self._blas_threads = count
            if count > 0:
                limit = _blas().limit(limits=min(count, os.cpu_count() or 1))
                self._restore_blas = limit.restore_original_limits

    def _pool(self, size: int, name: str) -> ThreadPoolExecutor | None:
        if name in self._named:
            known_size, pool = self._named[name]
            if known_size != size:
                raise InvalidArgumentError(
                    f"Pool {name} configured previously with num_threads={known_size}; "
                    f"cannot re-configure with num_threads={size}"
                )
            return pool
        quiet = functools.partial(np.seterr, all="ignore")
        pool = (
            ThreadPoolExecutor(min(size, MAX_THREADS), name or "inter-op", quiet)
            if size > 1
            else None
        )
        if name:
            self._named[name] = size, pool
        return pool


@functools.cache
def _blas() -> Any:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()
