"""What a kernel may ask of the runtime."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from simcluster.kernels.variable import Variable

_State = TypeVar("_State")


class Collective(NamedTuple):
    operation: str
    group_size: int
    group_key: int
    instance_key: int


class KernelContext(Protocol):
    @property
    def xp(self) -> Any:
        """The array library of the device."""

    def variable(self, container: str, name: str) -> Variable:
        """The task's variable of that name, which is made, without a value, at first use."""

    def resource(self, container: str, name: str, create: Callable[[], _State]) -> _State:
        """Other state that the task's sessions share by name, such as a table or a queue."""

    def node_state(self, node: str, create: Callable[[], _State]) -> _State:
        """State that a node keeps for the session, whichever step it runs in."""

    def random_seed(self, node: str) -> int:
        """A seed for a node that has none. It follows the cluster's, and differs by session."""

    async def meet(
        self, node: str, collective: Collective, tensors: Sequence[Any]
    ) -> tuple[Any, int]:
        """Wait for the group. Return its tensors, combined, and this member's rank."""

    def schedule(self, op: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
        """The kernel, or an `async` one that runs it on another thread."""

    def read_file(self, path: str) -> bytes:
        """The whole of a file on the task's disk."""

    def save(self, prefix: str, tensors: Sequence[tuple[str, str, Any]]) -> None:
        """Write (name, shape and slice, value) triples as a checkpoint."""

    def restore(self, prefix: str, tensors: Sequence[tuple[str, str]]) -> list[Any]:
        """Read the (name, shape and slice) pairs from a checkpoint."""

    def merge_checkpoints(
        self, prefixes: Sequence[str], destination: str, *, delete_dirs: bool, allow_missing: bool
    ) -> None:
        """Join the checkpoints that several tasks wrote into one."""
