"""The short tables with which a run or a sweep ends."""

import textwrap
from collections.abc import Sequence

from secml_suite.report.export import interval
from secml_suite.results import Summary

_MOST_ROWS = 30


def results(name: str, summary: Summary) -> str:
    width = max(map(len, summary.metrics), default=0)
    lines = ["", name, f"  {'':{width}}  value [95% interval]"]
    for key, metric in summary.metrics.items():
        examples = f"  n={metric.examples}" if metric.examples else ""
        lines.append(f"  {key:{width}}  {interval(metric.estimate)}{examples}")
    notes = [textwrap.fill(note, 100, initial_indent="  * ", subsequent_indent="    ") for note in summary.remarks()]
    return "\n".join([*lines, *notes, ""])


def overview(runs: Sequence[tuple[str, Summary]]) -> str:
    """A line a run, with its first three metrics."""
    lines = [""]
    for name, summary in runs[:_MOST_ROWS]:
        first = list(summary.metrics.items())[:3]
        lines += [name, "    " + "   ".join(f"{key} {interval(metric.estimate)}" for key, metric in first)]
    if len(runs) > _MOST_ROWS:
        lines.append(f"and {len(runs) - _MOST_ROWS} more")
    return "\n".join([*lines, ""])
