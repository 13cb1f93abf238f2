"""Ops that change the element type."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels.numeric import COMPLEXES, FLOATS, INTEGERS
from simcluster.kernels.plumbing import identity
from simcluster.kernels.registry import Array, Kernel, Namespace, op, op_factory
from simcluster.wire.dtypes import DType

_INEXACT = FLOATS | COMPLEXES
_CASTABLE = _INEXACT | INTEGERS | {DType.bool}
_MANTISSA_BITS = {DType.bfloat16: 7, DType.float16: 10, DType.float32: 23, DType.float64: 52}


@op_factory("Cast", "x: SrcT -> y: DstT")
def cast(*, xp: Namespace, SrcT: DType, DstT: DType, Truncate: bool = False) -> Kernel:
    if SrcT is DstT:
        return identity
    if not {SrcT, DstT} <= _CASTABLE:
        raise UnimplementedError(f"Cast {SrcT.name} to {DstT.name} is not supported")
    target = DstT.numpy
    if Truncate and {SrcT, DstT} <= _INEXACT:
        if not {SrcT, DstT} <= FLOATS:
            raise UnimplementedError("Cast does not support Truncate=True for complex types")
        surplus = _MANTISSA_BITS[SrcT] - _MANTISSA_BITS[DstT]
        if surplus > 0:
            return lambda x: _without_low_bits(xp, x, surplus).astype(target)
    if SrcT in COMPLEXES and DstT not in COMPLEXES:
        return lambda x: x.real.astype(target)
    return lambda x: x.astype(target)


def _without_low_bits(xp: Namespace, x: Array, count: int) -> Array:
    bits = x.view(f"uint{8 * x.itemsize}") >> count << count
    # A NaN may differ from an infinity in those bits alone.
    return xp.where(xp.isnan(x), x, bits.view(x.dtype))


@op("Bitcast", "input: T -> output: type")
def bitcast(x: Array, *, type: DType) -> Array:
    target = type.numpy
    if x.itemsize == target.itemsize:
        return x.view(target)
    if x.itemsize > target.itemsize:
        shape = (*x.shape, x.itemsize // target.itemsize)
    elif x.shape[-1:] == (target.itemsize // x.itemsize,):
        shape = x.shape[:-1]
    else:
        raise InvalidArgumentError(f"the last axis of {list(x.shape)} is not one {type.name} long")
    return x.ravel().view(target).reshape(shape)
