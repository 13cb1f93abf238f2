"""Ops for watching a program: `tf.print`, `tf.compat.v1.Print` and the clock."""

from __future__ import annotations

import itertools
import math
import re
import sys
import time
from typing import Any

import numpy as np

from simcluster.errors import InvalidArgumentError
from simcluster.kernels.arguments import scalar
from simcluster.kernels.context import KernelContext
from simcluster.kernels.registry import Array, op
from simcluster.kernels.strings import to_bytes, to_text

_LOG_STREAMS = "log(info)", "log(warning)", "log(error)"
_ESCAPES = {b"\n": rb"\n", b"\r": rb"\r", b"\t": rb"\t", b'"': rb"\"", b"'": rb"\'", b"\\": rb"\\"}


@op("PrintV2", "input: string ->", stateful=True)
def print_(x: Array, *, output_stream: str = "stderr", end: str = "\n") -> None:
    line = scalar(x, "input") + to_bytes(end)
    if output_stream.startswith("file://"):
        with open(output_stream.removeprefix("file://"), "ab") as file:
            file.write(line)
    elif output_stream in ("stdout", "stderr", *_LOG_STREAMS):
        stream = sys.stdout if output_stream == "stdout" else sys.stderr
        print(line.decode(errors="backslashreplace"), end="", file=stream, flush=True)
    else:
        raise InvalidArgumentError(f"Unknown output stream: {output_stream}")


@op("Print", "input: T, data: *U -> output: T", stateful=True)
def print_and_pass(
    x: Array,
    *data: Array,
    context: KernelContext,
    node: str,
    message: str = "",
    first_n: int = -1,
    summarize: int = 3,
) -> Array:
    if first_n < 0 or next(context.node_state(node, itertools.count)) < first_n:
        line = message + "".join(f"[{_show_start(tensor, summarize)}]" for tensor in data)
        print_(np.array(to_bytes(line), object))
    return x


@op("Timestamp", "-> ts: float64", stateful=True)
def timestamp() -> Array:
    return np.float64(time.time())


@op("StringFormat", "inputs: *T -> output: string")
def string_format(
    *inputs: Array, template: str = "%s", placeholder: str = "%s", summarize: int = 3
) -> Array:
    first, *pieces = template.split(placeholder)
    if len(pieces) != len(inputs):
        raise InvalidArgumentError(f"{len(pieces)} placeholders cannot take {len(inputs)} inputs")
    shown = [_show(x, summarize) + piece for x, piece in zip(inputs, pieces, strict=True)]
    return np.array(to_bytes(first + "".join(shown)), object)


def _show(x: Array, edge: int, depth: int = 1) -> str:
    """Nested brackets, with `edge` entries at both ends of each axis, or all if it is negative."""
    if x.dtype.kind == "c":
        count = x.size if edge < 0 else min(edge, x.size)
        marks = " ".join("?" * count) + ("..." if count < x.size else "")
        return f"[{marks}]" if x.ndim else marks
    if x.ndim == 0:
        return _show_element(x.item(), x.dtype)
    gap = " " if x.ndim == 1 else "\n" * (x.ndim - 1) + " " * depth
    elide = 0 <= 2 * edge < len(x)
    shown = [*range(edge), *range(len(x) - edge, len(x))] if elide else range(len(x))
    entries = [_show(x[i, ...], edge, depth + 1) for i in shown]
    if elide:
        entries.insert(edge, "..." if edge else gap + "...")
    return f"[{gap.join(entries)}]"


def _show_start(x: Array, limit: int) -> str:
    """The first `limit` elements, or all if it is negative. Inner axes are in brackets."""
    limit = x.size if limit < 0 else min(limit, x.size)

    def show(part: Array, room: int) -> str:
        if part.ndim > 1:
            step = math.prod(part.shape[1:])
            starts = range(0, min(room, part.size), step or 1)
            return "".join(f"[{show(part[at // step], room - at)}]" for at in starts)
        words = [_show(part[at, ...], 0) for at in range(min(room, len(part)))]
        unquoted = [word[1:-1] for word in words] if x.dtype == object else words
        return " ".join(unquoted) + "..." * (x.ndim > 1 and room < len(part))

    return show(x if x.ndim else np.reshape(x, 1), limit) + "..." * (limit < x.size)


def _show_element(value: Any, dtype: Any) -> str:
    if dtype.kind == "O":
        escaped = re.sub(
            rb"""[\x00-\x1f\x7f"'\\]""", lambda m: _ESCAPES.get(m[0], rb"\%03o" % m[0][0]), value
        )
        return f'"{to_text(escaped)}"'
    if dtype.kind in "iub":
        return str(int(value))
    # The short form is used if it reads back as the same number.
    short, exact, wide = (15, 17, np.float64) if dtype.itemsize == 8 else (6, 9, np.float32)
    text = f"{value:.{short}g}"
    return text if float(wide(text)) == value else f"{value:.{exact}g}"
