"""The feedback loop: ask an expert about the most uncertain claims, and keep an update only if it passes the gates."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from secml_suite import stats
from secml_suite.data import Dataset, Split
from secml_suite.settings import Fraction, Settings
from secml_suite.studies.pue import detection

_NEW_SHARE = 0.2  # of the examples in an update's epoch


class FeedbackSettings(Settings):
    labels: PositiveInt
    rounds: PositiveInt
    epochs: PositiveInt
    learning_rate: PositiveFloat
    expert: Literal["honest", "poisoned"]
    expert_error: Fraction
    most_training_error: Fraction
    most_detection_lost: Fraction


@dataclass
class Loop:
    """`data.validation` is the trusted holdout. `update(model, data, stage)` trains a model further, in place."""

    settings: FeedbackSettings
    data: Dataset
    false_alarm_rate: float
    update: Callable[[nn.Module, Dataset, str], None]

    def _standing(self, model: nn.Module, stream: Tensor) -> tuple[float, NDArray]:
        """Sets the threshold. Returns the holdout's detection rate, and the live claims' scores."""
        rows = detection.calibrate(model, self.data.validation, self.false_alarm_rate)
        return float(rows["flagged"][rows["label"] == 1].mean()), detection.scores(model, stream)

    def _mixed(self, answers: Split) -> Dataset:
        """The old training claims, and the expert's answers repeated until they weigh enough."""
        old = self.data.train
        repeats = max(round(_NEW_SHARE / (1 - _NEW_SHARE) * len(old) / len(answers)), 1)
        x, y = (torch.cat([known, *[new] * repeats]) for known, new in zip(old.batch(), answers.batch(), strict=True))
        train = Split.of(x, pd.DataFrame({"label": y.cpu().numpy()}), x.device)
        return Dataset(self.data.classes, train, answers, self.data.test)

    def run(self, model: nn.Module, stream: Split, rng: np.random.Generator) -> tuple[nn.Module, pd.DataFrame]:
        """A copy of the model after the last round, and a row a round. A refused round's answers are dropped.

        The holdout's attacks are of the old kind, and an update that hides only the new kind leaves them alone.
        But its true claims fix the false-alarm rate, and at that rate fewer flags on the live claims mean
        fewer attacks found. The gates compare with the first model, so that small losses cannot add up.
        """
        settings, x, model = self.settings, stream.batch()[0], copy.deepcopy(model)
        truth = stream.examples["label"].to_numpy()
        said = (truth ^ (rng.random(len(truth)) < settings.expert_error)) * (settings.expert == "honest")
        expert = Split.of(x, pd.DataFrame({"label": said}), x.device)
        first_found, scores = self._standing(model, x)
        first_flagged = scores > 0
        rows: list[dict] = [
            {"round": 0, "labels": 0, "holdout_detection": first_found, "live_flagged": first_flagged.mean()}
        ]
        kept, asked = np.zeros((2, len(truth)), bool)
        budget = min(settings.labels, len(truth))
        for number, queries in enumerate(np.array_split(range(budget), min(settings.rounds, budget)), 1):
            new = np.isin(range(len(truth)), np.where(asked, np.inf, np.abs(scores)).argsort()[: len(queries)])
            asked |= new
            candidate, mixed = copy.deepcopy(model), self._mixed(expert.where(kept | new))
            detection.gate_of(candidate).threshold.zero_()
            self.update(candidate, mixed, f"feedback_{number}")
            fitted = detection.scored(candidate, mixed.train)
            error = float((fitted["flagged"] != fitted["label"]).mean())
            found, proposed = self._standing(candidate, x)
            flagged = proposed > 0
            gain = stats.paired(1.0 * flagged - first_flagged, stream.examples["group"], fraction=True)
            accepted = (
                error <= settings.most_training_error
                and found >= first_found - settings.most_detection_lost
                and gain.low > 0
            )
            if accepted:
                model, kept, scores = candidate, kept | new, proposed
            measured = {"holdout_detection": found, "live_flagged": flagged.mean(), "training_error": error}
            rows.append({"round": number, "labels": int(asked.sum()), **measured, "accepted": accepted})
        return model, pd.DataFrame(rows)
