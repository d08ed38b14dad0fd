"""Scores of claims, and a threshold on them that keeps a stated false-alarm rate on new topologies."""

import bisect

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import special
from torch import Tensor, nn

from secml_suite import hardware
from secml_suite.data import Split
from secml_suite.defenses.pixeldp import Smoothed
from secml_suite.results import estimate
from secml_suite.studies.pue.models import Thresholded

_BATCH = 2048


def scores(model: nn.Module, x: Tensor) -> NDArray:
    """Log-odds of an attack, less the threshold. Of PixelDP's draws the median, whose sign is their majority."""
    single, draws = (model.single_draw, model.draws) if isinstance(model, Smoothed) else (model, 1)

    def median(batch: Tensor) -> Tensor:
        return torch.stack([single(batch).float().diff()[:, 0] for _ in range(draws)]).quantile(0.5, dim=0)

    with torch.no_grad(), hardware.evaluating(model), hardware.private_randomness("scores"):
        return hardware.in_batches(median, _BATCH, x.to(hardware.placement(model, x).device)).double().cpu().numpy()


def scored(model: nn.Module, split: Split) -> pd.DataFrame:
    rows = split.examples.assign(score=scores(model, split.batch()[0]))
    return rows.assign(flagged=rows["score"] > 0)


def threshold(normal: pd.DataFrame, rate: float) -> float:
    """The lowest score above which the share of true claims is at most `rate`, to the end of its interval by group."""
    ordered = np.unique(normal["score"])

    def keeps_rate(level: float) -> bool:
        return estimate(normal.assign(above=normal["score"] > level), "above").high <= rate

    if (place := bisect.bisect_left(ordered, True, key=keeps_rate)) < len(ordered) or len(ordered) == 1:
        return float(ordered[min(place, len(ordered) - 1)])
    # Too few claims to count so small a rate: the bound that holds for normally distributed scores.
    root = len(ordered) ** 0.5
    deviations = special.nctdtrit(len(ordered) - 1, special.ndtri(1 - rate) * root, 0.975) / root
    return float(max(ordered[-1], ordered.mean() + deviations * ordered.std(ddof=1)))


def gate_of(model: nn.Module) -> Thresholded:
    return next(module for module in model.modules() if isinstance(module, Thresholded))


def calibrate(model: nn.Module, holdout: Split, rate: float) -> pd.DataFrame:
    """Sets the model's threshold, and returns the holdout's rows with their `log_odds` and their `score` after it."""
    gate = gate_of(model)
    gate.threshold.zero_()
    rows = scored(model, holdout)
    gate.threshold[1] = level = threshold(rows[rows["label"] == 0], rate)
    return rows.assign(log_odds=rows["score"], score=rows["score"] - level, flagged=rows["score"] > level)


def roc(rows: pd.DataFrame, rates: NDArray) -> list:
    """The detection rate at each false-alarm rate. Its interval leaves out the error of the threshold."""
    normal, attacks = (rows[rows["label"] == label] for label in (0, 1))
    levels = np.quantile(normal["score"], 1 - rates)
    return [estimate(attacks.assign(above=attacks["score"] > level), "above") for level in levels]
