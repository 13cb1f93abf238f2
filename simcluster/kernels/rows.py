"""Work on the rows of a table by index, which gathers, scatters and segment ops share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from simcluster.errors import InvalidArgumentError, UnimplementedError
from simcluster.kernels.registry import Array, Namespace
from simcluster.kernels.variable import packed

Combine = Callable[[Array, Array], Array]
"""A ufunc, or any function from the old rows and their updates to the new rows."""

_BLOCK_BYTES = 1 << 17
# Below either of these, grouping the indices costs more than visiting each element.
_MIN_GROUPED_SIZE = 1 << 16
_MIN_GROUPED_WIDTH = 8
_MIN_REDUCED_RUN = 4


class Groups(NamedTuple):
    """Equal keys: group g is at positions `order[starts[g]:][:counts[g]]`, in rising order."""

    order: Array
    starts: Array
    counts: Array


def checked_rows(xp: Namespace, indices: Array, limit: int) -> Array:
    """The indices as a vector. Unlike numpy's, they cannot count from the end."""
    rows = xp.asarray(indices, np.int64).ravel()
    if rows.size:
        # Negative numbers are the largest unsigned ones, so one pass checks both ends.
        worst = int(rows[rows.view(np.uint64).argmax()])
        if not 0 <= worst < limit:
            raise InvalidArgumentError(f"index {worst} is not in [0, {limit})")
    return rows


def checked_nd_rows(xp: Namespace, indices: Array, shape: tuple[int, ...]) -> Array:
    """Row numbers for the coordinates on the last axis, once the axes they index are merged."""
    *outer, depth = indices.shape
    if depth > len(shape):
        raise InvalidArgumentError(f"{depth} coordinates cannot index shape {list(shape)}")
    rows = xp.zeros(math.prod(outer), np.int64)
    for axis, size in enumerate(shape[:depth]):
        rows = rows * size + checked_rows(xp, indices[..., axis], size)
    return rows


def require_strict_indices(bad_indices_policy: str) -> None:
    if bad_indices_policy not in ("", "DEFAULT", "ERROR"):
        raise UnimplementedError(f"bad_indices_policy={bad_indices_policy!r} is not supported")


def as_rows(x: Array, depth: int = 1) -> Array:
    """A matrix whose rows are numbered by the first `depth` axes."""
    return x.reshape(math.prod(x.shape[:depth]), math.prod(x.shape[depth:]))


def group_sorted(xp: Namespace, keys: Array, order: Array) -> Groups:
    """Group a vector of keys that `order` has sorted."""
    is_edge = xp.ones(len(keys) + 1, bool)
    is_edge[1:-1] = keys[1:] != keys[:-1]
    edges = is_edge.nonzero()[0]
    return Groups(order, edges[:-1], edges[1:] - edges[:-1])


def group_rows(xp: Namespace, rows: Array) -> Groups:
    """Group checked row numbers, the most frequent first."""
    order, starts, counts = group_sorted(xp, *_stable_sort(xp, rows))
    if len(counts) < len(rows):
        by_count = _stable_sort(xp, len(rows) - counts)[1]
        starts, counts = starts[by_count], counts[by_count]
    return Groups(order, starts, counts)


def rounds(xp: Namespace, groups: Groups, row_bytes: int) -> Iterator[Array]:
    """Cache-sized batches of positions in which no row repeats. Repeats come in their order."""
    order, starts, counts = groups
    if not len(counts):
        return
    batch = max(1, _BLOCK_BYTES // max(1, row_bytes))
    sizes = len(counts) - xp.bincount(counts).cumsum()[:-1]
    for repeat, size in enumerate(sizes.tolist()):
        positions = order[repeat:][starts[:size]]
        for start in range(0, size, batch):
            yield positions[start : start + batch]


def put_rows(xp: Namespace, table: Array, rows: Array, values: Array) -> None:
    """Write to a contiguous matrix. The last of equal rows wins."""
    if xp is np and values.size and values.flags.c_contiguous and values.dtype != object:
        # A row that numpy sees as one item is moved with one memcpy.
        item = f"V{values.shape[1] * values.itemsize}"
        table.view(item).put(rows, values.view(item))
    else:
        table[rows] = values


def fold_rows(xp: Namespace, combine: Combine, table: Array, rows: Array, updates: Array) -> None:
    """Combine each update into its row of a contiguous matrix, in order, and so round as a loop."""
    width, updates = table.shape[1], packed(updates)
    is_ufunc = isinstance(combine, xp.ufunc)
    if is_ufunc and (updates.size < _MIN_GROUPED_SIZE or width < _MIN_GROUPED_WIDTH):
        _fold_elements(xp, combine, table, rows, updates)
        return
    groups = group_rows(xp, rows)
    if is_ufunc:
        groups = _fold_frequent_rows(xp, combine, table, rows, updates, groups)
    for positions in rounds(xp, groups, width * table.itemsize):
        targets = rows.take(positions)
        put_rows(xp, table, targets, combine(table.take(targets, 0), updates.take(positions, 0)))


def _fold_elements(xp: Namespace, ufunc: Array, table: Array, rows: Array, updates: Array) -> None:
    # `at` has a fast loop for vectors alone.
    width = table.shape[1]
    elements = rows if width == 1 else ((rows * width)[:, None] + xp.arange(width)).ravel()
    ufunc.at(table.ravel(), elements, updates.ravel())


def _fold_frequent_rows(
    xp: Namespace, ufunc: Array, table: Array, rows: Array, updates: Array, groups: Groups
) -> Groups:
    """Reduce the longest groups one by one, and return the others.

    Stopping where a group is no longer than its rank leaves about √n groups and √n rounds at most.
    """
    order, starts, counts = groups
    candidates = counts[: math.isqrt(len(rows))]
    frequent = int(xp.count_nonzero(candidates > xp.arange(len(candidates)) + _MIN_REDUCED_RUN))
    for start, count in zip(starts[:frequent].tolist(), counts[:frequent].tolist(), strict=True):
        row = table[rows[order[start]]]
        run = updates.take(order[start : start + count], 0)
        ufunc(row, run[0], out=run[0])
        ufunc.reduce(run, 0, table.dtype, row)
    return Groups(order, starts[frequent:], counts[frequent:])


def _stable_sort(xp: Namespace, keys: Array) -> tuple[Array, Array]:
    """Sort row numbers or counts, and tell where each was."""
    # With the position in the low bits a plain sort is stable, and far faster than argsort.
    bits = len(keys).bit_length()
    tagged = keys << bits
    tagged |= xp.arange(len(keys))
    tagged.sort()
    return tagged >> bits, tagged & ((1 << bits) - 1)
