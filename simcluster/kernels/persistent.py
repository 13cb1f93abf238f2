"""An immutable sequence whose changed copies share almost all of their storage.

It is a tree of 32 branches a node, so a change copies three nodes in a sequence of 30,000 items.
None is an item that is not set, and also a whole branch of such items.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

_BITS = 5
_WIDTH = 1 << _BITS
_MASK = _WIDTH - 1
_BLANK = (None,) * _WIDTH

_Node = Any


class Slots(NamedTuple):
    """Every place from 0 upwards. The owner knows how many of them it uses."""

    root: _Node = None
    bits: int = 0
    """The tree has room for the indices of this many bits. With none, the root is item 0."""

    @staticmethod
    def of(items: Iterable[Any]) -> Slots:
        level, bits = list(items), 0
        while len(level) > 1:
            level += _BLANK[: -len(level) % _WIDTH]
            level = [level[start : start + _WIDTH] for start in range(0, len(level), _WIDTH)]
            bits += _BITS
        return Slots(level[0], bits) if level else Slots()

    def get(self, index: int) -> Any:
        node, bits = self
        if index >> bits:
            return None
        while bits and node is not None:
            bits -= _BITS
            node = node[index >> bits & _MASK]
        return node

    def put(self, index: int, item: Any) -> Slots:
        root, bits = self._grown(index.bit_length()) if index >> self.bits else self
        return Slots(_put(root, bits, index, item), bits)

    def first(self, count: int) -> list[Any]:
        level = [self.root]
        for bits in range(self.bits - _BITS, -1, -_BITS):
            level = [child for node in level for child in node or _BLANK][: (count >> bits) + 1]
        return level[:count] + [None] * (count - len(level))

    def merge(self, other: Slots, combine: Callable[[Any, Any], Any]) -> Slots:
        """Combine the items that both have set. The cost follows the sparser of the two."""
        bits = max(self.bits, other.bits)
        return Slots(_merge(self._grown(bits).root, other._grown(bits).root, bits, combine), bits)

    def _grown(self, needed: int) -> Slots:
        root, bits = self
        while bits < needed:
            root, bits = None if root is None else (root, *_BLANK[1:]), bits + _BITS
        return Slots(root, bits)


def _put(node: _Node, bits: int, index: int, item: Any) -> _Node:
    if not bits:
        return item
    bits -= _BITS
    copy, branch = list(node or _BLANK), index >> bits & _MASK
    copy[branch] = _put(copy[branch], bits, index, item)
    return copy


def _merge(left: _Node, right: _Node, bits: int, combine: Callable[[Any, Any], Any]) -> _Node:
    if left is None or right is None:
        return right if left is None else left
    if not bits:
        return combine(left, right)
    return [_merge(a, b, bits - _BITS, combine) for a, b in zip(left, right, strict=True)]
