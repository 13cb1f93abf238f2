"""Statements for the cheapest ops, whose cost is mostly the call and the result's allocation."""

from __future__ import annotations

import numpy as np

from simcluster.runtime.program.code import Code, Value

Templates = tuple[str, dict[int, str]]
"""The plain template, and for each operand that can hold the result, one that overwrites it."""

_UFUNCS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_WORTH_COMPARING_SHAPES = 4096


def unary(code: Code, ufunc: np.ufunc) -> Templates:
    name = code.name(ufunc)
    in_place = f"{name}({{r[0]}}, {{r[0]}}) if type({{r[0]}}) is ndarray else {name}({{r[0]}})"
    return f"{{w[0]}} = {name}({{r[0]}})", {0: f"{{w[0]}} = {in_place}"}


def binary(code: Code, symbol: str, operands: list[Value]) -> Templates:
    """A constant number is quickest as a 0-d array beside an array, and as a scalar otherwise."""
    name = code.name(_UFUNCS[symbol])
    texts = ["{r[0]}", "{r[1]}"]
    left, right = (value.scalar_text or text for value, text in zip(operands, texts, strict=True))
    plain = fallback = f"{left} {symbol} {right}"
    in_place = {}
    for index, (own, other) in enumerate((texts, texts[::-1])):
        if operands[1 - index].scalar_text:
            fits = f"type({own}) is ndarray"
            plain = f"{name}({{r[0]}}, {{r[1]}}) if {fits} else {fallback}"
        else:
            same_ending = f"{own}.shape[{own}.ndim - {other}.ndim :] == {other}.shape"
            fits = f"{own}.size > {_WORTH_COMPARING_SHAPES} and {same_ending}"
        in_place[index] = f"{{w[0]}} = {name}({{r[0]}}, {{r[1]}}, {own}) if {fits} else {fallback}"
    return f"{{w[0]}} = {plain}", in_place
