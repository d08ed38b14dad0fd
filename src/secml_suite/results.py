"""What a study returns: tables of examples, and the metrics and figures that derive from them.

Figures are data, not pictures, so a report pools them over seeds and draws them again from the store alone.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from secml_suite import stats

if TYPE_CHECKING:
    from torch import nn

FORMAT = 1


def estimate(rows: pd.DataFrame, column: str) -> stats.Estimate:
    return stats.mean(rows[column], rows.get("group"), rows.get("stratum"))


def fingerprint(*parts: object) -> str:
    """For `Summary.test_set`: of arrays' bytes and other things' `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()[:16]


def _ranked(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """`rows` with each one's `influence` (DeLong): values whose mean is the AUC, and whose spread gives its error."""
    positive, by_class = rows["label"] == 1, rows.groupby("label")[column]
    size = by_class.transform("size")
    below = (rows[column].rank() - by_class.rank()) / (len(rows) - size)  # the share of the other class
    placement = below.where(positive, 1 - below)
    area = placement[positive].mean()
    return rows.assign(influence=area + (placement - area) * len(rows) / size)


def auc(rows: pd.DataFrame, column: str) -> stats.Estimate:
    """The area under the ROC curve of a score, for the rows whose `label` is 1 against those where it is 0."""
    return stats.Estimate(*np.clip(estimate(_ranked(rows, column), "influence"), 0, 1).tolist())


class Stored(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")


class Metric(Stored):
    """A figure with its 95% interval. `baseline` and `limit` name the metrics that it should be read beside."""

    value: float
    low: float
    high: float
    examples: int = 0
    fraction: bool = False
    baseline: str | None = None
    limit: str | None = None

    @property
    def estimate(self) -> stats.Estimate:
        return stats.Estimate(self.value, self.low, self.high)


class Series(Stored):
    label: str
    x: list[float]
    y: list[float]
    low: list[float] | None = None
    high: list[float] | None = None
    style: Literal["marked", "line", "dashed", "points"] = "marked"

    @classmethod
    def of(cls, label: str, x: ArrayLike, estimates: Sequence[stats.Estimate], **more: Any) -> Self:
        y, low, high = np.reshape(estimates, (-1, 3)).T.tolist()
        return cls(label=label, x=np.asarray(x, dtype=float).tolist(), y=y, low=low, high=high, **more)

    @classmethod
    def by(cls, label: str, rows: pd.DataFrame, condition: str, column: str, **more: Any) -> Self:
        """The mean of `column` against a condition of the examples."""
        parts = dict(list(rows.groupby(condition)))
        return cls.of(label, list(parts), [estimate(part, column) for part in parts.values()], **more)


class Plot(Stored):
    kind: Literal["plot"] = "plot"
    title: str
    xlabel: str
    ylabel: str
    series: list[Series]
    fraction: bool = True
    logarithmic: bool = False


class Confusion(Stored):
    kind: Literal["confusion"] = "confusion"
    title: str
    classes: list[str]
    counts: list[list[int]]

    @classmethod
    def of(cls, title: str, classes: Sequence[str], labels: ArrayLike, predicted: ArrayLike) -> Self:
        counts = np.zeros((len(classes), len(classes)), dtype=int)
        np.add.at(counts, (np.asarray(labels), np.asarray(predicted)), 1)
        return cls(title=title, classes=list(classes), counts=counts.tolist())


class Dots(Stored):
    """Values with their intervals in named rows. A series' `x` holds row numbers."""

    kind: Literal["dots"] = "dots"
    title: str
    xlabel: str
    rows: list[str]
    series: list[Series]
    fraction: bool = True


class Heatmap(Stored):
    """`values` has a row for each of `rows`, from the bottom up. NaN is left blank."""

    kind: Literal["heatmap"] = "heatmap"
    title: str
    label: str
    xlabel: str
    ylabel: str
    rows: list[str]
    columns: list[str]
    values: list[list[float]]

    @classmethod
    def of(cls, title: str, label: str, y: tuple[str, list[str]], x: tuple[str, list[str]], values: ArrayLike) -> Self:
        """Each axis is its label and its ticks."""
        table = np.asarray(values, float).tolist()
        return cls(title=title, label=label, xlabel=x[0], ylabel=y[0], rows=y[1], columns=x[1], values=table)


class Marks(Stored):
    """Places of one sort: markers, or boxes with `texts`, or circles of a `radius`."""

    label: str
    x: list[float]
    y: list[float]
    texts: list[str] = []
    radius: float | None = None


class Arrow(Stored):
    start: tuple[float, float]
    end: tuple[float, float]
    weight: float = 1.0
    text: str = ""


class Drawing(Stored):
    """A map, to scale and without axes."""

    kind: Literal["drawing"] = "drawing"
    title: str
    marks: list[Marks]
    arrows: list[Arrow] = []


class Text(Stored):
    """A diagram in characters of equal width."""

    kind: Literal["text"] = "text"
    title: str
    text: str


Figure = Plot | Confusion | Dots | Heatmap | Drawing | Text


class Summary(Stored):
    """Everything that a report shows of one run. Stored as `results.json`."""

    format: int = FORMAT
    data: str = ""
    """The data's name, by which a paper's claim knows whether it was tested on the paper's own."""
    test_set: str = ""
    """A fingerprint of the test examples. Only runs that share it are compared example by example."""
    metrics: dict[str, Metric] = {}
    figures: dict[str, Figure] = {}
    notes: list[str] = []

    def remarks(self) -> list[str]:
        """The notes, and a line for each metric that its simple baseline beats in the digits shown."""
        beaten = [
            f"The simple baseline wins: {metric.baseline} is above {name}."
            for name, metric in self.metrics.items()
            if metric.baseline in self.metrics and self.metrics[metric.baseline].value > metric.value + 5e-4
        ]
        return [*beaten, *self.notes]


@dataclass
class Results:
    summary: Summary = field(default_factory=Summary)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    model: "nn.Module | None" = None
    classes: tuple[str, ...] = ()
    scores: dict[str, pd.DataFrame] = field(default_factory=dict)
    """For each metric that is a mean: the `value`, `group` and `stratum` of each `example`."""

    def add(self, name: str, found: stats.Estimate | float, *, fraction: bool = False, **yardsticks: Any) -> None:
        """A metric with an interval of its own, or an exact one."""
        value, low, high = map(float, found if isinstance(found, tuple) else (found,) * 3)
        self.summary.metrics[name] = Metric(value=value, low=low, high=high, fraction=fraction, **yardsticks)

    def add_auc(self, name: str, rows: pd.DataFrame, column: str, **yardsticks: str) -> None:
        self.add_mean(name, _ranked(rows, column), "influence")
        self.add(name, auc(rows, column), fraction=True, examples=len(rows), **yardsticks)

    def add_mean(self, name: str, rows: pd.DataFrame, column: str, **yardsticks: str) -> None:
        """A metric that is the mean of a column. The index of `rows` says which example each is."""
        fraction = pd.api.types.is_bool_dtype(rows[column])
        self.add(name, estimate(rows, column), examples=len(rows), fraction=fraction, **yardsticks)
        example = rows.index.to_numpy()
        self.scores[name] = pd.DataFrame(
            {
                "example": example,
                "group": pd.factorize(np.asarray(rows.get("group", example)))[0],
                "stratum": pd.factorize(np.asarray(rows.get("stratum", np.zeros(len(rows)))))[0],
                "value": rows[column].to_numpy(dtype=float),
            }
        )
