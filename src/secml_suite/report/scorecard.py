"""Each claim of each paper beside our figure, with a verdict computed from the data."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

from secml_suite.report import export
from secml_suite.report.export import Cell
from secml_suite.report.families import Section
from secml_suite.report.named_sweeps import Claim, NamedSweep
from secml_suite.stats import Estimate, unpaired

HEADER = ("Claim", "Paper", "Ours", "Limit", "Verdict", "Why", "Scale, data and seeds")


def verdict(claim: Claim, ours: Estimate, scale: str, data: str, paper_data: str | None) -> tuple[str, str]:
    """A claim holds when our whole interval lies in its range, and fails when none of it does."""
    if claim.calibrated:
        return "calibrated", "a setting was chosen to match this figure"
    if scale == "smoke":
        return "not comparable", "scale=smoke gives no meaningful numbers"
    if not claim.any_data and paper_data not in (None, data):
        return "not comparable", f"the paper measured on {paper_data}"
    least = -math.inf if claim.holds_from is None else claim.holds_from
    most = math.inf if claim.holds_to is None else claim.holds_to
    if ours.high < least or ours.low > most:
        return (
            "does not hold",
            f"the interval is below {least:g}" if ours.high < least else f"the interval is above {most:g}",
        )
    if least <= ours.low and ours.high <= most:
        edges = [f"{word} {edge:g}" for word, edge in (("above", least), ("below", most)) if math.isfinite(edge)]
        below = claim.paper is not None and claim.holds_to is None and ours.high < claim.paper
        smaller = ", but below the paper's figure" if below else ""
        return "holds", f"the interval is {' and '.join(edges)}{smaller}"
    return ("not comparable", f"the interval includes {least if ours.low < least else most:g}: too wide to tell")


def _answers(claim: Claim, sweep: NamedSweep, sections: Sequence[Section]) -> Iterator[list[Cell]]:
    for section in sections:
        family = section.find(claim.where, sweep.free, claim.metric)
        other = family
        if family is not None and claim.minus is not None:
            other = section.with_code(family.code).find(claim.minus, sweep.free, claim.metric)
        if family is None or other is None:
            continue
        metric = family.metrics[claim.metric]
        ours = metric.estimate
        if claim.minus is not None:
            ours = family.minus(other, claim.metric) or unpaired(ours, other.metrics[claim.metric].estimate)
        limit = family.metrics.get(metric.limit or "") if claim.minus is None else None
        seeds = min(len(family.members), len(other.members))
        yield [
            ours,
            limit.estimate if limit else None,
            *verdict(claim, ours, section.scale, section.data, sweep.paper_data),
            f"{section.scale}, {section.data}, {seeds}",
        ]


def rows(sweeps: Mapping[str, NamedSweep], sections: Sequence[Section]) -> dict[str, list[list[Cell]]]:
    """By paper: a row for each claim on each scale and data that answers it, or one that says how to run it."""
    papers: dict[str, list[list[Cell]]] = {}
    for name, sweep in sweeps.items():
        own = [section for section in sections if section.experiment == sweep.experiment]
        unanswered: list[Cell] = [None, None, "not run", f"secml-suite reproduce {name}", None]
        for claim in sweep.claims:
            for answer in list(_answers(claim, sweep, own)) or [unanswered]:
                paper = None if claim.paper is None else Estimate(claim.paper, claim.paper, claim.paper)
                papers.setdefault(sweep.paper, []).append([claim.says, paper, *answer])
    return papers


def markdown(papers: Mapping[str, list[list[Cell]]], machines: Collection[str]) -> str:
    parts = [
        "# The papers' claims",
        "Written by `secml-suite report`. Brackets are 95% intervals, and a claim holds if its whole interval lies in "
        "its range. The last column names the data; a paper's own, such as RML2016.10a, was not measured unless it is "
        f"named there. Hardware: {'; '.join(sorted(machines)) or 'none'}.",
    ]
    parts += [f"## {paper}\n\n{export.markdown(HEADER, own)}" for paper, own in papers.items()]
    return "\n\n".join(parts) + "\n"
