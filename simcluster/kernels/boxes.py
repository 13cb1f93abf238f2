"""Choose among bounding boxes."""

from __future__ import annotations

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import check_shape, scalar, vector
from simcluster.kernels.registry import Array, op


@op(
    "NonMaxSuppressionV3",
    "boxes: T=float32, scores: T, limit: int32, iou: T_threshold=float32, score: T_threshold"
    " -> selected_indices: int32",
)
def non_max_suppression(
    boxes: Array, scores: Array, limit: Array, iou: Array, least: Array
) -> Array:
    check_shape(boxes, "boxes", (len(vector(scores, "scores")), 4))
    if not 0 <= scalar(iou, "iou_threshold") <= 1:
        raise InvalidArgumentError(f"iou_threshold must be in [0, 1], but is {iou}")
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(1)
    waiting = np.argsort(-scores, kind="stable")[: (scores > scalar(least, "score")).sum()]
    chosen: list[int] = []
    while waiting.size and len(chosen) < scalar(limit, "max_output_size"):
        best, rest = waiting[0], waiting[1:]
        sides = np.minimum(high[best], high[rest]) - np.maximum(low[best], low[rest])
        shared = sides.clip(0).prod(1)
        waiting = rest[~(shared / (areas[best] + areas[rest] - shared) > iou)]
        chosen.append(best)
    return np.array(chosen, np.int32)
