"""Connectionist temporal classification. Logits have the axes time, batch and class."""

from __future__ import annotations

import itertools

import numpy as np

from simcluster.errors import FailedPreconditionError, InvalidArgumentError, StatusError
from simcluster.kernels.arguments import vector
from simcluster.kernels.registry import Array, op
from simcluster.kernels.rows import checked_rows
from simcluster.kernels.strings import ragged_to_sparse


def _sequences(logits: Array, lengths: Array, misfit: type[StatusError]) -> list[Array]:
    if logits.ndim != 3 or not logits.shape[0] or not logits.shape[2]:
        raise InvalidArgumentError(f"{list(logits.shape)} is not a time, a batch and classes")
    steps = vector(lengths, "sequence_length")
    if len(steps) != logits.shape[1] or max(steps, default=0) > len(logits):
        raise misfit(f"the lengths {steps} do not fit {list(logits.shape)}")
    if min(steps, default=0) < 0:
        raise InvalidArgumentError(f"the lengths {steps} must not be negative")
    return [logits[:count, row] for row, count in enumerate(steps)]


@op(
    "CTCLoss",
    "inputs: T=float32, indices: int64, values: int32, lengths: int32 -> loss: T, gradient: T",
)
def ctc_loss(
    logits: Array,
    indices: Array,
    values: Array,
    lengths: Array,
    *,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
) -> tuple[Array, Array]:
    sequences, blank = _sequences(logits, lengths, InvalidArgumentError), logits.shape[2] - 1
    rows = checked_rows(np, indices[:, 0], len(sequences))
    losses, gradient = np.zeros(len(sequences), logits.dtype), np.zeros_like(logits)
    for row, sequence in enumerate(sequences):
        labels = values[rows == row].tolist()
        if not labels:
            raise InvalidArgumentError(f"row {row} has no labels")
        if len(labels) > len(sequence):
            if ignore_longer_outputs_than_inputs:
                continue
            raise InvalidArgumentError(f"Not enough time for the {len(labels)} labels of row {row}")
        if preprocess_collapse_repeated:
            labels = [label for label, _ in itertools.groupby(labels)]
        # Padding at the end may be any number from the blank's upwards.
        while labels and labels[-1] >= blank:
            labels.pop()
        states = np.full(2 * len(labels) + 1, blank)
        states[1::2] = checked_rows(np, np.array(labels, int), blank)
        losses[row], gradient[: len(sequence), row] = _loss(sequence, states, ctc_merge_repeated)
    return losses, gradient


def _loss(logits: Array, states: Array, merges: bool) -> tuple[Array, Array]:
    """The loss and its gradient. The states are the labels, with a blank around each."""
    logits = logits.astype(np.float64)
    scores = logits - np.logaddexp.reduce(logits, 1, keepdims=True)
    emitted = scores[:, states]
    before = _arrivals(emitted, states, merges)
    after = _arrivals(emitted[::-1, ::-1], states[::-1], merges)[::-1, ::-1]
    through = before + emitted + after
    total, gradient = np.logaddexp.reduce(through[0]), np.exp(scores)
    if total > -np.inf:
        np.subtract.at(gradient.T, states, np.exp(through - total).T)
    return -total, gradient


def _arrivals(emitted: Array, states: Array, merges: bool) -> Array:
    """The log probability of the paths that reach each state at each time, before it emits."""
    is_blank = states == states[0]
    stay = np.where(is_blank | merges, 0, -np.inf)
    skip = np.where(is_blank[2:] | (merges & (states[2:] == states[:-2])), -np.inf, 0)
    paths = np.full(emitted.shape, -np.inf)
    paths[0, :2] = 0
    for time in range(1, len(paths)):
        last, now = paths[time - 1] + emitted[time - 1], paths[time]
        now[:] = last + stay
        now[1:] = np.logaddexp(now[1:], last[:-1])
        now[2:] = np.logaddexp(now[2:], last[:-2] + skip)
    return paths


@op(
    "CTCGreedyDecoder",
    "inputs: T=float32, lengths: int32"
    " -> decoded_indices: int64, decoded_values: int64, decoded_shape: int64, log_probability: T",
)
def ctc_greedy_decoder(
    logits: Array, lengths: Array, *, merge_repeated: bool = False, blank_index: int = -1
) -> tuple[Array, ...]:
    sequences = _sequences(logits, lengths, FailedPreconditionError)
    blank = range(logits.shape[2])[blank_index]
    rows = []
    for sequence in sequences:
        best = sequence.argmax(1).tolist()
        if merge_repeated:
            best = [label for label, _ in itertools.groupby(best)]
        rows.append([label for label in best if label != blank])
    costs = np.array([-sequence.max(1).sum() for sequence in sequences], logits.dtype)
    return *ragged_to_sparse(rows, np.int64), costs[:, None]
