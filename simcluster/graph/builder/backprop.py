"""Differentiate in reverse: walk from the loss to the sources, and add up what arrives."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from simcluster.errors import UsageError
from simcluster.graph.builder import arrays, literals, maths, scopes, shapes
from simcluster.graph.builder.core import Operation, Tensor, ancestors
from simcluster.graph.builder.emit import op
from simcluster.graph.builder.gradient_rules import FLAT, RULES, Gradient, SparseGradient
from simcluster.graph.builder.variables import Variable
from simcluster.wire.dtypes import DType


def gradients(loss: Tensor, sources: Sequence[Tensor]) -> list[Gradient | None]:
    """The gradient of the sum of `loss` for each source; None where the loss ignores it."""
    if isinstance(sources, Tensor):
        raise UsageError("the sources must be a list of tensors")
    for tensor in (loss, *sources):
        if not isinstance(tensor, Tensor) or literals.kind(tensor.type) != "f":
            raise UsageError(f"gradients need floating-point tensors, got {tensor!r}")
        if tensor.graph is not loss.graph:
            raise UsageError(f"{loss.name!r} and {tensor.name!r} belong to different graphs")
    # All the reads of a variable meet at its handle.
    targets = [source.handle if isinstance(source, Variable) else source for source in sources]
    forward = ancestors([loss])
    varying = _varying(forward, targets)
    arrived: dict[Tensor, list[Gradient]] = defaultdict(list)
    totals: dict[Tensor, Gradient] = {}
    with loss.graph:
        if (start := loss.op.outputs[loss.output.port]) in varying:
            with _beside(loss.op):
                static = shapes.is_static(loss.shape)
                seed = arrays.ones(loss.shape, loss.dtype) if static else maths.ones_like(start)
            arrived[start].append(seed)
        for operation in reversed(forward):
            for output in operation.outputs:
                if output in arrived:
                    with _beside(operation):
                        totals[output] = _total(arrived[output], output)
                        for tensor, share in _shares(output, totals[output], varying):
                            arrived[tensor].append(share)
    return [totals.get(target) for target in targets]


def _beside(operation: Operation) -> scopes.Block:
    return scopes.replaced(device=operation.node.device, prefix=f"gradients/{operation.name}/")


def _varying(forward: list[Operation], targets: list[Tensor]) -> set[Tensor]:
    """The tensors that change smoothly with a target. Only they need a gradient."""
    varying = set(targets)
    for operation in forward:
        if operation.node.op not in FLAT and not varying.isdisjoint(operation.inputs):
            varying.update(x for x in operation.outputs if literals.kind(x.type) not in "bi")
    return varying


def _shares(output: Tensor, grad: Gradient, varying: set[Tensor]) -> list[tuple[Tensor, Gradient]]:
    """What the gradient of an output gives to each input of its op that needs one."""
    operation, node = output.op, output.op.node
    wanted = [index for index, tensor in enumerate(operation.inputs) if tensor in varying]
    if not wanted or node.op in FLAT:
        return []
    if node.op not in RULES or output.output.port or literals.kind(output.type) != "f":
        raise UsageError(
            f"there is no gradient rule for op {node.op}, which computes {output!r}; "
            "stop_gradient() makes it a constant"
        )
    assert isinstance(grad, Tensor), "only a handle gets a sparse gradient"
    shares = []
    for index in wanted:
        tensor, share = operation.inputs[index], RULES[node.op](operation, grad, index)
        if isinstance(share, Tensor):
            # The next rules are leaner for knowing the shape, which inference may have lost.
            share.shape = shapes.merged(share.shape, tensor.shape)
        shares.append((tensor, share))
    return shares


def _total(shares: list[Gradient], tensor: Tensor) -> Gradient:
    sparse = [share for share in shares if isinstance(share, SparseGradient)]
    dense = [share for share in shares if isinstance(share, Tensor)]
    if sparse:
        joined = _join(sparse)
        if not dense:
            return joined
        dense.append(joined.dense(tensor.dims[0]))
    by_device = defaultdict(list)
    for share in dense:
        by_device[share.device].append(share)
    # Each other device adds up its own shares first, so that it sends one tensor.
    terms = by_device.pop(tensor.device, [])
    for device, local in by_device.items():
        with scopes.replaced(device=device):
            terms.append(_add(local))
    return _add(terms)


def _add(terms: list[Tensor]) -> Tensor:
    return terms[0] if len(terms) == 1 else op("AddN", terms)


def _join(shares: list[SparseGradient]) -> SparseGradient:
    if len(shares) == 1:
        return shares[0]
    indices = [share.indices for share in shares]
    if any(part.type is DType.int64 for part in indices):
        indices = [part.astype("int64") for part in indices]
    values = [share.values for share in shares]
    return SparseGradient(arrays.concatenate(indices), arrays.concatenate(values))
