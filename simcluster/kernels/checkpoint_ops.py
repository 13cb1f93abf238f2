"""Ops that write and read checkpoints. The runtime does the work on files."""

from __future__ import annotations

import os
from collections.abc import Sequence

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.context import KernelContext
from simcluster.kernels.registry import Array, op
from simcluster.wire.dtypes import DType

_SELECTION = "prefix: string, tensor_names: string, shape_and_slices: string"


@op("SaveV2", f"{_SELECTION}, tensors: *dtypes ->", stateful=True)
def save(
    prefix: Array, names: Array, specs: Array, *tensors: Array, context: KernelContext
) -> None:
    pairs = _pairs(names, specs, len(tensors))
    triples = [(*pair, tensor) for pair, tensor in zip(pairs, tensors, strict=True)]
    context.save(_path(prefix), triples)


@op("RestoreV2", f"{_SELECTION} -> tensors: *dtypes", stateful=True)
def restore(
    prefix: Array, names: Array, specs: Array, *, context: KernelContext, dtypes: Sequence[DType]
) -> list[Array]:
    pairs = _pairs(names, specs, len(dtypes))
    tensors = context.restore(_path(prefix), pairs)
    for (name, _), tensor, dtype in zip(pairs, tensors, dtypes, strict=True):
        if tensor.dtype != dtype.numpy:
            raise InvalidArgumentError(
                f"{name!r} was saved as {DType.of(tensor.dtype).name}, not as {dtype.name}"
            )
    return tensors


@op(
    "MergeV2Checkpoints",
    "checkpoint_prefixes: string, destination_prefix: string ->",
    stateful=True,
)
def merge(
    prefixes: Array,
    destination: Array,
    *,
    context: KernelContext,
    delete_old_dirs: bool = True,
    allow_missing_files: bool = False,
) -> None:
    if prefixes.ndim != 1:
        raise InvalidArgumentError(f"the prefixes must be a vector, not {list(prefixes.shape)}")
    context.merge_checkpoints(
        [os.fsdecode(prefix) for prefix in prefixes],
        _path(destination),
        delete_dirs=delete_old_dirs,
        allow_missing=allow_missing_files,
    )


def _path(prefix: Array) -> str:
    if prefix.size != 1:
        raise InvalidArgumentError(f"the prefix must be one string, not {prefix.size}")
    return os.fsdecode(prefix.item())


def _pairs(names: Array, specs: Array, count: int) -> list[tuple[str, str]]:
    if not names.shape == specs.shape == (count,):
        raise InvalidArgumentError(
            f"tensor_names and shape_and_slices must have the shape [{count}], one for each "
            f"tensor, not {list(names.shape)} and {list(specs.shape)}"
        )
    return [
        (name.decode(errors="surrogateescape"), spec.decode(errors="replace"))
        for name, spec in zip(names, specs, strict=True)
    ]
