"""Run one kernel without a cluster."""

import asyncio
import inspect
from pathlib import Path

import numpy as np

from simcluster.kernels import OPS
from simcluster.kernels.registry import status_of
from simcluster.kernels.variable import Variable
from simcluster.wire.dtypes import DType


class BareContext:
    xp = np

    def __init__(self):
        self.state = {}

    def variable(self, container, name):
        return self.resource(container, name, lambda: Variable(name))

    def resource(self, container, name, create):
        return self.node_state((container, name), create)

    def node_state(self, node, create):
        if node not in self.state:
            self.state[node] = create()
        return self.state[node]

    def random_seed(self, node):
        return 1

    def read_file(self, path):
        return Path(path).read_bytes()


def run_kernel(op, inputs, attrs=None, context=None, scalars=False):
    """Return the list of outputs. `scalars` passes 0-d numbers as numpy scalars."""
    definition = OPS[op]
    attrs = dict(attrs or {})
    flat = []
    for arg, given in zip(definition.inputs, inputs, strict=True):
        values = given if arg.is_list else [given]
        flat += [_read_only(value, scalars) for value in values]
        dtypes = [DType.of(value.dtype) for value in values if hasattr(value, "dtype")]
        if arg.count:
            attrs[arg.count] = len(values)
        if arg.is_list and not arg.count:
            attrs.setdefault(arg.type, dtypes)
        elif dtypes:
            attrs.setdefault(arg.type, dtypes[0])
    try:
        with np.errstate(all="ignore"):
            result = definition.bind(op, attrs, context or BareContext())(*flat)
            if inspect.iscoroutine(result):
                result = asyncio.run(result)
    except Exception as error:
        raise status_of(error) from error
    outputs = list(result) if definition.returns_sequence else [result][: len(definition.outputs)]
    for output, dtype in zip(outputs, definition.output_dtypes(attrs), strict=True):
        is_reference = hasattr(output, "read")
        if not is_reference and dtype not in (DType.resource, DType.variant):
            assert isinstance(output, np.ndarray | np.generic)
            assert output.dtype == dtype.numpy, "the result does not fit the signature"
    return outputs


def _read_only(value, scalars):
    if not isinstance(value, np.ndarray):
        return value
    if scalars and value.ndim == 0 and value.dtype != object:
        return value[()]
    view = value.view()
    view.flags.writeable = False
    return view
