"""Inputs for the ops that take variables, in the manner of `kernel_cases`."""

import re
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from simcluster.kernels import OPS
from simcluster.wire.dtypes import DType, Shape
from tests.kernel_cases import CASES
from tests.kernel_cases.indexing import (
    ANY,
    REAL,
    coordinates_into,
    indices_into,
    nd_update,
    rarely,
    tensor,
)
from tests.kernel_cases.table import FLOATS, INDICES, Call, arrays, shapes

VARIABLE_CASES = {}


@dataclass
class Held:
    """Stands for a variable. Without a value, it is still declared with this dtype and shape."""

    value: np.ndarray
    initialized: bool = True

    @property
    def shape(self):
        return Shape(self.value.shape)


def case(*names):
    def declare(function):
        VARIABLE_CASES.update({name: st.composite(function)(name) for name in names})
        return function

    return declare


def _held(draw, dtypes, shape, **options):
    # TensorFlow takes an empty reference variable for initialized from the start.
    return Held(tensor(draw, dtypes, shape, **options), 0 in shape or not draw(rarely))


def _both_forms(prefix, kinds):
    return [f"{form}{prefix}{kind}" for form in ("", "Resource") for kind in kinds.split()]


@case("VarIsInitializedOp", "IsVariableInitialized", "VariableShape", "DisableCopyOnRead")
def inspect(draw, op):
    return Call([_held(draw, ANY, draw(shapes(0, 2)))])


@case("ReadVariableOp")
def read(draw, op):
    held = _held(draw, ANY, draw(shapes(0, 2)))
    return Call([held], {"dtype": DType.int8 if draw(rarely) else DType.of(held.value.dtype)})


@case("DestroyResourceOp")
def destroy(draw, op):
    return Call([_held(draw, ANY, (2,))], {"ignore_lookup_error": draw(st.booleans())})


@case("Assign", "AssignVariableOp")
def assign(draw, op):
    held = _held(draw, ANY, draw(shapes(0, 2)))
    dtype = "int8" if op != "Assign" and held.initialized and draw(rarely) else held.value.dtype
    shape = draw(st.just(held.value.shape) | shapes(0, 2))
    return Call([held, draw(arrays(dtype, shape))], {"validate_shape": draw(st.booleans())})


@case("AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp")
def dense_update(draw, op):
    held = _held(draw, [*REAL, "complex64"], draw(shapes(0, 2)))
    shape = draw(shapes(0, 2)) if draw(rarely) else held.value.shape
    return Call([held, draw(arrays(held.value.dtype, shape))])


@case("CountUpTo", "ResourceCountUpTo")
def count_up_to(draw, op):
    held = _held(draw, INDICES, ())
    return Call([held], {"limit": draw(st.integers(0, 4)), "T": DType.of(held.value.dtype)})


@case("ResourceGather")
def gather(draw, op):
    held = _held(draw, ANY, draw(shapes(1, 3, min_size=1)))
    shape, batch_dims = held.value.shape, draw(st.integers(0, held.value.ndim - 1))
    indices = indices_into(draw, shape[batch_dims], shape[:batch_dims] + draw(shapes(0, 2)))
    if batch_dims:  # TensorFlow lets a stray index read from the next batch.
        indices = np.array(indices.clip(0, shape[batch_dims] - 1))
    return Call([held, indices], {"dtype": DType.of(held.value.dtype), "batch_dims": batch_dims})


@case("ResourceGatherNd")
def gather_nd(draw, op):
    held = _held(draw, ANY, draw(shapes(1, 3)))
    depth = draw(st.integers(0, held.value.ndim))
    indices = coordinates_into(draw, held.value.shape, draw(shapes(0, 2)), depth)
    return Call([held, indices], {"dtype": DType.of(held.value.dtype)})


@case(*_both_forms("Scatter", "Update Add Sub Mul Div Min Max"))
def scatter(draw, op):
    dtypes = ANY if op.endswith("Update") else [*FLOATS, *INDICES]
    held = _held(draw, dtypes, draw(shapes(1, 3, min_size=1)), low=-40, high=40)
    indices = indices_into(draw, len(held.value), draw(shapes(0, 2)))
    shape = indices.shape + held.value.shape[1:]
    if draw(rarely):
        shape = draw(st.sampled_from([(), (*shape, 2)]))
    updates = draw(arrays(held.value.dtype, shape))
    if op.endswith("Div"):
        updates[updates == 0] = 1
    return Call([held, indices, updates])


@case(*_both_forms("ScatterNd", "Update Add Sub Min Max"))
def scatter_nd(draw, op):
    held = _held(draw, REAL, draw(shapes(1, 3)))
    return Call([held, *nd_update(draw, held.value.dtype, held.value.shape)])


@case("StridedSliceAssign", "ResourceStridedSliceAssign")
def strided_slice_assign(draw, op):
    call = draw(CASES["TensorStridedSliceUpdate"])
    x, *bounds, value = call.inputs
    if draw(rarely):
        value = draw(arrays(x.dtype, (draw(st.integers(1, 2)), *value.shape)))
    return Call([Held(x, not x.size or not draw(rarely)), *bounds, value], call.attrs)


_FLAGS = {
    "use_nesterov": ("Adam", "Momentum"),
    "update_slots": ("ApplyAdagrad", "ApplyAdagradV2"),
    "multiply_linear_by_lr": ("Ftrl", "FtrlV2"),
}
_SCALARS = {"lr_power": [-0.5, -0.25, 0], "l1": [0, 0.25, 1], "l2": [0, 0.5], "global_step": [1, 7]}


def _stock_floats(op):
    """TensorFlow lacks some of the 16-bit kernels."""
    if re.search("Proximal|AdagradDA", op):
        return ["float32", "float64"]
    return ["float32", "float64", "float16"] if re.search("AdaMax|Sparse.*RMSProp", op) else FLOATS


@case(*[name for name in OPS if "Apply" in name and OPS[name].inputs[0].name == "var"])
def optimizer(draw, op):
    dtype = draw(st.sampled_from(_stock_floats(op)))
    is_sparse = "Sparse" in op
    shape = draw(shapes(1, 3, min_size=1) if is_sparse else shapes(0, 2))
    indices = indices_into(draw, shape[0], draw(shapes(1, 1))) if is_sparse else None
    names = [arg.name for arg in OPS[op].inputs]
    broken = draw(st.sampled_from(names)) if draw(rarely) else None

    def value_of(arg):
        if arg.name == "indices":
            return indices
        if arg.name == "grad":
            rows = indices.shape + shape[1:] if is_sparse else shape
            return draw(arrays(dtype, (5, *rows[1:]) if broken == "grad" else rows, -1, 1))
        if arg.is_ref or arg.type == "resource":
            # Sums of squares must exceed the square of the mean gradient.
            low, high = (-1, 1) if arg.name in ("var", "m", "mg", "mom", "linear") else (2, 4)
            return Held(draw(arrays(dtype, shape, low, high)), 0 in shape or arg.name != broken)
        value = draw(st.sampled_from(_SCALARS.get(arg.name, [0.125, 0.5, 0.75])))
        if arg.name == broken and op.endswith(("Ftrl", "FtrlV2", "ProximalAdagrad")):
            value = draw(st.sampled_from([-0.5, 0, 0.5]))
            return np.array(value, dtype)
        scalar_type = "int64" if arg.type == "int64" else dtype
        return np.full((2,) if arg.name == broken else (), value, scalar_type)

    attrs = {flag: draw(st.booleans()) for flag, ops in _FLAGS.items() if op.endswith(ops)}
    return Call([value_of(arg) for arg in OPS[op].inputs], attrs)
