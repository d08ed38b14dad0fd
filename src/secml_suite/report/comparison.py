"""The report of a whole store."""

import shutil
import statistics
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from secml_suite.errors import UserError
from secml_suite.report import charts, families, named_sweeps, scorecard
from secml_suite.report.export import Cell
from secml_suite.report.families import Family, Section
from secml_suite.report.named_sweeps import NamedSweep
from secml_suite.report.page import Page
from secml_suite.results import Summary
from secml_suite.tracking.store import Store, StoredRun

_MARKER = ".secml-report"


def _pairs(ordered: Sequence[Family]) -> Iterator[tuple[Family, Family]]:
    """Each family with those that have one of its settings at the default; failing that, with the plainest."""
    by_settings = {(frozenset(map(str, each.settings.items())), each.code): each for each in ordered}
    for family in ordered[1:]:
        own, code = frozenset(map(str, family.settings.items())), family.code
        parents = [by_settings[key] for setting in sorted(own) if (key := (own - {setting}, code)) in by_settings]
        yield from ((family, parent) for parent in parents or ordered[:1])


def _section(page: Page, section: Section, prefix: str, sweeps: Mapping[str, NamedSweep]) -> None:
    page.heading(f"{section.experiment}: scale={section.scale}" + (f", {section.data}" if section.data else ""))
    ordered = sorted(section.families, key=lambda family: -len(family.settings))[::-1]  # plainest, then oldest
    names = list(dict.fromkeys(name for family in ordered for name in family.metrics))
    rows: list[list[Cell]] = []
    remarks = defaultdict(list)
    for family in ordered:
        seconds = statistics.fmean(float(each.run.tags["training_seconds"]) for each in family.members.values())
        values = [metric.estimate if (metric := family.metrics.get(name)) else None for name in names]
        rows.append([family.label, str(len(family.members)), *values, f"{seconds:.0f}"])
        for remark in Summary(metrics=family.metrics, notes=family.newest.summary.notes).remarks():
            remarks[remark].append(family.label)
    page.table(f"{prefix}_results", ["Configuration", "Seeds", *names, "Training (s)"], rows)
    page.notes([f"{_some(labels)}: {remark}" for remark, labels in remarks.items()])

    differences: list[list[Cell]] = []
    for family, other in _pairs(ordered):
        if any(found := [family.minus(other, name) for name in names]):
            differences.append([family.label, other.label, *found])
    if differences:
        page.heading("Paired differences, on the same test examples and seeds", 3)
        page.table(f"{prefix}_differences", ["Configuration", "Minus", *names], differences)

    across = {
        name: figure
        for sweep in sweeps.values()
        if sweep.experiment == section.experiment
        for name, chart in sweep.charts.items()
        if (figure := charts.declared(chart, section, sweep.free))
    } | charts.swept(section)
    if across:
        page.heading("Across configurations", 3)
        page.figures({f"{prefix}_{name}": figure for name, figure in across.items()})
    plainest = section.find(ordered[0].settings) or ordered[0]
    if own := {name: figure for name in plainest.newest.summary.figures if (figure := plainest.figure(name))}:
        page.heading(f"Figures of {plainest.label}", 3)
        page.figures({f"{prefix}_{name}": figure for name, figure in own.items()})
    ids = {each.run.id: each.run.name for family in ordered for each in family.members.values()}
    page.details(f"The {len(ids)} runs behind this section", ids)


def _some(labels: Sequence[str]) -> str:
    return "; ".join(labels[:3]) + (f" and {len(labels) - 3} more" if len(labels) > 3 else "")


def _unfinished(page: Page, runs: Sequence[StoredRun]) -> None:
    done = {run.tags["key"] for run in runs if run.status == "FINISHED"}
    newest = {run.tags["key"]: run for run in reversed(runs) if run.tags["key"] not in done}
    if newest:
        page.heading("Runs without a result")
        rows = [[run.name, run.status, run.tags.get("error"), run.id] for run in newest.values()]
        page.table("unfinished", ["Run", "Status", "Error", "Id"], rows)


def _fill(page: Page, store: Store) -> None:
    runs, sweeps = list(store.runs()), named_sweeps.load()
    sections, left_out = families.collect(store, [run for run in runs if run.status == "FINISHED"])
    counts = ", ".join(f"{n} {status.lower()}" for status, n in Counter(run.status for run in runs).most_common())
    page.text(
        f"Runs: {counts or 'none'}. Brackets and bands are 95% intervals; over several seeds they include the seeds' "
        "spread. Only runs with the same scale, data, effort and code are pooled."
    )
    page.notes(left_out)
    page.heading("Scorecard")
    papers = scorecard.rows(sweeps, sections)
    machines = {run.tags["hardware"] for run in runs if run.status == "FINISHED"}
    (page.folder / "scorecard.md").write_text(scorecard.markdown(papers, machines), encoding="utf-8")
    for number, (paper, rows) in enumerate(papers.items(), 1):
        page.heading(paper, 3)
        page.table(f"scorecard_{number}", scorecard.HEADER, rows)
    seen: Counter[str] = Counter()
    for section in sections:
        seen[prefix := f"{section.experiment}_{section.scale}"] += 1
        _section(page, section, prefix + (f"_{seen[prefix]}" if seen[prefix] > 1 else ""), sweeps)
    _unfinished(page, runs)


def write(store: Store, folder: Path | None = None) -> Path:
    """Replaces the report in `folder`, once the new one is whole, and returns its page."""
    folder = (folder or store.folder / "report").absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = ("figures", "tables", "scorecard.md", "report.html")
        if not (folder / _MARKER).exists() and any((folder / name).exists() for name in names):
            raise UserError(f"{folder} holds files that a report would replace: name another folder with --out")
        (folder / _MARKER).touch()
        with FileLock(folder / ".lock"), tempfile.TemporaryDirectory(prefix=".new-", dir=folder) as scratch:
            page = Page(Path(scratch), "secml-suite report")
            _fill(page, store)
            page.write()
            for name in names:
                shutil.rmtree(folder / name, ignore_errors=True)
                if (page.folder / name).exists():
                    (page.folder / name).replace(folder / name)
    except OSError as error:
        raise UserError(f"cannot write the report to {folder}: {error.strerror}; --out names another folder") from None
    return folder / "report.html"
