"""Find or make the resource that a handle op stands for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.context import KernelContext


def open_resource(
    context: KernelContext,
    node: str,
    container: str,
    shared_name: str,
    layout: object,
    create: Callable[[], Any],
) -> Any:
    """Without a shared name it is private to the session. All its users must agree on `layout`."""
    if shared_name:
        resource = context.resource(container, shared_name, create)
    else:
        resource = context.node_state(node, create)
    if getattr(resource, "layout", None) != layout:
        raise InvalidArgumentError(
            f"{shared_name or node} already exists with other types or settings"
        )
    return resource
