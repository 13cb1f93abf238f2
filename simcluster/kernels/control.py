"""Control flow and transfers. Programs carry these out themselves, so most have no kernel."""

from __future__ import annotations

import numpy as np

from simcluster.errors import InternalError, InvalidArgumentError
from simcluster.kernels.registry import Array, op

SWITCHES = frozenset({"Switch", "RefSwitch", "_SwitchN"})
MERGES = frozenset({"Merge", "RefMerge"})
ENTERS = frozenset({"Enter", "RefEnter"})
EXITS = frozenset({"Exit", "RefExit"})
NEXT_ITERATIONS = frozenset({"NextIteration", "RefNextIteration"})
SENDS = frozenset({"_Send", "_HostSend"})
RECEIVES = frozenset({"_Recv", "_HostRecv"})


@op("Switch", "data: T, pred: bool -> output_false: T, output_true: T", stateful=True)
@op("RefSwitch", "data: &T, pred: bool -> output_false: &T, output_true: &T", stateful=True)
@op("_SwitchN", "data: T, index: int32 -> outputs: num_outs*T", stateful=True)
@op("Merge", "inputs: N*T -> output: T, value_index: int32", stateful=True)
@op("RefMerge", "inputs: &N*T -> output: &T, value_index: int32", stateful=True)
@op("Enter Exit NextIteration", "data: T -> output: T", stateful=True)
@op("RefEnter RefExit RefNextIteration", "data: &T -> output: &T", stateful=True)
@op("_Send _HostSend _Retval", "tensor: T ->", stateful=True)
@op("_Recv _HostRecv", "-> tensor: tensor_type", stateful=True)
@op("_Arg", "-> output: T", stateful=True)
@op("PartitionedCall", "args: *Tin -> output: *Tout")
def structural(*inputs: Array) -> None:
    raise InternalError("this op shapes a program and cannot be called")


@op("ToBool", "input: T -> output: bool")
def to_bool(x: Array) -> Array:
    return np.bool_(x.item() if x.ndim == 0 else x.size)


@op("Assert", "condition: bool, data: *T ->", stateful=True)
def assert_(condition: Array, *data: Array, summarize: int = 3) -> None:
    if not condition:
        shown = (item.ravel()[: summarize if summarize >= 0 else None].tolist() for item in data)
        raise InvalidArgumentError(f"assertion failed: {' '.join(map(_show, shown))}")


def _show(items: list[object]) -> str:
    texts = (i.decode(errors="replace") if isinstance(i, bytes) else str(i) for i in items)
    return f"[{' '.join(texts)}]"
