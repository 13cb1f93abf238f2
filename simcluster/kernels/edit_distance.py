"""The Levenshtein distance between the sequences along the last axis of two sparse tensors."""

from __future__ import annotations

import collections
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, op
from simcluster.kernels.sparse import SPARSE, dense_shape


@op("EditDistance", f"{SPARSE}, {SPARSE} -> output: float32")
def edit_distance(*inputs: Array, normalize: bool = True) -> Array:
    shapes = dense_shape(*inputs[:3]), dense_shape(*inputs[3:])
    if not len(shapes[0]) == len(shapes[1]) >= 2:
        raise InvalidArgumentError(f"the shapes {shapes} must have one rank, of 2 or more")
    guesses, truths = _sequences(*inputs[:2]), _sequences(*inputs[3:5])
    result = np.zeros(np.maximum(*shapes)[:-1], np.float32)
    for place in {*guesses, *truths}:
        result[place] = _distance(guesses[place], truths[place])
        if normalize:
            result[place] /= len(truths[place])
    return result


def _sequences(indices: Array, values: Array) -> dict[tuple[int, ...], list[Any]]:
    sequences = collections.defaultdict(list)
    for index, value in zip(indices.tolist(), values.tolist(), strict=True):
        sequences[tuple(index[:-1])].append(value)
    return sequences


def _distance(first: list[Any], second: list[Any]) -> int:
    costs = list(range(len(second) + 1))
    for item in first:
        above, costs = costs, [costs[0] + 1]
        for i, other in enumerate(second):
            costs.append(min(above[i] + (item != other), above[i + 1] + 1, costs[i] + 1))
    return costs[-1]
