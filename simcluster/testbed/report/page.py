"""Write the report's files. Text reaches them only through `escape` or `_script_json`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from html import escape
from importlib import resources
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from simcluster.testbed.report.graphs import graphs_of
from simcluster.testbed.report.timeline import FaultSummary, Timeline
from simcluster.testbed.report.trace import trace_of

if TYPE_CHECKING:
    from simcluster.testbed.cluster import Cluster

MAX_LOG_BYTES = 128 << 10
"""Of each task."""

_SCRIPTS = ("surface.js", "rows.js", "paint.js", "timeline.js", "layout.js", "graph.js", "main.js")
_TRUNCATED = (
    '<p class="notice" id="truncated">The history is truncated: the oldest events of a task were '
    "overwritten. Its lane starts late, and steps are numbered from the first that is left.</p>"
)


class Outcome(NamedTuple):
    title: str
    outcome: str
    """As pytest says it: "passed", "failed" or "skipped"."""
    failure_text: str
    replay_command: str


def write_page(cluster: Cluster, path_without_suffix: Path, outcome: Outcome) -> Path:
    """Write NAME.trace.json and NAME.html, and return the second. The cluster may be closed."""
    timeline = Timeline.of(cluster)
    trace = _write(Path(f"{path_without_suffix}.trace.json"), _json(trace_of(timeline)))
    graphs = graphs_of(cluster.layout, [task.name for task in cluster.tasks])
    failure = f'<pre id="failure">{escape(outcome.failure_text)}</pre>'
    page = Template(_asset("page.html")).substitute(
        title=escape(outcome.title),
        outcome=_badge(outcome.outcome),
        topology=escape(str(cluster.topology)),
        seed=cluster.seed,
        events=f"{timeline.event_count:,} in {timeline.end:.3f} s",
        trace=quote(trace.name),
        replay=escape(outcome.replay_command),
        failure=failure if outcome.failure_text else "",
        truncated=_TRUNCATED if cluster.history.truncated else "",
        faults="".join(map(_fault_item, timeline.faults)),
        logs="".join(_logs(cluster)),
        style=_asset("style.css"),
        data=_script_json({"timeline": timeline.for_page(), "graphs": graphs}),
        script="\n".join(map(_asset, _SCRIPTS)),
    )
    return _write(Path(f"{path_without_suffix}.html"), page)


def write_index(directory: Path, pages: Mapping[str, tuple[str, str]]) -> Path:
    """`pages` has the test and its outcome for each file name. Failures are listed first."""
    ordered = sorted(pages.items(), key=lambda item: (item[1][1] != "failed", item[1][0], item[0]))
    counts = Counter(outcome for _, (_, outcome) in ordered)
    index = Template(_asset("index.html")).substitute(
        counts=escape(", ".join(f"{count} {outcome}" for outcome, count in counts.items())),
        pages="\n".join(
            f'<li>{_badge(outcome)} <a href="{quote(name)}">{escape(test)}</a></li>'
            for name, (test, outcome) in ordered
        ),
        style=_asset("style.css"),
    )
    return _write(directory / "index.html", index)


def _badge(outcome: str) -> str:
    return f'<span class="badge" data-outcome="{escape(outcome)}">{escape(outcome)}</span>'


def _fault_item(summary: FaultSummary) -> str:
    number, fault, period, hits = summary
    if period is None:
        attributes, story = "disabled", "never fired"
    else:
        attributes = f'data-start="{period.start * 1e6:.0f}" data-end="{period.end * 1e6:.0f}"'
        ending = f"healed at {period.end:.3f} s" if period.details["healed"] else "never healed"
        story = f"fired at {period.start:.3f} s, {ending}"
        story += f", hit {hits:,} message{'s' * (hits > 1)}" if hits else ""
    return (
        f'<li value="{number}"><button {attributes}><code>{escape(str(fault))}</code></button> '
        f"<span>{story}</span></li>"
    )


def _logs(cluster: Cluster) -> Iterator[str]:
    for task in cluster.tasks:
        if size := task.log_size():
            cut = f"the last {MAX_LOG_BYTES:,} of " if size > MAX_LOG_BYTES else ""
            text = task.read_log(-MAX_LOG_BYTES).decode(errors="replace")
            yield _folded(f"Log of {task.name} ({cut}{size:,} bytes)", text)
    for name, stacks in cluster.stacks.items():
        yield _folded(f"Stacks of {name}", stacks)


def _folded(summary: str, text: str) -> str:
    return f"<details><summary>{escape(summary)}</summary><pre>{escape(text)}</pre></details>"


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), check_circular=False)


def _script_json(value: Any) -> str:
    """Without a "<", nothing in it can end its script element or open a comment."""
    return _json(value).replace("<", "\\u003c")


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("assets", name).read_text("utf-8")


def _write(path: Path, text: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    # A failure's text can hold lone surrogates, from a file name for one.
    path.write_text(text, "utf-8", errors="backslashreplace")
    return path
