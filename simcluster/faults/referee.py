"""Count a task's moments towards triggers, and look up what the faults do to each."""

from __future__ import annotations

import hashlib
import random
from collections.abc import Callable

from simcluster.faults.board import Board
from simcluster.faults.fate import Fate, decide
from simcluster.faults.model import Fault
from simcluster.faults.triggers import Moment

Fire = Callable[[int], None]
"""Tells the cluster's owner that a fault's moment has come, and blocks until it has acted."""


class Referee:
    def __init__(self, board: Board, seed: int, fire: Fire) -> None:
        self._board, self._seed, self._fire = board, seed, fire

    def count(self, moment: Moment) -> dict[int, Fault]:
        """Fire the triggers that this moment completes. Return the faults aimed at it alone."""
        aimed: dict[int, Fault] = {}
        seen: set[int] = set()
        # Firing one fault can arm another, for which this moment counts too.
        while fresh := (armed := self._board.armed()).keys() - seen:
            seen |= fresh
            for number in sorted(fresh):
                fault = armed[number]
                if fault.at and fault.counts(moment) and self._board.count(number) == fault.at.nth:
                    self._fire(number)
                    if fault.hits_one_message:
                        aimed[number] = fault
        return aimed

    def fate_of(self, moment: Moment) -> Fate:
        aimed = self.count(moment)
        return decide(moment, self._board.active(), aimed, lambda f: self._stream(f, moment))

    def _stream(self, fault: Fault, moment: Moment) -> random.Random:
        """It depends on no fault's number, so other faults and a replay leave it as it is."""
        link = hashlib.sha256(f"{fault} {moment.direction}".encode()).hexdigest()[:16]
        return random.Random(f"{self._seed} {link} {self._board.count(link)}")
