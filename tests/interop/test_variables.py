"""Ops on variables give stock TensorFlow's outputs, new values and error classes."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from tensorflow.python.framework import op_def_registry

from simcluster.errors import StatusError
from simcluster.kernels import OPS
from simcluster.kernels.variable import Variable
from simcluster.wire.dtypes import DType
from tests.interop.oracle import assert_same, run_stock
from tests.kernel_runner import run_kernel
from tests.variable_cases import VARIABLE_CASES, Held


def _stock_on_resources(op, inputs, attrs):
    handles = {}
    for at, held in enumerate(inputs):
        if isinstance(held, Held):
            dtype = tf.as_dtype(DType.of(held.value.dtype).value)
            handle = tf.raw_ops.VarHandleOp(dtype=dtype, shape=None, shared_name=f"held_{at}")
            tf.raw_ops.DestroyResourceOp(resource=handle)
            if held.initialized:
                run_stock("AssignVariableOp", [handle, held.value.copy()])
            handles[at] = handle, dtype
    given = [handles[at][0] if at in handles else value for at, value in enumerate(inputs)]
    return run_stock(op, given, attrs) + [
        run_stock("ReadVariableOp", [handle], {"dtype": dtype})[0]
        for handle, dtype in handles.values()
        if tf.raw_ops.VarIsInitializedOp(resource=handle)
    ]


@functools.cache
def _reference_graph(op, dtypes, held_shapes, attrs):
    """Every value is fed, so that the kernel does the checking and not shape inference."""
    with tf.Graph().as_default() as graph:
        fed = [tf.compat.v1.placeholder(tf.as_dtype(dtype.value)) for dtype in dtypes]
        refs = [
            tf.raw_ops.VariableV2(shape=shape, dtype=value.dtype)
            for shape, value in zip(held_shapes, fed, strict=False)
        ]
        pairs = list(zip(refs, fed, strict=False))
        assigns = [tf.raw_ops.Assign(ref=ref, value=value) for ref, value in pairs]
        names = [arg.name for arg in op_def_registry.get(op).input_arg]
        given = dict(zip(names, refs + fed[len(refs) :], strict=True))
        return graph, fed, refs, assigns, getattr(tf.raw_ops, op)(**given, **dict(attrs))


def _stock_on_references(op, inputs, attrs):
    held = [each for each in inputs if isinstance(each, Held)]
    values = [each.value if isinstance(each, Held) else each for each in inputs]
    graph, fed, refs, assigns, output = _reference_graph(
        op,
        tuple(DType.of(value.dtype) for value in values),
        tuple(each.value.shape for each in held),
        tuple(item for item in attrs.items() if item[0] != "T"),
    )
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    feeds = {tensor: value.copy() for tensor, value in zip(fed, values, strict=True)}
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        session.run([op for op, each in zip(assigns, held, strict=True) if each.initialized], feeds)
        results = [session.run(output, feeds)]
        results += [
            session.run(ref)
            for ref, each in zip(refs, held, strict=True)
            if each.initialized or op == "Assign"
        ]
    return [np.array(value, object if isinstance(value, bytes) else None) for value in results]


def _variable(held, log):
    variable = Variable("v")
    variable.declared_shape = held.shape
    if held.initialized:
        variable.assign(held.value.copy())
    variable.on_update = lambda *event: log.append(event)
    return variable


@pytest.mark.parametrize("op", sorted(VARIABLE_CASES))
def test_variable_op_matches_stock(op):
    run = _stock_on_references if OPS[op].inputs[0].is_ref else _stock_on_resources

    @given(VARIABLE_CASES[op])
    def check(call):
        try:
            expected, code = run(op, call.inputs, call.attrs), None
        except tf.errors.OpError as error:
            expected = [x.value for x in call.inputs if isinstance(x, Held) and x.initialized]
            code = error.error_code
        for is_read in (False, True):
            log = []
            inputs = [_variable(x, log) if isinstance(x, Held) else x for x in call.inputs]
            variables = [x for x in inputs if isinstance(x, Variable)]
            reads = [(x.read(), x.peek().copy()) for x in variables if is_read and x.initialized]
            if code is None:
                outputs = run_kernel(op, inputs, call.attrs, scalars=is_read)
            else:
                with pytest.raises(StatusError) as raised:
                    run_kernel(op, inputs, call.attrs, scalars=is_read)
                assert (raised.value.code, log) == (code, [])
                outputs = []
            outputs += [x for x in variables if x.initialized]
            for ours, stock in zip(outputs, expected, strict=True):
                assert_same(ours.read() if isinstance(ours, Variable) else ours, stock, call.slack)
            for read, original in reads:
                assert_same(read, original, slack=0)

    check()
