"""The edges' self-organising maps, and the core's two clusters of their units."""

from typing import Annotated

import numpy as np
import torch
from minisom import MiniSom
from numpy.typing import NDArray
from pydantic import Field, PositiveInt
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from secml_suite.blueprint import Blueprint, blueprint_of
from secml_suite.settings import Settings
from secml_suite.studies.pue.state import STATE

CELL_SCALE = 100.0
"""A cell's number is multiplied by this in a scaled claim, so that PixelDP's noise cannot change it."""


class SomSettings(Settings):
    side: Annotated[int, Field(ge=4, le=32)]
    steps: Annotated[int, Field(ge=1, le=1_000_000)]
    labels: PositiveInt


class States(nn.Module):
    """Scaled claims to their cells' states [n, cells, 20]. The arcsinh tames the variances' long tails."""

    def forward(self, x: Tensor) -> Tensor:
        return x[..., :STATE].asinh()


class Maps(nn.Module):
    """Scaled claims to what the core gets, as one row: the home map's distances to the state, their softmin, the
    edge's verdict, and all cells' states. The verdict is how much nearer an abnormal unit is than a normal one.
    """

    units: Tensor
    abnormal: Tensor

    def __init__(self, units: list[list[list[float]]], abnormal: list[list[bool]]) -> None:
        super().__init__()
        self.register_buffer("units", torch.tensor(units), persistent=False)
        self.register_buffer("abnormal", torch.tensor(abnormal), persistent=False)
        self.states = States()

    def forward(self, x: Tensor) -> Tensor:
        states = self.states(x)
        home = (x[:, 0, STATE] / CELL_SCALE).round().long().clamp(0, len(self.units) - 1)
        distances = ((states[:, :1] - self.units[home]).square().mean(2) + 1e-6).sqrt()
        farthest, abnormal = distances.amax(1, keepdim=True), self.abnormal[home]
        normal, attack = (distances.where(own, farthest).amin(1, keepdim=True) for own in (~abnormal, abnormal))
        softmin = (-10 * distances).softmax(1) * distances.shape[1] ** 0.5
        return torch.cat([distances, softmin, normal - attack, states.flatten(1)], 1)


def _tuned(start: NDArray | None, states: NDArray, settings: SomSettings, rng: np.random.Generator) -> NDArray:
    """A new map, or a gentle tuning of `start` that keeps its layout."""
    sigma, rate = (settings.side / 3, 0.5) if start is None else (1.5, 0.2)
    som = MiniSom(settings.side, settings.side, STATE, sigma, rate, random_seed=int(rng.integers(2**31)))
    weights = som.get_weights()
    weights[:] = (rng.choice(states, settings.side**2) if start is None else start).reshape(weights.shape)
    if len(states):
        som.train(rng.choice(states, settings.steps), settings.steps)  # MiniSom itself would not shuffle all rows
    return som.get_weights().reshape(-1, STATE)


def fit(settings: SomSettings, x: Tensor, labels: NDArray, labelled: NDArray, rng: np.random.Generator) -> Blueprint:
    """The `Maps` of scaled claims `x`.

    One codebook learns the first phase, which has no attacks. Each cell tunes it on all its claims, without labels.
    The core splits all units in two by how far each of their values lies from the first phase's mean, and
    the first `settings.labels` of the `labelled` rows say which cluster is the abnormal one.
    """
    from sklearn.cluster import KMeans  # slow to import, and `predict` does without

    states, homes = States()(x)[:, 0].double().numpy(), (x[:, 0, STATE] / CELL_SCALE).round().long().numpy()
    calm = states[labels == 0]
    shared = _tuned(None, calm, settings, rng)
    units = np.stack([_tuned(shared, states[homes == cell], settings, rng) for cell in range(x.shape[1])])
    oddness = np.abs(units - calm.mean(0)).reshape(-1, STATE)
    clusters = KMeans(2, n_init=4, random_state=int(rng.integers(2**31))).fit_predict(oddness).reshape(len(units), -1)
    named = labelled[: settings.labels]
    landed = np.array([clusters[homes[row], cdist(states[[row]], units[homes[row]]).argmin()] for row in named])
    agreement = np.mean(landed == labels[named])
    second_is_odder = (
        oddness[clusters.ravel() == 1].sum() * (clusters == 0).sum()
        > oddness[clusters.ravel() == 0].sum() * clusters.sum()
    )
    abnormal = clusters == int(second_is_odder if agreement == 0.5 else agreement > 0.5)
    return blueprint_of(Maps, units=units.round(5).tolist(), abnormal=abnormal.tolist())
