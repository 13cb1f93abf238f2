"""All-reduce, gather, broadcast and their kin, between devices of any tasks."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Sequence

import numpy as np

from simcluster.errors import DeadlineExceededError, InvalidArgumentError
from simcluster.kernels.context import Collective, KernelContext
from simcluster.kernels.registry import OPS, Array, Kernel, op, op_factory
from simcluster.wire.dtypes import DType, Shape

_REDUCTIONS = {"Add": np.add, "Mul": np.multiply, "Min": np.minimum, "Max": np.maximum}
_KEYS = "group_size: int32, group_key: int32, instance_key: int32"
_ORDERED = f"input: T, {_KEYS}, ordering_token: Nordering_token*resource -> data: T"


def combine(operation: str, tensors: Sequence[Array]) -> Array:
    """What the leader answers, given the tensors of the members that sent one, by rank."""
    if operation == "Broadcast":
        if len(tensors) != 1:
            raise InvalidArgumentError(f"a broadcast needs one sender, and has {len(tensors)}")
        return tensors[0]
    same_from = 1 if operation == "Gather" else 0
    if len(forms := {(tensor.dtype.name, tensor.shape[same_from:]) for tensor in tensors}) > 1:
        raise InvalidArgumentError(f"the members' tensors do not match: {sorted(forms)}")
    if operation == "Gather":
        return np.concatenate([np.atleast_1d(tensor) for tensor in tensors])
    if operation == "Stack":
        return np.stack(tensors)
    return functools.reduce(_REDUCTIONS[operation], tensors)


async def _meet(
    context: KernelContext,
    node: str,
    collective: Collective,
    tensors: Sequence[Array],
    seconds: float,
) -> tuple[Array, int]:
    try:
        async with asyncio.timeout(seconds or None):
            return await context.meet(node, collective, tensors)
    except TimeoutError:
        raise DeadlineExceededError("Collective has timed out waiting for other workers.") from None


def _collective(operation: str, *keys: Array) -> Collective:
    if any(np.ndim(key) for key in keys):
        raise InvalidArgumentError("group_size, group_key and instance_key must be scalars")
    size, group, instance = map(int, keys)
    if size < 1:
        raise InvalidArgumentError(f"group_size must be positive, not {size}")
    return Collective(operation, size, group, instance)


def _finish(total: Array, final_op: str, size: Array) -> Array:
    if final_op == "Id":
        return total
    divisor = total.dtype.type(size)
    is_integer = total.dtype.kind in "iu"
    return (total - np.fmod(total, divisor)) // divisor if is_integer else total / divisor


def _share(whole: Array, size: Array, rank: int, axis: int = 0) -> Array:
    if whole.ndim <= axis or whole.shape[axis] % size:
        raise InvalidArgumentError(
            f"the first dimension must be a multiple of the group's size, {size}"
        )
    return np.split(whole, int(size), axis)[rank]


@op("CollectiveReduceV2", _ORDERED, stateful=True)
async def all_reduce(
    x: Array,
    *keys: Array,
    context: KernelContext,
    node: str,
    merge_op: str,
    final_op: str,
    timeout_seconds: float = 0,
) -> Array:
    total, _ = await _meet(context, node, _collective(merge_op, *keys[:3]), [x], timeout_seconds)
    return _finish(total, final_op, keys[0])


@op("CollectiveReduceScatterV2", _ORDERED, stateful=True)
async def reduce_scatter(
    x: Array,
    *keys: Array,
    context: KernelContext,
    node: str,
    merge_op: str,
    final_op: str,
    timeout_seconds: float = 0,
) -> Array:
    total, rank = await _meet(context, node, _collective(merge_op, *keys[:3]), [x], timeout_seconds)
    return _finish(_share(total, keys[0], rank), final_op, keys[0])


@op("CollectiveGatherV2", _ORDERED, stateful=True)
async def all_gather(
    x: Array, *keys: Array, context: KernelContext, node: str, timeout_seconds: float = 0
) -> Array:
    return (await _meet(context, node, _collective("Gather", *keys[:3]), [x], timeout_seconds))[0]


@op("CollectiveAllToAllV2", _ORDERED, stateful=True)
async def all_to_all(
    x: Array, *keys: Array, context: KernelContext, node: str, timeout_seconds: float = 0
) -> Array:
    stacked, rank = await _meet(
        context, node, _collective("Stack", *keys[:3]), [x], timeout_seconds
    )
    return _share(stacked, keys[0], rank, axis=1).reshape(x.shape)


@op("CollectiveBcastSendV2", f"input: T, {_KEYS} -> data: T", stateful=True)
async def broadcast_send(
    x: Array, *keys: Array, context: KernelContext, node: str, timeout_seconds: float = 0
) -> Array:
    await _meet(context, node, _collective("Broadcast", *keys), [x], timeout_seconds)
    return x


@op("CollectiveBcastRecvV2", f"{_KEYS}, shape: Tshape=int32 -> data: T", stateful=True)
async def broadcast_receive(
    *keys_and_shape: Array, context: KernelContext, node: str, T: DType, timeout_seconds: float = 0
) -> Array:
    *keys, shape = keys_and_shape
    x, _ = await _meet(context, node, _collective("Broadcast", *keys), [], timeout_seconds)
    if (x.dtype, list(x.shape)) != (T.numpy, list(shape)):
        raise InvalidArgumentError(
            f"expected {T.name} {list(map(int, shape))}, and was sent {x.dtype} {list(x.shape)}"
        )
    return x


def _define_with_keys_as_attributes(name: str, signature: str) -> None:
    """The older form of an op takes as attributes what the newer one takes as inputs."""

    @op_factory(name, signature, stateful=True)
    def build(
        *,
        context: KernelContext,
        node: str,
        T: DType,
        group_size: int,
        group_key: int,
        instance_key: int,
        shape: Shape = Shape(),
        merge_op: str = "",
        final_op: str = "",
        timeout_seconds: float = 0,
    ) -> Kernel:
        attrs = {
            "T": T,
            "merge_op": merge_op,
            "final_op": final_op,
            "timeout_seconds": timeout_seconds,
        }
        newer = OPS[f"{name}V2"].bind(node, attrs, context)

        async def run(*x: Array) -> Array:
            return await newer(
                *x, group_size, group_key, instance_key, *([] if x else [shape.dims])
            )

        return run


for _name in ("CollectiveReduce", "CollectiveGather", "CollectiveBcastSend"):
    _define_with_keys_as_attributes(_name, "input: T -> data: T")
_define_with_keys_as_attributes("CollectiveBcastRecv", "-> data: T")
