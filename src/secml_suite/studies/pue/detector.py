"""From labelled claims to a calibrated detector: scaling, the maps, training and the threshold."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from secml_suite import robustness
from secml_suite.blueprint import Blueprint, blueprint_of, build, sized
from secml_suite.data import Dataset, Split
from secml_suite.errors import UserError
from secml_suite.network import Standardize
from secml_suite.settings import Chance
from secml_suite.studies.pue import detection, som
from secml_suite.studies.pue.claims import Claims
from secml_suite.studies.pue.models import Detector, Thresholded
from secml_suite.studies.pue.state import STATE
from secml_suite.training.run import Run

CLASSES = ("normal", "attack")
_REPEATS = 2  # of the labelled claims in an epoch, so that few labels still give enough steps


class DetectorSettings(robustness.ClassifierSettings):
    sees: Literal["maps", "states", "spectrum"]
    som: som.SomSettings
    labels: Annotated[int, Field(ge=2)] | None
    false_alarm_rate: Chance


def _raw(claims: Claims, config: DetectorSettings) -> NDArray:
    if config.sees != "spectrum":
        return claims.states
    if claims.spectra is None:
        raise UserError("model=fft_rule needs I/Q samples, which measured signal strength does not have")
    return claims.spectra


def _scaler(normal: NDArray) -> Blueprint:
    """Each number of a state by its mean and deviation on true claims. Spectra are only divided."""
    centres, scales = normal.mean(0, dtype=float), normal.std(0, dtype=float)
    if normal.ndim == 2:
        centres[:] = 0
    else:
        centres[:, STATE], scales[:, STATE] = 0, 1 / som.CELL_SCALE
    return blueprint_of(
        Standardize, centres=centres.ravel().tolist(), scales=np.where(scales, scales, 1).ravel().tolist()
    )


def surface_of(x: Tensor) -> robustness.Surface:
    """In scaled claims, an attacker may change the home cell's state, or a whole spectrum."""
    mask = torch.zeros_like(x[0], dtype=torch.bool)
    mask[(0, slice(STATE if x.shape[1] > 1 else 5)) if x.ndim == 3 else ...] = True  # measured data has family A only
    return robustness.Surface(unit="deviations", mask=mask)


@dataclass
class Trained:
    """`model` takes scaled claims, which is also what `attack=` and `defense=` change."""

    config: DetectorSettings
    scaler: Blueprint
    maps: Blueprint | None
    surface: robustness.Surface
    data: Dataset
    model: nn.Module
    holdout: pd.DataFrame

    @classmethod
    def on(cls, train: Claims, validation: Claims, config: DetectorSettings, run: Run) -> Self:
        rng, labels = np.random.default_rng(run.seed), train.examples["label"].to_numpy()
        scaler = _scaler(_raw(train, config)[labels == 0])
        x, held = (_scaled(scaler, _raw(claims, config)) for claims in (train, validation))
        # The controlled attacks and true claims alternate, so that any label budget is balanced.
        labelled = np.column_stack([rng.permutation(np.flatnonzero(labels == each)) for each in (0, 1)]).ravel()
        labelled = labelled[: config.labels]
        maps = som.fit(config.som, x, labels, labelled, rng) if config.sees == "maps" else None
        representation = maps or (blueprint_of(som.States) if config.sees == "states" else None)
        rows = np.resize(labelled, min(len(labels), max(_REPEATS * len(labelled), 2 * config.train.batch_size)))
        if config.labels:  # picking the best epoch would spend the holdout's labels too
            config = config.model_copy(update={"train": config.train.model_copy(update={"keep": "last"})})
        holdout = Split.of(held, validation.examples, run.device)
        data = Dataset(CLASSES, Split.of(x[rows], train.examples.iloc[rows], run.device), holdout, holdout)

        surface = surface_of(holdout.batch()[0])
        shape = list((build(representation)(x[:1]) if representation else x).shape[1:])
        body = blueprint_of(Thresholded, body=sized(config.model, shape, len(CLASSES)))
        model = robustness.train(
            config.model_copy(update={"model": body}), run, data, surface, representation=representation
        )
        return cls(
            config, scaler, maps, surface, data, model, detection.calibrate(model, holdout, config.false_alarm_rate)
        )

    def scale(self, raw: NDArray) -> Tensor:
        return _scaled(self.scaler, raw)

    def split(self, claims: Claims) -> Split:
        return Split.of(self.scale(_raw(claims, self.config)), claims.examples, self.data.train.labels.device)

    def stored(self, model: nn.Module, profiles: pd.DataFrame) -> nn.Module:
        enrolled = {"transmitters": list(profiles.index), "receivers": list(profiles.columns)}
        enrolled["profiles"] = profiles.astype(object).where(profiles.notna(), None).to_numpy().tolist()
        parts = {"scaler": self.scaler, "model": model.blueprint, "input_shape": self.data.input_shape}
        detector = build(blueprint_of(Detector, **parts, **enrolled))
        detector.get_submodule("model").load_state_dict(model.state_dict())
        return detector.eval()


def _scaled(scaler: Blueprint, raw: NDArray) -> Tensor:
    return build(scaler)(torch.from_numpy(raw).flatten(1)).view(raw.shape)
