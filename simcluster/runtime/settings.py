"""Refuse the settings that would change what a step does and that we do not have."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.wire.config_pb2 import ConfigProto, RunOptions


def check_config(config: ConfigProto) -> None:
    if config.rpc_options.compression_algorithm not in ("", "deflate", "gzip"):
        raise InvalidArgumentError("rpc_options.compression_algorithm must be 'deflate' or 'gzip'")


def check_run_options(options: RunOptions, config: ConfigProto) -> None:
    if options.debug_options.debug_tensor_watch_opts:
        raise UnimplementedError("RunOptions.debug_options is not supported")
