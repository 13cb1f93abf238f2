"""Convolution, pooling, normalization and resizing.

These are the inputs that TensorFlow's CPU kernels accept with and without oneDNN. Other layouts
and gradients are in tests/interop/test_image_kernels.py.
"""

import numpy as np
from hypothesis import strategies as st

from tests.kernel_cases.activations import floats, rarely
from tests.kernel_cases.table import FLOATS, Call, arrays, case, shapes
from tests.kernel_runner import run_kernel

wide_floats = st.sampled_from(["float32", "float64"])


def ints(values):
    return np.array(values, "int32")


def draw_steps(draw, rank, high):
    return [1, *(draw(st.integers(1, high)) for _ in range(rank)), 1]


def draw_window(draw, rank):
    sizes, strides = draw_steps(draw, rank, 3), draw_steps(draw, rank, 3)
    # Where windows leave gaps in three dimensions, TensorFlow's implementations disagree.
    return sizes, list(map(min, sizes, strides)) if rank == 3 else strides


def draw_padding(draw, sizes, explicit):
    padding = draw(st.sampled_from(["SAME", "VALID", "EXPLICIT"][: 2 + explicit]))
    if padding != "EXPLICIT":
        return {"padding": padding}
    pads = [draw(st.integers(0, size - 1)) for size in sizes for _ in range(2)]
    return {"padding": padding, "explicit_paddings": pads}


def draw_convolution(draw, op, dtype, dilated, grouped):
    """Images, filters and attributes that fit together, and have at least one window."""
    rank, depthwise = 3 if "3D" in op else 2, op.startswith("Depthwise")
    sizes, strides = draw_window(draw, rank)
    if depthwise:
        strides[2] = strides[1]
    dilations = draw_steps(draw, rank, 2 if dilated else 1)
    space = [
        (size - 1) * dilation + draw(st.sampled_from([4, 1, 2, 9]))
        for size, dilation in zip(sizes[1:-1], dilations[1:-1], strict=True)
    ]
    groups = draw(st.integers(1, 2)) if grouped and not depthwise else 1
    depth, outputs = draw(st.sampled_from([2, 1, 6])), groups * draw(st.integers(1, 3))
    images = draw(arrays(dtype, (draw(st.integers(1, 3)), *space, groups * depth), -1, 1))
    filters = draw(arrays(dtype, (*sizes[1:-1], depth, outputs), -1, 1))
    attrs = {"strides": strides, "dilations": dilations} | draw_padding(draw, sizes, rank == 2)
    return images, filters, attrs


@case("Conv2D Conv3D DepthwiseConv2dNative")
def convolution(draw, op):
    plain = op == "Conv2D"
    dtype = draw(floats | st.just("int32") if plain else floats)
    images, filters, attrs = draw_convolution(draw, op, dtype, dilated=plain, grouped=plain)
    if draw(rarely):
        filters = np.concatenate([filters] * 5, -2)
    return Call([images, filters], attrs, slack=5)


@case(
    "Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput "
    "Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter"
)
def convolution_grad(draw, op):
    dtype = draw(wide_floats)
    images, filters, attrs = draw_convolution(draw, op, dtype, dilated=False, grouped=False)
    (result,) = run_kernel(op.partition("Backprop")[0], [images, filters], attrs)
    grad = draw(arrays(dtype, result.shape, -1, 1))
    if "Filter" in op:
        return Call([images, ints(filters.shape), grad], attrs, slack=5)
    only_space = op == "Conv2DBackpropInput" and draw(rarely)
    return Call([ints(images.shape[1:3] if only_space else images.shape), filters, grad], attrs, 5)


@case("ExtractImagePatches")
def extract_image_patches(draw, op):
    attrs = {name: draw_steps(draw, 2, 3) for name in ("ksizes", "strides", "rates")}
    shape = (draw(st.integers(0, 2)), *draw(shapes(2, 2, 1, 9)), draw(st.integers(1, 3)))
    images = draw(arrays(draw(floats | st.just("uint8")), shape, special=True))
    return Call([images], attrs | draw_padding(draw, (), explicit=False))


def draw_pooling(draw, op):
    rank = 3 if "3D" in op else 2
    dtypes = ["float32"] if rank == 3 else FLOATS + ["int32", "uint8"] * op.startswith("Max")
    ksize, strides = draw_window(draw, rank)
    attrs = {"ksize": ksize, "strides": strides}
    attrs |= draw_padding(draw, ksize, explicit=op in ("MaxPool", "MaxPoolGrad"))
    shape = [size + draw(st.integers(0, 3)) for size in ksize]
    return draw(arrays(draw(st.sampled_from(dtypes)), shape, -1, 1)), attrs


def pooling_call(op, inputs, attrs):
    if op.endswith("V2"):
        inputs += [ints(attrs.pop("ksize")), ints(attrs.pop("strides"))]
    return Call(inputs, attrs, slack=2)


@case("MaxPool MaxPoolV2 MaxPool3D AvgPool AvgPool3D")
def pooling(draw, op):
    x, attrs = draw_pooling(draw, op)
    if op in ("MaxPool", "MaxPoolV2") and x.dtype == "float32" and max(attrs["ksize"]) > 1:
        x = draw(arrays(x.dtype, x.shape, special=True))
    return pooling_call(op, [x[:0] if draw(rarely) else x], attrs)


@case("MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad AvgPoolGrad AvgPool3DGrad")
def pooling_grad(draw, op):
    x, attrs = draw_pooling(draw, op)
    (y,) = run_kernel(op.partition("Grad")[0], [x], attrs)
    if op.startswith("Avg"):
        return Call([ints(x.shape), draw(arrays(x.dtype, y.shape))], attrs, slack=2)
    return pooling_call(op, [x, y, draw(arrays(x.dtype, y.shape, -1, 1, special=True))], attrs)


@st.composite
def batch_norm_calls(draw, op):
    """Not in the table: the outputs that TensorFlow calls reserved may hold anything."""
    dtype = draw(st.sampled_from(["float32", *FLOATS[2:]])) if "V" in op else "float32"
    shape = draw(shapes(4, 5 if op.endswith("V3") else 4, 1) | st.just((3, 16, 16, 2)))
    is_training = draw(st.booleans())
    formats = ["NHWC", "NCHW"] if len(shape) == 4 else ["NDHWC", "NCDHW"]
    data_format = formats[0] if "Grad" in op and not is_training else draw(st.sampled_from(formats))
    attrs = {"is_training": is_training, "data_format": data_format}
    attrs["epsilon"] = draw(st.sampled_from([0.01, 0.5]))
    x = draw(arrays(dtype, shape))
    vectors = [draw(arrays("float32", (shape[data_format.index("C")],), 0.5, 2)) for _ in range(4)]
    if "Grad" not in op:
        attrs["exponential_avg_factor"] = draw(st.sampled_from([1.0, 0.25]))
        return Call([x, *vectors], attrs, slack=5)
    workspace = [np.zeros((), "float32")] * op.endswith("V3")
    return Call([draw(arrays(dtype, shape)), x, *vectors[:3], *workspace], attrs, slack=10)


@case("LRN LRNGrad")
def local_response_norm(draw, op):
    shape = draw(shapes(3, 3, 1) if draw(rarely) else shapes(4, 4, 1, 5))
    dtype = draw(st.sampled_from(["float32", "float16"]))
    attrs = {
        "depth_radius": draw(st.integers(0, 3)),
        "bias": draw(st.sampled_from([1.0, 2.0])),
        "alpha": draw(st.sampled_from([1.0, 0.1])),
        "beta": draw(st.sampled_from([0.5, 0.75, 1.0])),
    }
    x = draw(arrays(dtype, shape))
    if op == "LRN":
        return Call([x], attrs)
    y = run_kernel("LRN", [x], attrs)[0] if x.ndim == 4 else x
    return Call([draw(arrays(dtype, shape)), x, y], attrs, slack=2)


@case("ResizeBilinear ResizeBilinearGrad ResizeNearestNeighbor ResizeNearestNeighborGrad")
def resize(draw, op):
    attrs = draw(st.sampled_from([{}, {"align_corners": True}, {"half_pixel_centers": True}]))
    batch, channels = draw(st.integers(0, 2)), draw(st.integers(1, 3))
    old, new = draw(shapes(2, 2, 1, 11)), draw(shapes(2, 2, 1, 11))
    dtype = draw(wide_floats if op.endswith("Grad") else floats | st.just("uint8"))
    images = draw(arrays(dtype, (batch, *old, channels)))
    if op == "ResizeBilinearGrad":
        images = images.astype("float32")
        return Call([draw(arrays("float32", (batch, *new, channels))), images], attrs)
    return Call([images, ints((0, 1) if draw(rarely) else new)], attrs)
