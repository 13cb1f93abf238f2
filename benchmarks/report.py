"""Tables of figures, as Markdown."""

import sys
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Table:
    title: str
    note: str
    rows: list[dict[str, Any]] = field(default_factory=list)
    """Cells by heading. None is a figure that was not measured."""
    failures: list[str] = field(default_factory=list)
    """Errors and wrong results. A missed target is not one."""

    def markdown(self) -> str:
        lines = [f"## {self.title}", "", self.note]
        if headings := list(dict.fromkeys(heading for row in self.rows for heading in row)):
            cells = [[_text(row.get(heading)) for heading in headings] for row in self.rows]
            grid = [headings, ["---"] * len(headings), *cells]
            lines += ["", *(f"| {' | '.join(line)} |" for line in grid)]
        if self.failures:
            lines += ["", *(f"- **FAILED** {failure}" for failure in self.failures)]
        return "\n".join(lines)


def ratio(theirs: float | None, ours: float | None) -> float | None:
    return None if theirs is None or not ours else theirs / ours


def milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else seconds * 1000


def against_target(value: float | None, target: float | None) -> dict[str, Any]:
    """The cells that judge a ratio."""
    return {"target": target, "met": None if value is None or target is None else value >= target}


def progress(activity: str) -> None:
    print(f"{activity}...", file=sys.stderr, flush=True)


def _text(cell: Any) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, bool):
        return "yes" if cell else "**no**"
    if isinstance(cell, float):
        return f"{cell:.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    return str(cell)
