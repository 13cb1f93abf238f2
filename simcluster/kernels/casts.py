"""Ops that change the element type."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels.numeric import COMPLEXES, FLOATS, INTEGERS
from simcluster.kernels.plumbing import identity
from simcluster.kernels.registry import Array, Kernel, op, op_factory
from simcluster.wire.dtypes import DType

_INEXACT = FLOATS | COMPLEXES
_CASTABLE = _INEXACT | INTEGERS | {DType.bool}


@op_factory("Cast", "x: SrcT -> y: DstT")
def cast(*, SrcT: DType, DstT: DType, Truncate: bool = False) -> Kernel:
    if SrcT is DstT:
        return identity
    if not {SrcT, DstT} <= _CASTABLE:
        raise UnimplementedError(f"Cast {SrcT.name} to {DstT.name} is not supported")
    if Truncate and {SrcT, DstT} <= _INEXACT:
        raise UnimplementedError("Cast between floating types does not support Truncate=True")
    target = DstT.numpy
    if SrcT in COMPLEXES and DstT not in COMPLEXES:
        return lambda x: x.real.astype(target)
    return lambda x: x.astype(target)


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
