"""Damage a tensor in a way that a checksum or a finiteness check can notice."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simcluster.faults.triggers import Trigger


@dataclass(frozen=True)
class Corruption:
    source: random.Random
    aim: Trigger | None = None
    """The trigger that picked this message, if one did."""

    def apply(self, tensors: Sequence[Any], names: Sequence[str]) -> list[Any] | None:
        """The tensors with a damaged copy in place of one. None if there is nothing to damage."""
        targets = [index for index, tensor in enumerate(tensors) if tensor.size]
        if self.aim and self.aim.kind == "tensor" and len(tensors) > 1:
            targets = [index for index in targets if self.aim.names_tensor(names[index])]
        if not targets:
            return None
        damaged, index = list(tensors), self.source.choice(targets)
        damaged[index] = self._with_a_flipped_bit(tensors[index])
        return damaged

    def _with_a_flipped_bit(self, tensor: Any) -> Any:
        copy = np.array(tensor, order="C")
        flat = copy.reshape(-1)
        element = self.source.randrange(flat.size)
        if flat.dtype == object:
            text = flat[element] or b"\0"
            flat[element] = bytes([text[0] ^ 0x40]) + text[1:]
        else:
            # A high bit, since rounding would hide a low one.
            last_byte = (element + 1) * flat.itemsize - 1
            flat.view(np.uint8)[last_byte] ^= 1 if flat.dtype == bool else 0x40
        return copy
