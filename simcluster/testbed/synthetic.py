"""Seeded test data."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from simcluster.errors import UsageError

if TYPE_CHECKING:
    from faker import Faker

_DEFAULT_FIELDS = ("name", "email", "city")


@dataclass(frozen=True)
class Synthetic:
    """The same seed gives the same data, in any process and however it is sharded.

    A shard takes every `shards`-th row, so the shards together are the whole.
    """

    seed: int
    index: int = 0
    shards: int = 1

    def __getstate__(self) -> dict[str, int]:
        return {"seed": self.seed, "index": self.index, "shards": self.shards}

    def shard(self, task_or_index: Any, shards: int | None = None) -> Synthetic:
        """The part of a task among those of its job, or part `index` of `shards`."""
        index = task_or_index
        if shards is None:
            if not hasattr(task_or_index, "tf_config"):
                raise UsageError("shard takes a task, or an index and a number of shards")
            job = task_or_index.tf_config["cluster"][task_or_index.job]
            indices = sorted(job) if isinstance(job, Mapping) else list(range(len(job)))
            index, shards = indices.index(task_or_index.index), len(indices)
        if not 0 <= index < shards:
            raise UsageError(f"there is no shard {index} of {shards}")
        return replace(self, index=self.index + self.shards * index, shards=self.shards * shards)

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        """A numpy stream of this shard's own."""
        return self._stream(f"rng {self.index} {self.shards}")

    @functools.cached_property
    def faker(self) -> Faker:
        """A Faker stream of this shard's own."""
        return _faker(f"{self.seed} {self.index} {self.shards}")

    def records(
        self, count: int, *fields: str, **named: str | Callable[[Faker], Any]
    ) -> list[dict[str, Any]]:
        """Rows with an `id` and fields, each a Faker provider's name or a function of a Faker."""
        columns = {field: field for field in fields or (() if named else _DEFAULT_FIELDS)} | named
        faker = _faker("")
        for provider in columns.values():
            if isinstance(provider, str) and not hasattr(faker, provider):
                raise UsageError(f"Faker has no provider {provider!r}; try one like 'name'")
        rows = []
        for row in range(self.index, count, self.shards):
            faker.seed_instance(f"{self.seed} {row}")
            values = {
                name: getattr(faker, provider)() if isinstance(provider, str) else provider(faker)
                for name, provider in columns.items()
            }
            rows.append({"id": row} | values)
        return rows

    def normal(self, shape: tuple[int, ...], name: str = "") -> np.ndarray[Any, Any]:
        """Float32 values, sharded by their first axis. Another name gives other values."""
        return self._rows(self._stream(f"normal {name}").standard_normal(shape, np.float32))

    def classification(
        self, count: int, features: int = 16, classes: int = 2
    ) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
        """Float32 points around one centre for each class, and their int64 labels."""
        centres = 2 * self._stream("centres").standard_normal((classes, features), np.float32)
        labels = self._rows(self._stream("labels").integers(classes, size=count))
        return centres[labels] + self.normal((count, features), "classification"), labels

    def regression(
        self, count: int, features: int = 16, noise: float = 0.1
    ) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
        """Float32 points, and a linear function of them with noise added."""
        weights = self._stream("weights").standard_normal(features, np.float32)
        points = self.normal((count, features), "regression")
        return points, (points * weights).sum(axis=1) + noise * self.normal((count,), "noise")

    def _stream(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed % 2**64, zlib.crc32(purpose.encode())])

    def _rows(self, whole: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        return np.ascontiguousarray(whole[self.index :: self.shards])


def _faker(seed: str) -> Faker:
    from faker import Faker

    faker = Faker()
    faker.seed_instance(seed)
    return faker
