"""Ops that describe tensors for TensorBoard, as serialized Summary messages."""

from __future__ import annotations

import collections
import functools
import sys

import numpy as np
from google.protobuf.message import DecodeError

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import check_shape, scalar
from simcluster.kernels.registry import Array, op
from simcluster.wire.summary_pb2 import Summary
from simcluster.wire.tensors import encode_tensor

_LARGEST = sys.float_info.max


def _serialized(summary: Summary) -> Array:
    return np.array(summary.SerializeToString(), object)


@op("ScalarSummary", "tags: string, values: T -> summary: string")
def scalar_summary(tags: Array, values: Array) -> Array:
    check_shape(values, "values", tags.shape)
    summary = Summary()
    for tag, value in zip(tags.flat, values.astype(np.float32).ravel().tolist(), strict=True):
        summary.value.add(tag=tag, simple_value=value)
    return _serialized(summary)


@functools.cache
def _bucket_limits() -> Array:
    """TensorFlow's: each is a tenth above the last, on both sides of zero."""
    positive = [1e-12]
    while positive[-1] < 1e20:
        positive.append(positive[-1] * 1.1)
    positive[-1] = _LARGEST
    return np.array([*(-limit for limit in reversed(positive)), 0, *positive])


@op("HistogramSummary", "tag: string, values: T=float32 -> summary: string")
def histogram_summary(tag: Array, values: Array, *, node: str) -> Array:
    x, limits = values.astype(np.float64).ravel(), _bucket_limits()
    if not np.isfinite(x).all():
        culprit = "Nan" if np.isnan(x).any() else "Infinity"
        raise InvalidArgumentError(f"{culprit} in summary histogram for: {node}")
    counts = np.bincount(limits[:-1].searchsorted(x, "right"), minlength=len(limits))
    # A run of empty buckets is written as its last one.
    kept = (counts > 0) | np.append(counts[1:] > 0, True)
    summary = Summary()
    histogram = summary.value.add(tag=scalar(tag, "tag")).histo
    histogram.min, histogram.max = x.min(initial=_LARGEST), x.max(initial=-_LARGEST)
    histogram.num = len(x)
    # cumsum adds in order, and so rounds as TensorFlow does.
    histogram.sum, histogram.sum_squares = (terms.cumsum()[-1:].sum() for terms in (x, x * x))
    histogram.bucket_limit.extend(limits[kept].tolist())
    histogram.bucket.extend(counts[kept].tolist())
    return _serialized(summary)


@op("TensorSummaryV2", "tag: string, tensor: T, metadata: string -> summary: string")
def tensor_summary(tag: Array, tensor: Array, metadata: Array) -> Array:
    summary = Summary()
    value = summary.value.add(tag=scalar(tag, "tag"), metadata=scalar(metadata, "metadata"))
    value.tensor.tensor_shape.SetInParent()
    encode_tensor(tensor, value.tensor)
    return _serialized(summary)


@op("MergeSummary", "inputs: N*string -> summary: string")
def merge_summary(*inputs: Array) -> Array:
    summary = Summary()
    try:
        for serialized in (item for x in inputs for item in x.flat):
            summary.MergeFromString(serialized)
    except DecodeError:
        raise InvalidArgumentError("Could not parse one of the summary inputs") from None
    for tag, count in collections.Counter(value.tag for value in summary.value).items():
        if tag and count > 1:
            raise InvalidArgumentError(f"Duplicate tag {tag!r} found in summary inputs")
    return _serialized(summary)
