"""Run a few steps in the fork server, so that no task pays for what Python does on first use."""

from __future__ import annotations

from simcluster import graph as sg
from simcluster.client.session import Session

_STEPS = 3


def rehearse() -> None:
    """It leaves no thread behind, and does not touch gRPC."""
    with sg.Graph() as graph:
        weights = sg.variable(sg.ones((2, 2)))
        x = sg.placeholder("float32", (None, 2))
        loss = sg.mean(sg.square(x @ weights * 2.0 + 1.0))
        train, initialise = sg.SGD(0.1).minimize(loss), sg.initializer()
    with Session("local", graph) as session:
        session.run(initialise)
        for _ in range(_STEPS):
            session.run([loss, train], {x: [[1, 2]]})
