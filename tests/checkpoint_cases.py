"""Inputs for checkpoint tests, and the checkpoint ops on a real directory."""

import itertools
import os

import numpy as np
from hypothesis import strategies as st

from simcluster.runtime import checkpoints
from simcluster.runtime.disk import Disk
from simcluster.wire.dtypes import DType
from simcluster.wire.tensors import as_tensor
from tests.kernel_cases.table import arrays, shapes
from tests.kernel_runner import BareContext, run_kernel

DTYPES = [dtype.numpy for dtype in DType if dtype not in (DType.resource, DType.variant)]
NAMES = st.binary(min_size=1, max_size=6).filter(lambda name: name[0] != 0)


@st.composite
def one_of_each_type(draw):
    """Triples to save, whole."""
    names = draw(st.lists(NAMES, min_size=len(DTYPES), max_size=len(DTYPES), unique=True))
    values = [draw(arrays(dtype, draw(shapes()), special=True)).T for dtype in DTYPES]
    return [(name, "", value) for name, value in zip(names, values, strict=True)]


@st.composite
def sliceable(draw, dtypes):
    shape = draw(shapes(min_rank=1, max_rank=3, min_size=1, max_size=5))
    return draw(arrays(draw(st.sampled_from(dtypes)), shape))


@st.composite
def cuts(draw, value):
    """Cut a value along a grid, into (shape_and_slice, part) pairs."""
    axes = []
    for size in value.shape:
        edges = sorted({0, size} | draw(st.sets(st.integers(0, size), max_size=2)))
        spans = [(f"{a},{b - a}", slice(a, b)) for a, b in itertools.pairwise(edges)]
        axes.append([("-", slice(None))] if draw(st.integers(0, 3)) == 0 else spans)
    sizes = " ".join(map(str, value.shape))
    boxes = [tuple(zip(*box, strict=True)) for box in itertools.product(*axes)]
    return [(f"{sizes} {':'.join(texts)}", value[index]) for texts, index in boxes]


def exact(value):
    """A form in which equal means the same type, shape and bits."""
    return value.dtype, value.shape, value.tolist() if value.dtype == object else value.tobytes()


class Ops(BareContext):
    """The three ops. `run` may be replaced, to have another implementation run them."""

    def __init__(self, root):
        super().__init__()
        self.disk = Disk("ps:0", [root])

    def run(self, op, inputs, attrs=None):
        return run_kernel(op, inputs, attrs, self)

    def save_op(self, prefix, triples):
        names, specs, values = zip(*triples, strict=True)
        self.run("SaveV2", [*_strings(os.fsencode(prefix), names, specs), list(values)])

    def restore_op(self, prefix, triples):
        """Restore tensors of the same types as those given."""
        names, specs, values = zip(*triples, strict=True)
        dtypes = [DType.of(value.dtype) for value in values]
        return self.run(
            "RestoreV2", _strings(os.fsencode(prefix), names, specs), {"dtypes": dtypes}
        )

    def merge_op(self, prefixes, destination, **attrs):
        paths = _strings(list(map(os.fsencode, prefixes)), os.fsencode(destination))
        self.run("MergeV2Checkpoints", paths, attrs)

    def assert_holds(self, prefix, triples):
        restored = self.restore_op(prefix, triples)
        assert list(map(exact, restored)) == [exact(np.asarray(value)) for *_, value in triples]

    def save(self, prefix, triples):
        checkpoints.save(self.disk, prefix, triples)

    def restore(self, prefix, pairs):
        return checkpoints.restore(self.disk, prefix, pairs)

    def merge_checkpoints(self, prefixes, destination, **options):
        checkpoints.merge(self.disk, prefixes, destination, **options)


def _strings(*values):
    return [as_tensor(value, DType.string) for value in values]
