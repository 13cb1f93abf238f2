"""Turn gradients into updates, with the arithmetic and the checkpoint names of `tf.train`."""

from __future__ import annotations

import abc
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from simcluster.errors import UsageError
from simcluster.graph.builder import arrays, literals, scopes, shapes
from simcluster.graph.builder.backprop import gradients
from simcluster.graph.builder.core import Graph, Operation, Tensor, Value, ancestors
from simcluster.graph.builder.emit import group, op
from simcluster.graph.builder.gradient_rules import Gradient, SparseGradient
from simcluster.graph.builder.variables import READS, Variable, variable

Pairs = Iterable[tuple[Gradient | None, Variable]]


class Optimizer(abc.ABC):
    """Its state for a variable is shared by all the updates that it builds."""

    def __init__(self, learning_rate: Value) -> None:
        self.learning_rate = learning_rate
        self._slots: dict[tuple[Variable, str], Variable] = {}

    def minimize(
        self, loss: Tensor, variables: Sequence[Variable] | None = None, *, name: str = "train"
    ) -> Operation:
        """One step down the loss, for these variables or else all the trainable ones."""
        if variables is None:
            variables = [
                each
                for each in loss.graph.variables
                if each.trainable and literals.kind(each.type) == "f"
            ]
        return self._step(zip(gradients(loss, variables), variables, strict=True), [loss], name)

    def apply_gradients(self, pairs: Pairs, *, name: str = "train") -> Operation:
        """One step for each (gradient, variable). A gradient of None is passed over."""
        return self._step(pairs, [], name)

    def _step(self, pairs: Pairs, earlier: list[Tensor], name: str) -> Operation:
        steps = [(grad, target) for grad, target in pairs if grad is not None]
        if not steps:
            raise UsageError("no variable has a gradient: the loss does not depend on any")
        for grad, target in steps:
            _check(grad, target)
            earlier += grad if isinstance(grad, SparseGradient) else [grad]
        # The gradient of `a * b` for `a` does not use `a`, but the one for `b` must see it
        # unchanged. So an update waits for the reads of its variable.
        reads = defaultdict(list)
        for source in ancestors(earlier):
            if source.node.op in READS:
                reads[source.inputs[0]].append(source)
        updates = []
        for grad, target in steps:
            with target.graph, _beside(target):
                type, *inputs = self._update(target, grad)
                with scopes.control_dependencies(reads[target.handle]):
                    updates.append(op(type, target, *inputs))
        return group(*self._finish(updates), name=name)

    @abc.abstractmethod
    def _update(self, target: Variable, grad: Gradient) -> tuple[Any, ...]:
        """The type of the op that updates the variable, and that op's other inputs."""

    def _finish(self, updates: list[Operation]) -> list[Operation]:
        """The ops that end a step."""
        return updates

    def _slot(self, target: Variable, name: str) -> Variable:
        if (target, name) not in self._slots:
            with scopes.replaced(controls=()):
                zeros = arrays.zeros(target.shape, target.dtype)
            slot = variable(zeros, name=f"{target.op.name}/{name}", trainable=False)
            self._slots[target, name] = slot
        return self._slots[target, name]


class SGD(Optimizer):
    """Gradient descent. A sparse gradient changes only its rows, and only their momentum."""

    def __init__(self, learning_rate: Value, momentum: Value = None) -> None:
        super().__init__(learning_rate)
        self.momentum = momentum

    def _update(self, target: Variable, grad: Gradient) -> tuple[Any, ...]:
        rate = _setting(self.learning_rate, target)
        if self.momentum is None:
            if isinstance(grad, Tensor):
                return "ResourceApplyGradientDescent", rate, grad
            return "ResourceScatterSub", grad.indices, grad.values * rate
        velocity, momentum = self._slot(target, "Momentum"), _setting(self.momentum, target)
        if isinstance(grad, Tensor):
            return "ResourceApplyMomentum", velocity, rate, grad, momentum
        indices, values = grad.deduplicated()
        return "ResourceSparseApplyMomentum", velocity, rate, values, indices, momentum


class Adam(Optimizer):
    """Adam. The moments of every row decay at each step, so a sparse gradient moves them all."""

    def __init__(
        self,
        learning_rate: Value = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
    ) -> None:
        super().__init__(learning_rate)
        self.betas = (beta1, beta2)
        self.epsilon = epsilon
        self._powers: dict[Graph, list[Variable]] = {}
        """Each beta to the power of the step's number. They sit with the first variable."""

    def _update(self, target: Variable, grad: Gradient) -> tuple[Any, ...]:
        if target.graph not in self._powers:
            self._powers[target.graph] = [
                variable(beta, "float32", name=f"beta{number}_power", trainable=False)
                for number, beta in enumerate(self.betas, 1)
            ]
        settings = (*self._powers[target.graph], self.learning_rate, *self.betas, self.epsilon)
        return (
            "ResourceApplyAdam",
            self._slot(target, "Adam"),
            self._slot(target, "Adam_1"),
            *(_setting(value, target) for value in settings),
            grad if isinstance(grad, Tensor) else grad.dense(target.dims[0]),
        )

    def _finish(self, updates: list[Operation]) -> list[Operation]:
        advanced = []
        for power, beta in zip(self._powers[updates[0].graph], self.betas, strict=True):
            with _beside(power):
                value = power * beta
                with scopes.control_dependencies(updates):
                    advanced.append(power.assign(value))
        return advanced


def _beside(target: Variable) -> scopes.Block:
    return scopes.replaced(device=target.device, prefix=f"{target.op.name}/update/")


def _setting(value: Value, target: Variable) -> Value:
    """A number, or a scalar tensor in the variable's type."""
    if not isinstance(value, Tensor):
        return float(value)
    if value.shape:
        raise UsageError(f"an optimiser's setting must be a scalar, got {value!r}")
    return value.astype(target.dtype)


def _check(grad: Gradient, target: Variable) -> None:
    if not isinstance(grad, Gradient) or not isinstance(target, Variable):
        raise UsageError(f"expected a gradient and a variable, got {grad!r} and {target!r}")
    if isinstance(grad, Tensor):
        shapes.merged(grad.shape, target.shape)
    else:
        shapes.merged(grad.values.shape, (None, *target.dims[1:]))
