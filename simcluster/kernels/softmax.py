"""Softmax and the cross-entropy losses."""

from __future__ import annotations

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.widening import widening

_FEW_CLASSES = 48


@op("Softmax", "logits: T -> softmax: T")
@widening
def softmax(logits: Array, *, xp: Namespace) -> Array:
    if _is_empty(logits):
        return logits
    _, powers, totals = _exponentiate(xp, logits.reshape(-1, logits.shape[-1]))
    powers /= totals
    return powers.reshape(logits.shape)


@op("LogSoftmax", "logits: T -> logsoftmax: T")
@widening
def log_softmax(logits: Array, *, xp: Namespace) -> Array:
    if _is_empty(logits):
        return logits
    shifted, _, totals = _exponentiate(xp, logits.reshape(-1, logits.shape[-1]))
    shifted -= xp.log(totals)
    return shifted.reshape(logits.shape)


@op("SoftmaxCrossEntropyWithLogits", "features: T, labels: T -> loss: T, backprop: T")
@widening
def cross_entropy(logits: Array, labels: Array, *, xp: Namespace) -> tuple[Array, Array]:
    if logits.shape != labels.shape:
        logits, labels = xp.broadcast_arrays(logits, labels)
    if logits.ndim != 2:
        raise InvalidArgumentError(f"logits and labels must be 2-D, not {list(logits.shape)}")
    if not logits.size:
        return xp.zeros(len(logits), logits.dtype), logits
    shifted, powers, totals = _exponentiate(xp, logits)
    losses = xp.subtract(xp.log(totals), shifted, shifted)
    losses *= labels
    powers /= totals
    powers -= labels
    return xp.add.reduce(losses, 1), powers


@op(
    "SparseSoftmaxCrossEntropyWithLogits",
    "features: T, labels: Tlabels=int64 -> loss: T, backprop: T",
)
@widening
def sparse_cross_entropy(logits: Array, labels: Array, *, xp: Namespace) -> tuple[Array, Array]:
    if logits.ndim != 2 or labels.shape != logits.shape[:1] or not logits.shape[1]:
        raise InvalidArgumentError(
            "logits must be [batch, classes] with at least one class, and labels [batch], "
            f"not {list(logits.shape)} and {list(labels.shape)}"
        )
    batch, classes = logits.shape
    try:
        labelled = xp.ravel_multi_index((xp.arange(batch), labels), (batch or 1, classes))
    except ValueError:
        label = labels[(labels < 0) | (labels >= classes)][0]
        raise InvalidArgumentError(
            f"Received a label value of {label} which is outside the valid range of [0, {classes})"
        ) from None
    shifted, powers, totals = _exponentiate(xp, logits)
    backprop = xp.divide(powers, totals, xp.empty(logits.shape, logits.dtype))
    backprop.ravel()[labelled] -= 1
    return xp.log(totals.ravel()) - shifted.take(labelled), backprop


def _is_empty(logits: Array) -> bool:
    if not logits.ndim:
        raise InvalidArgumentError("logits must have at least one dimension")
    return not logits.size


def _exponentiate(xp: Namespace, logits: Array) -> tuple[Array, Array, Array]:
    """The logits less the largest of their row, the exponentials of those, and each row's sum."""
    batch, classes = logits.shape
    if classes < batch and classes <= _FEW_CLASSES:
        # Column-major order makes the inner loops run along the batch.
        logits = xp.asfortranarray(logits)
    shifted = logits - logits.max(1, keepdims=True)
    powers = xp.exp(shifted)
    return shifted, powers, xp.add.reduce(powers, 1, keepdims=True)
