"""Whether two runtimes compute the same thing."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.program import Program

STEPS = 3
# Errors are relative to a whole array. Sums in another order round differently, and a variable's
# change is far smaller than the variable, so it is less exact than a result.
_RESULT_TOLERANCE = 2e-4
_CHANGE_TOLERANCE = 1e-2

Outcome = dict[str, tuple[np.ndarray, float]]
"""Named values, each with the error that it may have."""


def outcome(program: Program, session: Any) -> Outcome:
    """The results of the first steps from the initial state, and how they changed the variables."""
    session.run(program.initializer, program.initial_values)
    found = {}
    for step in range(1, STEPS + 1):
        result = session.run(program.fetches, program.feeds)[0]
        found[f"the result of step {step}"] = np.asarray(result), _RESULT_TOLERANCE
    for name, initial in program.variables.items():
        found[f"the change of {name}"] = session.run(name) - initial, _CHANGE_TOLERANCE
    return found


def outcome_without_servers(program: Program) -> Outcome:
    """From TensorFlow in this process."""
    graph_def = program.graph.as_graph_def()
    in_functions = (node for function in graph_def.library.function for node in function.node_def)
    for node in (*graph_def.node, *in_functions):
        node.device = ""
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return outcome(program, session)


def differences(found: Outcome, expected: Outcome) -> list[str]:
    problems = []
    for name, (wanted, tolerance) in expected.items():
        value, _ = found[name]
        if (value.dtype, value.shape) != (wanted.dtype, wanted.shape):
            problems.append(
                f"{name} is {value.dtype}{value.shape}, not {wanted.dtype}{wanted.shape}"
            )
            continue
        error, size = np.linalg.norm(value - wanted), np.linalg.norm(wanted)
        if not error <= tolerance * size < np.inf:
            problems.append(f"{name} is off by {error:.3g} in {size:.3g}")
    return problems
