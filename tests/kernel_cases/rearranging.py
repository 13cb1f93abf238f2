import math

import numpy as np
from hypothesis import strategies as st

from tests.kernel_cases.layout import (
    any_axis,
    index_types,
    indices,
    integers,
    numeric_types,
    rarely,
    spoiled,
    tensors,
)
from tests.kernel_cases.table import Call, arrays, case, shapes

real_types = st.sampled_from(["float32", "float64", "float16", "int32", "int64"])
aligns = st.sampled_from(["RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"])


@case("MirrorPad MirrorPadGrad")
def mirror_pad(draw, op):
    shape, mode = draw(shapes(0, 3, 1)), draw(st.sampled_from(["REFLECT", "SYMMETRIC"]))
    paddings = [integers(draw, 0, size - (mode == "REFLECT") + draw(rarely), 2) for size in shape]
    if op == "MirrorPadGrad":
        shape = [size + sum(pair) for size, pair in zip(shape, paddings, strict=True)]
    x = draw(tensors(shape, real_types if op == "MirrorPadGrad" else real_types | st.just("O")))
    return Call([x, indices(draw, paddings).reshape(-1, 2)], {"mode": mode}, slack=4)


@case("Roll")
def roll(draw, op):
    x = draw(tensors(min_rank=1 - draw(rarely)))
    axes = [any_axis(draw, x.ndim) for _ in draw(shapes(0, 3))]
    shifts = spoiled(draw, integers(draw, -9, 9, len(axes)))
    if len(axes) == len(shifts) == 1:
        [axes], [shifts] = axes, shifts
    return Call([x, indices(draw, shifts), indices(draw, axes)])


@case("ReverseSequence")
def reverse_sequence(draw, op):
    x = draw(tensors(min_rank=2, min_size=1))
    batch, steps = draw(st.permutations(range(x.ndim)))[:2]
    lengths = spoiled(draw, integers(draw, 0, x.shape[steps], x.shape[batch]), high=6)
    return Call([x, indices(draw, lengths)], {"batch_dim": batch, "seq_dim": steps - draw(rarely)})


@case("SpaceToBatchND BatchToSpaceND")
def space_and_batch(draw, op):
    blocks, rest, batch = draw(shapes(1, 3, 1, 3)), draw(shapes(0, 1)), draw(st.integers(1, 2))
    counts = integers(draw, 2, 3, len(blocks))
    margins = np.reshape(integers(draw, 0, 1, 2 * len(blocks)), (-1, 2))
    if op == "SpaceToBatchND":
        shape = [batch, *(np.multiply(counts, blocks) - margins.sum(1)).tolist(), *rest]
    else:
        shape = [batch * math.prod(blocks), *counts, *rest]
    x = draw(tensors(spoiled(draw, shape, 1), real_types))
    return Call([x, indices(draw, spoiled(draw, blocks, 1)), indices(draw, margins)])


@case("SpaceToDepth DepthToSpace")
def space_and_depth(draw, op):
    block = draw(st.integers(2, 3))
    scale = [1, block, block, 1] if op == "SpaceToDepth" else [1, 1, 1, block**2]
    shape = np.multiply(draw(shapes(4, 4, 1, 3)), scale).tolist()
    return Call([draw(tensors(spoiled(draw, shape, 1)))], {"block_size": block})


@case("MatrixDiagV3 MatrixDiagPartV3 MatrixSetDiagV3")
def matrix_diagonals(draw, op):
    x = draw(tensors(types=numeric_types | st.just("bool"), min_rank=2, min_size=1))
    rows, columns = x.shape[-2:]
    low, high = sorted(integers(draw, 1 - rows, columns - 1, 2))
    k = np.int32(low if low == high and draw(st.booleans()) else [low, high])
    packed = [high - low + 1] * (low != high) + [min(rows + min(high, 0), columns - max(low, 0))]
    packed[-1] += draw(rarely)
    diagonal, padding = draw(arrays(x.dtype, (*x.shape[:-2], *packed))), draw(arrays(x.dtype, ()))
    sizes = [np.int32(draw(st.sampled_from([size, -1]))) for size in (rows, columns)]
    inputs = {
        "MatrixDiagV3": [diagonal, k, *sizes, padding],
        "MatrixDiagPartV3": [x, k + np.int32(draw(rarely)), padding],
        "MatrixSetDiagV3": [x, diagonal, k],
    }
    return Call(inputs[op], {"align": draw(aligns)})


@case("MatrixBandPart")
def matrix_band_part(draw, op):
    x, dtype = draw(tensors(types=numeric_types, min_rank=2 - draw(rarely))), draw(index_types)
    return Call([x, *(np.array(limit, dtype) for limit in integers(draw, -2, 2, 2))])


@case("Diag DiagPart")
def diag(draw, op):
    shape = draw(shapes(1 - draw(rarely), 2)) * (1 if op == "Diag" else 2)
    return Call([draw(tensors(spoiled(draw, shape, 0), real_types))])
