"""Running an experiment from Python, as in a notebook."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from secml_suite.errors import UserError
from secml_suite.report import terminal
from secml_suite.results import Summary
from secml_suite.runner import commands
from secml_suite.runner.plan import planner
from secml_suite.tracking.store import Store


@dataclass(frozen=True)
class Picture:
    """A notebook shows it."""

    path: Path

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.path.read_bytes(), {"width": 520}


@dataclass(frozen=True, repr=False)
class Finished:
    id: str
    name: str
    summary: Summary
    store: Store

    def __repr__(self) -> str:
        return terminal.results(self.name, self.summary)

    @property
    def metrics(self) -> pd.DataFrame:
        """Each metric's value and the ends of its 95% interval."""
        return pd.DataFrame([metric.estimate for metric in self.summary.metrics.values()], list(self.summary.metrics))

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self.store.file(self.id, f"tables/{name}.csv"))

    def figure(self, name: str) -> Picture:
        if name not in self.summary.figures:
            raise UserError(f"this run's figures are {', '.join(self.summary.figures)}")
        return Picture(self.store.file(self.id, f"figures/{name}.png"))


def run(*overrides: str, config_dir: Path | str | None = None) -> Finished:
    """One run with the command line's overrides, or the stored one that equals it."""
    with planner(Path(config_dir) if config_dir else None) as plans:
        (job,) = commands.jobs_of(plans, [plans.parse(text) for text in overrides], multirun=False)
    store, run_id = commands.execute_one(job)
    return Finished(run_id, job.name, store.summary(store.find(run_id)), store)
