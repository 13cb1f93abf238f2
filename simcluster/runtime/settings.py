"""Refuse settings that are invalid, or that would change what a step does and that we lack."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.names import Device
from simcluster.wire.config_pb2 import CallableOptions, ConfigProto, RunOptions


def check_config(config: ConfigProto) -> None:
    experimental, rpc = config.experimental, config.rpc_options
    if rpc.compression_algorithm not in ("", "deflate", "gzip"):
        raise InvalidArgumentError("rpc_options.compression_algorithm must be 'deflate' or 'gzip'")
    if not 0 <= rpc.compression_level <= 3:
        raise InvalidArgumentError("rpc_options.compression_level must be from 0 to 3")
    if experimental.session_metadata.version < 0:
        raise InvalidArgumentError("Session version shouldn't be negative")
    if experimental.coordination_config.service_type:
        raise UnimplementedError("ConfigProto.experimental.coordination_config is not supported")
    if experimental.target_tpu:
        raise UnimplementedError("ConfigProto.experimental.target_tpu is not supported")


def check_run_options(options: RunOptions, config: ConfigProto) -> None:
    if options.debug_options.debug_tensor_watch_opts:
        raise UnimplementedError("RunOptions.debug_options is not supported")
    if not -1 <= options.inter_op_thread_pool < max(len(config.session_inter_op_thread_pool), 1):
        raise InvalidArgumentError(f"Invalid inter_op_thread_pool: {options.inter_op_thread_pool}")
    if options.output_partition_graphs and config.experimental.disable_output_partition_graphs:
        raise InvalidArgumentError(
            "RunOptions.output_partition_graphs() is not supported when "
            "disable_output_partition_graphs is true."
        )


def check_callable_options(options: CallableOptions, config: ConfigProto) -> None:
    check_run_options(options.run_options, config)
    for field in ("feed_devices", "fetch_devices"):
        for device in getattr(options, field).values():
            if Device.parse(device).type not in (None, "CPU"):
                raise UnimplementedError(f"CallableOptions.{field} cannot name {device}, only CPUs")
