"""Summaries of images, which TensorBoard takes as PNG files."""

from __future__ import annotations

import struct
import zlib

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.registry import Array, op

_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}
_RED = (255, 0, 0, 255)
_BLANK = 1e-6


@op("ImageSummary", "tag: string, tensor: T=float32 -> summary: string")
def image_summary(
    tag: Array, images: Array, *, max_images: int = 3, bad_color: Array = _RED
) -> Array:
    # Few graphs draw pictures, so the others do not pay for loading the messages.
    from simcluster.wire.pictures_pb2 import Pictures

    if images.ndim != 4 or images.shape[3] not in _PNG_COLOUR_TYPES or 0 in images.shape[1:]:
        raise InvalidArgumentError(f"{list(images.shape)} is not a batch with 1, 3 or 4 channels")
    summary, name = Pictures(), scalar(tag, "tag") + b"/image"
    _, height, width, channels = images.shape
    for number, image in enumerate(images[:max_images]):
        png = _png(image if image.dtype == np.uint8 else _levels(image, bad_color[:channels]))
        summary.value.add(
            tag=b"%b/%d" % (name, number) if max_images > 1 else name,
            image=Pictures.Image(height=height, width=width, channels=channels, png=png),
        )
    return np.array(summary.SerializeToString(), object)


def _levels(image: Array, bad_color: Array) -> Array:
    """The largest magnitude fills the range. Zero is black, or grey if some value is negative."""
    image = image.astype(np.float32)
    is_good = np.isfinite(image).all(-1)
    peak = abs(image[is_good]).max(initial=0)
    reach, zero = (127, 128) if (image[is_good] < 0).any() else (255, 0)
    levels = (image * (reach / peak if peak >= _BLANK else 0) + zero).astype(np.uint8)
    levels[~is_good] = bad_color
    return levels


def _png(image: Array) -> bytes:
    def chunk(content: bytes) -> bytes:
        size = len(content) - len(b"IHDR")
        return size.to_bytes(4) + content + zlib.crc32(content).to_bytes(4)

    height, width, channels = image.shape
    header = struct.pack(">2I2B3x", width, height, 8, _PNG_COLOUR_TYPES[channels])
    # The zero before each row says that it is not filtered.
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in image))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + pixels) + chunk(b"IEND")
