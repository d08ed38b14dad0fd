"""Runs that differ only in their seed, pooled; and paired differences between two such families."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.parquet

from secml_suite import stats
from secml_suite.errors import UserError
from secml_suite.results import Confusion, Figure, Metric, Plot, Series, Summary
from secml_suite.settings import spell
from secml_suite.tracking.store import Store, StoredRun

Scores = dict[str, np.ndarray]


@dataclass
class Member:
    store: Store
    run: StoredRun
    summary: Summary

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """For each metric that is a mean, its examples' columns."""
        if "scores.parquet" not in self.run.tags["files"]:
            return {}
        table = pyarrow.parquet.ParquetFile(self.store.file(self.run.id, "scores.parquet")).read(use_threads=False)
        metric = table["metric"].combine_chunks()
        codes, columns = metric.indices.to_numpy(), table.drop_columns("metric")
        arrays = {name: columns[name].to_numpy() for name in columns.column_names}
        return {
            name: {column: values[codes == code] for column, values in arrays.items()}
            for code, name in enumerate(metric.dictionary.to_pylist())
        }


@dataclass
class Family:
    """Same config, data, effort and code. `members` has the newest run of each seed."""

    members: dict[int, Member] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    label: str = ""

    @property
    def newest(self) -> Member:
        return next(iter(self.members.values()))

    @property
    def code(self) -> str:
        return self.newest.run.tags["code"]

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        pooled = {}
        for name, metric in self.newest.summary.metrics.items():
            found = [
                each.summary.metrics[name].estimate for each in self.members.values() if name in each.summary.metrics
            ]
            pooled[name] = metric.model_copy(update=stats.pool(found, fraction=metric.fraction)._asdict())
        return pooled

    def figure(self, name: str) -> Figure | None:
        """Pooled over seeds where the seeds' figures line up; else the newest run's."""
        drawn = [member.summary.figures.get(name) for member in self.members.values()]
        first = drawn[0]
        if isinstance(first, Confusion):
            counts = [each.counts for each in drawn if isinstance(each, Confusion) and each.classes == first.classes]
            return first.model_copy(update={"counts": np.sum(counts, axis=0).tolist()})
        if isinstance(first, Plot):
            others = [series for each in drawn if isinstance(each, Plot) for series in each.series]
            return first.model_copy(update={"series": [_pooled(own, others, first.fraction) for own in first.series]})
        return first

    def minus(self, other: "Family", metric: str) -> stats.Estimate | None:
        """The paired difference over the seeds and test examples that both share; None if there are none."""
        pairs = [
            (member.scores[metric], other.members[seed].scores[metric])
            for seed, member in self.members.items()
            if seed in other.members and member.summary.test_set == other.members[seed].summary.test_set != ""
            if metric in member.scores and metric in other.members[seed].scores
        ]
        if not pairs or not all(np.array_equal(side["example"], pairs[0][0]["example"]) for p in pairs for side in p):
            return None
        differences = [ours["value"] - theirs["value"] for ours, theirs in pairs]
        layout = pairs[0][0]
        return stats.paired(differences, layout["group"], layout["stratum"], fraction=self.metrics[metric].fraction)


def _pooled(own: Series, candidates: Iterable[Series], fraction: bool) -> Series:
    alike = [series for series in candidates if (series.label, series.x) == (own.label, own.x)]
    if own.low is None or len(alike) == 1:
        return own
    points = np.array([[series.y, series.low, series.high] for series in alike]).transpose(2, 0, 1)
    estimates = [stats.pool([stats.Estimate(*seed) for seed in point], fraction=fraction) for point in points]
    return Series.of(own.label, own.x, estimates, style=own.style)


@dataclass
class Section:
    """The families of one experiment at one scale on the same input files, newest first."""

    experiment: str
    scale: str
    data: str
    families: list[Family]

    def with_code(self, code: str) -> "Section":
        return replace(self, families=[family for family in self.families if family.code == code])

    def find(self, where: dict[str, Any], free: Sequence[str] = (), metric: str | None = None) -> Family | None:
        """The family that differs from the defaults by `where`, and otherwise least and only in `free` keys."""

        def fits(family: Family) -> bool:
            extra = set(family.settings) - set(where)
            same = all(key in family.settings and family.settings[key] == value for key, value in where.items())
            loose = all(any(fnmatchcase(key, pattern) for pattern in free) for key in extra)
            return same and loose and (metric is None or metric in family.metrics)

        return min(filter(fits, self.families), key=lambda family: len(family.settings), default=None)


def describe(settings: dict[str, Any]) -> str:
    return " ".join(f"{key}={spell(value)}" for key, value in settings.items()) or "defaults"


def collect(store: Store, runs: Sequence[StoredRun]) -> tuple[list[Section], list[str]]:
    """The sections that finished `runs` fall into, and why any run was left out."""

    def read(run: StoredRun) -> Member | str:
        try:
            member = Member(store, run, store.summary(run))
            _ = member.scores
        except (UserError, OSError, pyarrow.ArrowException) as error:
            return f"{run.name} was left out: {error}"
        return member

    with ThreadPoolExecutor(8 if store.uri.startswith("http") else 1) as pool:
        found = list(pool.map(read, runs))
    grouped: dict[tuple[str, str, str, str], dict[str, Family]] = defaultdict(lambda: defaultdict(Family))
    for member in found:
        if isinstance(member, Member):
            tags = member.run.tags
            family = grouped[tags["experiment"], tags["scale"], member.summary.data, tags["input_files"]][
                tags["family"]
            ]
            family.members.setdefault(int(tags["seed"]), member)
    sections = [Section(*key[:3], list(families.values())) for key, families in sorted(grouped.items())]
    for section in sections:
        _label(section.families)
    return sections, [reason for reason in found if isinstance(reason, str)]


def _label(families: Sequence[Family]) -> None:
    several_codes = len({family.code for family in families}) > 1
    for family in families:
        run = family.newest.run
        given = {"seed", "scale", *run.input_files}  # the section states these
        family.settings = {key: value for key, value in run.settings.items() if key not in given}
        family.label = describe(family.settings) + (f" (code {family.code[:6]})" if several_codes else "")
    uses = Counter(family.label for family in families)
    for family in families:
        if uses[family.label] > 1:  # a default changed between them
            family.label += f" (config {family.newest.run.tags['family'][:6]})"
