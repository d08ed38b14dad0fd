"""The files of `experiments/`: sweeps, the papers' claims that they test, and the figures that they make."""

from typing import Any

import yaml

from secml_suite.files import bundled
from secml_suite.settings import Settings, parse

Where = dict[str, Any]
"""A configuration, by the settings in which it differs from the defaults."""


class Claim(Settings):
    says: str
    metric: str
    where: Where = {}
    minus: Where | None = None
    """With this, the claim is about the paired difference between two configurations."""
    paper: float | None = None
    holds_from: float | None = None
    holds_to: float | None = None
    any_data: bool = False
    """Whether the claim can be tested on other data than the paper's."""
    calibrated: bool = False


class Chart(Settings):
    """`metrics` for each configuration, against the setting `x` if given; or a `figure`, or one `series` of it."""

    title: str
    metrics: list[str] = []
    x: str | None = None
    xlabel: str | None = None
    by: str | None = None
    """A setting with a curve of the first metric for each of its values."""
    figure: str | None = None
    series: str | None = None
    among: list[Where] | None = None
    """The configurations to draw; by default all that differ from the defaults only in `x` and `by`."""


class NamedSweep(Settings):
    about: str
    experiment: str
    paper: str
    paper_data: str | None = None
    grids: list[list[str]]
    free: list[str] = []
    """Settings, or patterns such as `data.*`, in which a run may differ and still answer the claims."""
    claims: list[Claim] = []
    charts: dict[str, Chart] = {}


def load() -> dict[str, NamedSweep]:
    files = sorted(bundled("experiments").glob("*.yaml"))
    return {file.stem: parse(NamedSweep, yaml.safe_load(file.read_bytes()), file.name) for file in files}
