"""Shared memory through which a process lends large tensors to others.

The lender copies a tensor into a block, and only then tells the borrower where it is. A block
starts with one flag for each loan, which the borrower clears when it drops the tensor. A block is
reused once every flag is clear or its borrower is gone, so nothing is locked and nobody waits.
"""

from __future__ import annotations

import collections
import mmap
import os
import weakref
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simcluster import system
from simcluster.errors import ResourceExhaustedError

_FLAGS = mmap.PAGESIZE
_CHUNK = 256 << 20
_REUSE_ATTEMPTS = 8


def exhausted(action: str, error: OSError) -> ResourceExhaustedError:
    return ResourceExhaustedError(f"process {os.getpid()} cannot {action}: {error.strerror}")


@dataclass(slots=True)
class Borrower:
    """Not the connection itself: that holds the arena, and the two would outlive their use."""

    is_gone: bool = False


class Chunk:
    """One sparse file, cut into blocks. Borrowers map it once."""

    def __init__(self, number: int, size: int) -> None:
        self.number = number
        try:
            self.descriptor = system.anonymous_file(size)
            weakref.finalize(self, os.close, self.descriptor)
            self.memory = mmap.mmap(self.descriptor, size)
        except OSError as error:
            raise exhausted("make shared memory", error) from None
        self.used = 0


@dataclass(eq=False, slots=True)
class Block:
    chunk: Chunk
    offset: int
    capacity: int
    loans: dict[int, Borrower] = field(default_factory=dict)

    def is_idle(self) -> bool:
        flags, offset = self.chunk.memory, self.offset
        self.loans = {
            flag: borrower
            for flag, borrower in self.loans.items()
            if flags[offset + flag] and not borrower.is_gone
        }
        return not self.loans


class Arena:
    def __init__(self, *, tensors_are_immutable: bool) -> None:
        """A tensor that cannot change is copied once, however often and to whomever it is lent."""
        self._remembers = tensors_are_immutable
        self._chunks: list[Chunk] = []
        self._spare: dict[int, collections.deque[Block]] = collections.defaultdict(
            collections.deque
        )
        self._copies: dict[int, tuple[Block, weakref.ref[Any]]] = {}

    def lend(self, tensor: Any, borrower: Borrower) -> tuple[Block, int]:
        """Return the block that holds the tensor, and the flag of this loan."""
        block = self._copies[id(tensor)][0] if id(tensor) in self._copies else None
        if block is not None:
            block.is_idle()
        if block is None or len(block.loans) == _FLAGS:
            block = self._store(tensor)
        flag = next(flag for flag in range(_FLAGS) if flag not in block.loans)
        block.loans[flag] = borrower
        block.chunk.memory[block.offset + flag] = 1
        return block, flag

    def trim(self) -> None:
        """Give the memory of unused blocks back to the system."""
        for block in [block for spare in list(self._spare.values()) for block in list(spare)]:
            if block.is_idle():
                system.free_pages(block.chunk.memory, block.offset, _FLAGS + block.capacity)

    def _store(self, tensor: Any) -> Block:
        block = self._allocate(max(1 << (tensor.nbytes - 1).bit_length(), mmap.PAGESIZE))
        np.ndarray(tensor.shape, tensor.dtype, block.chunk.memory, block.offset + _FLAGS)[...] = (
            tensor
        )
        spare, identity = self._spare[block.capacity], id(tensor)
        if self._remembers and identity not in self._copies:

            def forget(_: object) -> None:
                del self._copies[identity]
                spare.append(block)

            self._copies[identity] = block, weakref.ref(tensor, forget)
        else:
            spare.append(block)
        return block

    def _allocate(self, capacity: int) -> Block:
        spare = self._spare[capacity]
        for _ in range(min(len(spare), _REUSE_ATTEMPTS)):
            block = spare.popleft()
            if block.is_idle():
                return block
            spare.append(block)
        size = _FLAGS + capacity
        chunk = next((c for c in self._chunks if c.used + size <= len(c.memory)), None)
        if chunk is None:
            chunk = Chunk(len(self._chunks), max(size, _CHUNK))
            self._chunks.append(chunk)
        chunk.used += size
        return Block(chunk, chunk.used - size, capacity)


_borrowed: dict[int, tuple[weakref.ref[Any], mmap.mmap, int]] = {}


def borrow(memory: mmap.mmap, offset: int, flag: int, dtype: Any, shape: tuple[int, ...]) -> Any:
    """A read-only array over a lent block. The loan ends with the array and its views."""
    array = np.ndarray(shape, dtype, memory, offset + _FLAGS)
    array.flags.writeable = False
    reference = weakref.ref(array, _give_back)
    _borrowed[id(reference)] = reference, memory, offset + flag
    return array


def _give_back(reference: weakref.ref[Any]) -> None:
    _, memory, flag_position = _borrowed.pop(id(reference))
    memory[flag_position] = 0
