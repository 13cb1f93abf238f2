"""Complex numbers, their parts and their Fourier transforms."""

from __future__ import annotations

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import vector
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.wire.dtypes import DType

_PART = "input: T=complex64 -> output: Tout=float32"
_COMPLEX_FFT = "input: Tcomplex=complex64 -> output: Tcomplex"
_REAL_FFT = "input: Treal=float32, fft_length: int32 -> output: Tcomplex=complex64"
_INVERSE_REAL_FFT = "input: Tcomplex=complex64, fft_length: int32 -> output: Treal=float32"

op("Real", _PART)(lambda z: z.real)
op("Imag", _PART)(lambda z: z.imag)
op("Angle", _PART)(lambda z, *, xp: xp.arctan2(z.imag, z.real))
op("ComplexAbs", "x: T=complex64 -> y: Tout=float32")(lambda z: abs(z))
op("Conj", "input: T=complex64 -> output: T")(lambda z: z.conj())


@op("Complex", "real: T=float32, imag: T -> out: Tout=complex64")
def complex_(real: Array, imag: Array, *, xp: Namespace, Tout: DType) -> Array:
    # Not `real + 1j * imag`, where an infinite part would spoil the other.
    z = xp.empty(np.broadcast_shapes(real.shape, imag.shape), Tout.numpy)
    z.real, z.imag = real, imag
    return z


def _define_transforms(suffix: str, rank: int) -> None:
    axes = tuple(range(-rank, 0))

    def transform(function: str, x: Array, xp: Namespace) -> Array:
        _require_rank(x, rank)
        return getattr(xp.fft, function)(x, axes=axes).astype(x.dtype, copy=False) if x.size else x

    op(f"FFT{suffix}", _COMPLEX_FFT)(lambda x, *, xp: transform("fftn", x, xp))
    op(f"IFFT{suffix}", _COMPLEX_FFT)(lambda x, *, xp: transform("ifftn", x, xp))

    @op(f"RFFT{suffix}", _REAL_FFT)
    def real_fft(x: Array, fft_length: Array, *, xp: Namespace, Tcomplex: DType) -> Array:
        lengths = vector(fft_length, "fft_length", rank)
        _require_sizes(x, lengths)
        return xp.fft.rfftn(x, lengths, axes).astype(Tcomplex.numpy, copy=False)

    @op(f"IRFFT{suffix}", _INVERSE_REAL_FFT)
    def inverse_real_fft(x: Array, fft_length: Array, *, xp: Namespace, Treal: DType) -> Array:
        lengths = vector(fft_length, "fft_length", rank)
        _require_sizes(x, [*lengths[:-1], lengths[-1] // 2 + 1])
        return xp.fft.irfftn(x, lengths, axes).astype(Treal.numpy, copy=False)


def _require_rank(x: Array, rank: int) -> None:
    if x.ndim < rank:
        raise InvalidArgumentError(f"the input must have rank {rank} or more, not {x.ndim}")


def _require_sizes(x: Array, sizes: list[int]) -> None:
    """numpy would pad with zeros. In TensorFlow the graph does that."""
    _require_rank(x, len(sizes))
    if any(0 < found < size for found, size in zip(x.shape[-len(sizes) :], sizes, strict=True)):
        raise InvalidArgumentError(f"the last sizes of {list(x.shape)} must be at least {sizes}")


_define_transforms("", 1)
_define_transforms("2D", 2)
_define_transforms("3D", 3)
