"""Which programs are timed, and at which sizes. Naming them does not import TensorFlow."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchmarks.program import Program

TOPOLOGY = "2w1ps"
CHIEF, PS = "/job:chief/task:0", "/job:ps/task:0"
WORKERS = ("/job:worker/task:0", "/job:worker/task:1")


@dataclass(frozen=True)
class Case:
    section: str
    workload: str
    size: str
    builder: str
    parameters: dict[str, Any]
    is_headline: bool = False
    is_other_size: bool = False

    @property
    def name(self) -> str:
        return f"{self.workload}-{self.size}"

    @property
    def names(self) -> tuple[str, ...]:
        """All that `--only` selects it by."""
        return self.section, self.workload, self.name

    def build(self) -> Program:
        module = "models" if self.section == "models" else "workloads"
        builder = getattr(importlib.import_module(f"benchmarks.{module}"), self.builder)
        return builder(**self.parameters)


@dataclass(frozen=True)
class Options:
    only: frozenset[str]
    quick: bool
    ours_only: bool

    def cases(self) -> list[Case]:
        return [
            case
            for case in CASES
            if case.name in self.only
            or (self.only.intersection(case.names) and not (self.quick and case.is_other_size))
        ]


def _sizes(
    workload: str, builder: str, sizes: dict[str, dict[str, Any]], *, is_headline: bool = True
) -> list[Case]:
    """`sizes` holds a smaller size, the main one and a larger one."""
    main = list(sizes)[1]
    return [
        Case("steps", workload, size, builder, given, is_headline and size == main, size != main)
        for size, given in sizes.items()
    ]


def _chains(shape: tuple[int, ...]) -> dict[str, dict[str, Any]]:
    return {str(length): {"length": length, "shape": shape} for length in (100, 1000, 4000)}


def _transfers(*, changing: bool) -> dict[str, dict[str, Any]]:
    return {f"{size}mb": {"megabytes": size, "changing": changing} for size in (4, 64, 256)}


def _batches(widths: tuple[int, ...], *batches: int) -> dict[str, dict[str, Any]]:
    return {f"b{batch}": {"widths": widths, "batch": batch} for batch in batches}


_SMALL_MLP, _LARGE_MLP = (32, 64, 10), (784, 512, 10)
_EMBEDDINGS = {
    "512of25k": {"lookups": 512, "rows": 25_000},
    "4096of200k": {"lookups": 4096, "rows": 200_000},
    "16384of800k": {"lookups": 16_384, "rows": 800_000},
}
_TRANSFORMER = {"batch": 16, "length": 64, "width": 128, "heads": 4}
_ADAM = {"optimizer": "adam"}

CASES = [
    # Nothing is smaller than a scalar, so both other sizes are larger.
    Case("steps", "scale", "scalar", "scale", {"shape": ()}, is_headline=True),
    Case("steps", "scale", "256", "scale", {"shape": (256,)}, is_other_size=True),
    Case("steps", "scale", "65536", "scale", {"shape": (65_536,)}, is_other_size=True),
    *_sizes("mlp32", "mlp", _batches(_SMALL_MLP, 8, 32, 512)),
    Case("steps", "mlp32-adam", "b32", "mlp", {"widths": _SMALL_MLP, "batch": 32} | _ADAM),
    *_sizes("mlp784", "mlp", _batches(_LARGE_MLP, 32, 128, 512)),
    *_sizes("transfer", "transfer", _transfers(changing=False)),
    *_sizes("transfer-changing", "transfer", _transfers(changing=True), is_headline=False),
    *_sizes("chain", "chain", _chains((8,))),
    *_sizes("chain-scalar", "chain", _chains(()), is_headline=False),
    *_sizes("embedding", "embedding", _EMBEDDINGS),
    Case("steps", "embedding-adam", "4096of200k", "embedding", _EMBEDDINGS["4096of200k"] | _ADAM),
    Case("models", "cnn", "b32", "cnn", {"batch": 32, "side": 32, "channels": (3, 32, 64)}),
    Case("models", "lstm", "b32", "lstm", {"batch": 32, "length": 32, "inputs": 64, "hidden": 128}),
    Case("models", "transformer", "b16", "transformer", _TRANSFORMER),
]
