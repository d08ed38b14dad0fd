"""The report of one run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from secml_suite.report.page import Page
from secml_suite.results import Summary
from secml_suite.settings import flatten, spell


def write(folder: Path, name: str, summary: Summary, config: Mapping[str, Any], provenance: Mapping[str, str]) -> None:
    page = Page(folder, name)
    page.text(f"Scale: {config['scale']}. Data: {summary.data or 'none'}. Brackets and bands are 95% intervals.")
    page.heading("Results")
    rows = [
        [key, metric.estimate, str(metric.examples or ""), metric.baseline, metric.limit]
        for key, metric in summary.metrics.items()
    ]
    page.table("metrics", ["Metric", "Value", "Examples", "Baseline", "Limit"], rows)
    page.notes(summary.remarks())
    page.heading("Figures")
    page.figures(summary.figures)
    page.heading("How it was made")
    page.details("Config", {key: spell(value) for key, value in flatten(config).items()})
    page.details("Code, data and hardware", provenance)
    page.write()
