"""Accumulators add up the gradients of one global step, and drop those of earlier ones."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from simcluster.errors import CancelledError, InvalidArgumentError
from simcluster.kernels.arguments import scalar, vector
from simcluster.kernels.context import KernelContext
from simcluster.kernels.registry import Array, Kernel, Namespace, op
from simcluster.kernels.sharing import open_resource
from simcluster.kernels.waiting import Line
from simcluster.wire.dtypes import DType, Shape


class Layout(NamedTuple):
    is_sparse: bool
    dtype: DType
    shape: Shape


class SparseSum(NamedTuple):
    indices: list[int]
    rows: Array
    counts: Array
    """How many gradients each row is the sum of."""


class Accumulator:
    """The value of an accumulator's handle, whether that is a resource or a reference."""

    def __init__(self, container: str, name: str, layout: Layout, averages: bool) -> None:
        self.layout, self.averages = layout, averages
        self.global_step = self.count = 0
        self.total: Any = None
        self._handle = container, name
        self._required = self._stale = 0
        self._takers = Line()

    def read(self) -> Array:
        return np.array([part.encode() for part in self._handle], object)

    def describe(self) -> str:
        state = f"{self.count} of {self._required} gradients have arrived"
        dropped = f" (stale ones dropped: {self._stale})" if self._stale else ""
        return f"{state} for step {self.global_step}{dropped}"

    def destroy(self) -> None:
        self.total, self.count = None, 0
        self._takers.fail(CancelledError("TakeGrad operation was cancelled"))

    def check(self, is_sparse: bool, dtype: DType) -> None:
        if (is_sparse, dtype) != self.layout[:2]:
            kind = "sparse" if self.layout.is_sparse else "dense"
            raise InvalidArgumentError(f"the accumulator is for {kind} {self.layout.dtype.name}")

    def admits(self, local_step: Array) -> bool:
        is_stale = scalar(local_step, "local_step") < self.global_step
        self._stale += is_stale
        return not is_stale

    def advance_to(self, total: Any) -> None:
        """Count one more gradient, with which the sum is `total`."""
        self.total = total
        self.count += 1
        self._takers.advance()

    async def take(self, num_required: Array) -> tuple[Any, int]:
        """The sum, and how many gradients are in it. Taking them starts the next step."""
        required = scalar(num_required, "num_required")
        if required < 1:
            raise InvalidArgumentError(f"num_required must be positive, but was {required}")
        taken = None, 0

        def attempt() -> bool:
            nonlocal taken
            self._required = required
            if self.count < required:
                return False
            taken = self.total, self.count
            self.total, self.count, self._stale = None, 0, 0
            self.global_step += 1
            return True

        await self._takers.wait(attempt)
        return taken


def _open_accumulator(
    is_sparse: bool,
    *,
    context: KernelContext,
    node: str,
    dtype: DType,
    shape: Shape,
    container: str = "",
    shared_name: str = "",
    reduction_type: str = "MEAN",
) -> Accumulator:
    if reduction_type not in ("MEAN", "SUM"):
        raise InvalidArgumentError(f"reduction_type {reduction_type!r} is neither MEAN nor SUM")
    layout, averages = Layout(is_sparse, dtype, shape), reduction_type == "MEAN"
    create = functools.partial(Accumulator, container, shared_name or node, layout, averages)
    return open_resource(context, node, container, shared_name, layout, create)


def _both_forms(name: str, signature: str) -> Callable[[Kernel], Kernel]:
    """Define an op for a reference handle, and its Resource twin. HANDLE stands for the type."""
    by_reference = op(name, signature.replace("HANDLE", "handle: &string"), stateful=True)
    by_resource = op(
        f"Resource{name}", signature.replace("HANDLE", "handle: resource"), stateful=True
    )
    return lambda kernel: by_reference(by_resource(kernel))


_both_forms("ConditionalAccumulator", "-> HANDLE")(functools.partial(_open_accumulator, False))
op("SparseConditionalAccumulator", "-> handle: &string", stateful=True)(
    functools.partial(_open_accumulator, True)
)


@_both_forms("AccumulatorSetGlobalStep", "HANDLE, step: int64 ->")
def set_global_step(accumulator: Accumulator, step: Array) -> None:
    accumulator.global_step = scalar(step, "new_global_step")


@_both_forms("AccumulatorNumAccumulated", "HANDLE -> num_accumulated: int32")
def num_accumulated(accumulator: Accumulator, *, xp: Namespace) -> Array:
    return xp.int32(accumulator.count)


@_both_forms("AccumulatorApplyGradient", "HANDLE, local_step: int64, gradient: dtype ->")
def apply_gradient(
    accumulator: Accumulator, local_step: Array, gradient: Array, *, dtype: DType
) -> None:
    accumulator.check(False, dtype)
    if accumulator.admits(local_step):
        total = accumulator.total
        _check_shape(accumulator.layout.shape if total is None else Shape(total.shape), gradient)
        accumulator.advance_to(gradient if total is None else total + gradient)


@_both_forms("AccumulatorTakeGradient", "HANDLE, num_required: int32 -> average: dtype")
async def take_gradient(accumulator: Accumulator, num_required: Array, *, dtype: DType) -> Array:
    accumulator.check(False, dtype)
    total, count = await accumulator.take(num_required)
    return total / total.dtype.type(count) if accumulator.averages else total


def _check_shape(expected: Shape, gradient: Array) -> None:
    if not expected.admits(gradient.shape):
        raise InvalidArgumentError(
            f"Shape mismatch: expected {expected}, got {list(gradient.shape)}"
        )


@op(
    "SparseAccumulatorApplyGradient",
    "handle: &string, local_step: int64, indices: int64, values: dtype, shape: int64 ->",
    stateful=True,
)
def apply_sparse_gradient(
    accumulator: Accumulator,
    local_step: Array,
    indices: Array,
    rows: Array,
    shape: Array,
    *,
    xp: Namespace,
    dtype: DType,
    has_known_shape: bool,
) -> None:
    accumulator.check(True, dtype)
    if not accumulator.admits(local_step):
        return
    ids, total = vector(indices, "gradient_indices"), accumulator.total
    # The declared shape need only be the start of the gradient's.
    declared = accumulator.layout.shape.dims or ()
    if has_known_shape and not Shape(declared).admits(shape.ravel().tolist()[: len(declared)]):
        raise InvalidArgumentError(f"Shape mismatch: expected {Shape(declared)}, got {shape}")
    if declared and declared[0] is not None and ids and max(ids) >= declared[0]:
        raise InvalidArgumentError(f"index {max(ids)} is outside the shape {Shape(declared)}")
    inner = declared[1:] + (None,) * (rows.ndim - max(len(declared), 1))
    _check_shape(Shape((len(ids), *(total.rows.shape[1:] if total else inner))), rows)
    gradient = SparseSum(ids, rows, xp.ones(len(ids), np.int64))
    accumulator.advance_to(_merged(xp, total, gradient) if total else gradient)


def _merged(xp: Namespace, a: SparseSum, b: SparseSum) -> SparseSum:
    """As TensorFlow does, take both to be sorted. If they are not, an index may come out twice."""
    indices: list[int] = []
    places_a: list[int] = []
    places_b: list[int] = []
    rest_a, rest_b = a.indices[::-1], b.indices[::-1]
    while rest_a or rest_b:
        least = min(rest_a[-1:] + rest_b[-1:])
        for rest, places in ((rest_a, places_a), (rest_b, places_b)):
            if rest and rest[-1] == least:
                rest.pop()
                places.append(len(indices))
        indices.append(least)

    def added(x: Array, y: Array) -> Array:
        total = xp.zeros((len(indices), *x.shape[1:]), x.dtype)
        total[places_a] = x
        total[places_b] += y
        return total

    return SparseSum(indices, added(a.rows, b.rows), added(a.counts, b.counts))


@op(
    "SparseAccumulatorTakeGradient",
    "handle: &string, num_required: int32 -> indices: int64, values: dtype, shape: int64",
    stateful=True,
)
async def take_sparse_gradient(
    accumulator: Accumulator, num_required: Array, *, xp: Namespace, dtype: DType
) -> tuple[Array, Array, Array]:
    accumulator.check(True, dtype)
    (indices, rows, counts), _ = await accumulator.take(num_required)
    if accumulator.averages:
        rows = (rows.T / counts.astype(rows.dtype)).T
    height = (accumulator.layout.shape.dims or (None,))[0]
    shape = [-1 if height is None else height, *rows.shape[1:]]
    return xp.array(indices, np.int64), rows, xp.array(shape, np.int64)
