"""Ops that call functions of the graph's library."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.context import KernelContext
from simcluster.kernels.registry import Array, Kernel, op, op_factory
from simcluster.wire.attrs import FunctionRef

# A loop lets its task serve other messages, such as its own cancellation, this often.
_LOOP_SLICE_SECONDS = 0.002


def _is_true(condition: Array) -> bool:
    return bool(condition.item() if condition.ndim == 0 else condition.size)


@op_factory("If StatelessIf", "cond: Tcond, input: *Tin -> output: *Tout", stateful=True)
def if_(*, context: KernelContext, then_branch: FunctionRef, else_branch: FunctionRef) -> Kernel:
    branches = context.function(else_branch), context.function(then_branch)

    async def run(condition: Array, *inputs: Array) -> Sequence[Array]:
        return await branches[_is_true(condition)](*inputs)

    return run


@op_factory("Case StatelessCase", "index: int32, input: *Tin -> output: *Tout", stateful=True)
def case(*, context: KernelContext, branches: list[FunctionRef]) -> Kernel:
    functions = [context.function(branch) for branch in branches]

    async def run(index: Array, *inputs: Array) -> Sequence[Array]:
        return await functions[int(index) if 0 <= index < len(functions) else -1](*inputs)

    return run


@op_factory("While StatelessWhile", "input: *T -> output: *T", stateful=True)
def while_(*, context: KernelContext, cond: FunctionRef, body: FunctionRef) -> Kernel:
    test, advance = context.function(cond), context.function(body)

    async def run(*inputs: Array) -> Sequence[Array]:
        state: Sequence[Array] = inputs
        resumed = time.monotonic()
        while _is_true((await test(*state))[0]):
            state = await advance(*state)
            if time.monotonic() - resumed > _LOOP_SLICE_SECONDS:
                await asyncio.sleep(0)
                resumed = time.monotonic()
        return state

    return run


@op_factory("PartitionedCall StatefulPartitionedCall", "args: *Tin -> output: *Tout", stateful=True)
def call(*, context: KernelContext, f: FunctionRef) -> Kernel:
    return context.function(f)


@op("Assert", "condition: bool, data: *T ->", stateful=True)
def assert_(condition: Array, *data: Array, summarize: int = 3) -> None:
    if not condition:
        shown = (item.ravel()[: summarize if summarize >= 0 else None].tolist() for item in data)
        raise InvalidArgumentError(f"assertion failed: {' '.join(map(str, shown))}")
