"""Ops that choose or blend the pixels of images."""

import numpy as np

from tests.kernel_cases.operands import flags, one_of, rarely
from tests.kernel_cases.table import Call, arrays, case, shapes
from tests.kernel_runner import run_kernel

_FILTERS = ["lanczos3", "lanczos1", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]


def _images(draw, dtype="float32", least=1):
    return draw(arrays(dtype, (2, *draw(shapes(2, 2, least, 7)), 2)))


def _size(draw):
    return np.int32(draw(shapes(2, 2, 1, 9)))


@case("ResizeBicubic ResizeBicubicGrad ResizeArea ScaleAndTranslate ScaleAndTranslateGrad")
def resample(draw, op):
    images, size = _images(draw, least=2), _size(draw)
    inputs = [images, size]
    if op.endswith("Grad"):
        inputs = [draw(arrays("float32", (2, *size, 2))), images]
    if op.startswith("Scale"):
        inputs += [np.float32(size / images.shape[1:3]), np.float32([0, one_of(draw, 0, 1.3)])]
        return Call(inputs, {"kernel_type": one_of(draw, *_FILTERS), **flags(draw, "antialias")})
    option = "align_corners" if op == "ResizeArea" or rarely(draw) else "half_pixel_centers"
    return Call(inputs, flags(draw, option))


@case("CropAndResize")
def crop_and_resize(draw, op):
    boxes, batch = draw(arrays("float32", (3, 4), -0.2, 1.2)), draw(arrays("int32", 3, 0, 1))
    attrs = {"method": one_of(draw, "bilinear", "nearest"), "extrapolation_value": 7.0}
    images = _images(draw, one_of(draw, "float32", "uint8"))
    return Call([images, boxes, batch + rarely(draw), _size(draw)], attrs)


@case("ImageProjectiveTransformV3")
def projective_transform(draw, op):
    transforms = draw(arrays("float32", (one_of(draw, 2, 1), 8), -2, 2))
    transforms[:, 6:] = abs(transforms[:, 6:]) / 16
    attrs = {
        "interpolation": one_of(draw, "BILINEAR", "NEAREST"),
        "fill_mode": one_of(draw, "REFLECT", "CONSTANT", "WRAP", "NEAREST"),
    }
    return Call([_images(draw), transforms, _size(draw), np.float32(7)], attrs)


@case("NonMaxSuppressionV3")
def non_max_suppression(draw, op):
    count = one_of(draw, 12, 3, 0)
    boxes, scores = draw(arrays("float32", (count, 4))), draw(arrays("float32", count))
    limits = np.int32(one_of(draw, 9, 2)), np.float32(one_of(draw, 0.2, 0, 2)), np.float32(-2)
    return Call([boxes, scores, *limits])


@case("MaxPoolWithArgmax MaxPoolGradWithArgmax MaxPoolGradGrad")
def pool_winners(draw, op):
    x = _images(draw, least=3)
    attrs = {name: [1, *draw(shapes(2, 2, 1, 3)), 1] for name in ("ksize", "strides")}
    attrs["padding"] = one_of(draw, "SAME", "VALID")
    if op == "MaxPoolGradGrad":
        return Call([x, *run_kernel("MaxPool", [x], attrs), draw(arrays(x.dtype, x.shape))], attrs)
    attrs |= flags(draw, "include_batch_in_index")
    y, places = run_kernel("MaxPoolWithArgmax", [x], attrs)
    return Call([x, draw(arrays(x.dtype, y.shape)), places] if "Grad" in op else [x], attrs)
