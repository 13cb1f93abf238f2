"""Lookup tables. They live in host memory, whatever the device."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from simcluster.errors import (
    AbortedError,
    FailedPreconditionError,
    InvalidArgumentError,
    UnimplementedError,
)
from simcluster.kernels.arguments import known_dims
from simcluster.kernels.context import KernelContext
from simcluster.kernels.registry import Array, Namespace, op
from simcluster.kernels.sharing import open_resource
from simcluster.wire.dtypes import DType, Shape


class Layout(NamedTuple):
    key_dtype: DType
    value_dtype: DType
    value_shape: tuple[int, ...]
    is_mutable: bool


class Table:
    """The value of a table's handle. One that is not mutable is filled once, and never empty."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.entries: dict[Any, Any] = {}

    @property
    def initialized(self) -> bool:
        return self.layout.is_mutable or bool(self.entries)

    def destroy(self) -> None:
        self.entries = {}

    def keys_of(self, keys: Array) -> list[Any]:
        _check_dtype("keys", DType.of(keys.dtype), self.layout.key_dtype)
        return keys.ravel().tolist()

    def values_of(self, values: Array, outer: tuple[int, ...]) -> list[Any]:
        """One value for each key of an array of shape `outer`."""
        _check_dtype("values", DType.of(values.dtype), self.layout.value_dtype)
        inner = self.layout.value_shape
        if values.shape != outer + inner:
            raise InvalidArgumentError(
                f"values have shape {list(values.shape)}, not {list(outer + inner)}"
            )
        return values.reshape(-1, *inner).tolist()

    def pairs_of(self, keys: Array, values: Array) -> list[tuple[Any, Any]]:
        return list(zip(self.keys_of(keys), self.values_of(values, keys.shape), strict=True))

    def array_of(self, xp: Namespace, values: list[Any], outer: tuple[int, ...]) -> Array:
        array = _array(xp, values, self.layout.value_dtype)
        return array.reshape(outer + self.layout.value_shape)

    def require_mutable(self) -> None:
        if not self.layout.is_mutable:
            raise UnimplementedError("a static table cannot be changed")


def _array(xp: Namespace, items: list[Any], dtype: DType) -> Array:
    return (np if dtype is DType.string else xp).array(items, dtype.numpy)


def _check_dtype(role: str, given: DType, expected: DType) -> None:
    if given is not expected:
        raise InvalidArgumentError(f"the table's {role} are {expected.name}, not {given.name}")


def _open_table(
    is_mutable: bool,
    *,
    context: KernelContext,
    node: str,
    key_dtype: DType,
    value_dtype: DType,
    value_shape: Shape = Shape(()),
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
) -> Table:
    layout = Layout(key_dtype, value_dtype, known_dims(value_shape, "value_shape"), is_mutable)
    name = shared_name or (node if use_node_name_sharing else "")
    return open_resource(context, node, container, name, layout, lambda: Table(layout))


_HANDLE = "-> table_handle: resource"
op("HashTableV2", _HANDLE, stateful=True)(functools.partial(_open_table, False))
op("MutableHashTableV2 MutableHashTableOfTensorsV2", _HANDLE, stateful=True)(
    functools.partial(_open_table, True)
)


@op("InitializeTableV2", "table: resource, keys: Tkey, values: Tval ->", stateful=True)
def initialize_table(table: Table, keys: Array, values: Array) -> None:
    if table.layout.is_mutable or keys.ndim != 1:
        raise InvalidArgumentError("expected a static table and a vector of keys")
    import_table(table, keys, values)


@op("LookupTableImportV2", "table: resource, keys: Tin, values: Tout ->", stateful=True)
def import_table(table: Table, keys: Array, values: Array) -> None:
    pairs = table.pairs_of(keys, values)
    entries = dict(pairs)
    if table.layout.is_mutable:
        table.entries = entries
    elif not pairs:
        raise InvalidArgumentError("a static table cannot be empty")
    elif table.initialized:
        # Every worker runs the initializer. As in TensorFlow, only the sizes are compared.
        if len(pairs) != len(table.entries):
            raise FailedPreconditionError("the table was already initialized with other data")
    elif len(entries) < len(pairs) and any(entries[key] != value for key, value in pairs):
        raise FailedPreconditionError("a key has two different values")
    else:
        table.entries = entries


@op("LookupTableExportV2", "table: resource -> keys: Tkeys, values: Tvalues", stateful=True)
def export_table(
    table: Table, *, xp: Namespace, Tkeys: DType, Tvalues: DType
) -> tuple[Array, Array]:
    _check_dtype("keys", Tkeys, table.layout.key_dtype)
    _check_dtype("values", Tvalues, table.layout.value_dtype)
    if not table.initialized:
        raise AbortedError("the table is not initialized")
    keys = _array(xp, list(table.entries), Tkeys)
    return keys, table.array_of(xp, list(table.entries.values()), keys.shape)


@op("LookupTableFindV2", "table: resource, keys: Tin, default: Tout -> values: Tout", stateful=True)
def find(table: Table, keys: Array, default: Array, *, xp: Namespace) -> Array:
    wanted = table.keys_of(keys)
    if default.shape == table.layout.value_shape:
        defaults = table.values_of(default, ()) * len(wanted)
    else:
        defaults = table.values_of(default, keys.shape)
        if not table.layout.is_mutable:
            defaults = defaults[:1] * len(wanted)  # TensorFlow's static table ignores the others.
    if not table.initialized:
        raise FailedPreconditionError("Table not initialized.")
    return table.array_of(xp, list(map(table.entries.get, wanted, defaults)), keys.shape)


@op("LookupTableInsertV2", "table: resource, keys: Tin, values: Tout ->", stateful=True)
def insert(table: Table, keys: Array, values: Array) -> None:
    pairs = table.pairs_of(keys, values)
    table.require_mutable()
    table.entries.update(pairs)


@op("LookupTableRemoveV2", "table: resource, keys: Tin ->", stateful=True)
def remove(table: Table, keys: Array) -> None:
    unwanted = table.keys_of(keys)
    table.require_mutable()
    for key in unwanted:
        table.entries.pop(key, None)


@op("LookupTableSizeV2", "table: resource -> size: int64", stateful=True)
def table_size(table: Table, *, xp: Namespace) -> Array:
    return xp.int64(len(table.entries))
