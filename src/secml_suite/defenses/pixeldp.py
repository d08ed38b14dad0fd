"""PixelDP: noise early in the network, a majority vote over its draws, and a certified radius for each example."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from secml_suite import hardware
from secml_suite.attacks.threat import Threat
from secml_suite.blueprint import Blueprint, blueprint_of, build
from secml_suite.defenses import certificates, sensitivity
from secml_suite.defenses.base import Fit, Reach, Training
from secml_suite.errors import UserError
from secml_suite.network import Network, Standardize, UnitRMS
from secml_suite.settings import Chance
from secml_suite.training.recipe import Objective

Noise = Literal["gaussian", "laplace"]
Place = Literal["input", "first"]


class Noisy(nn.Module):
    """One draw. The noise stays on in eval mode, and what comes before it has a sensitivity of at most 1."""

    def __init__(self, network: Network, noise: Noise, scale: float, layer: Place) -> None:
        super().__init__()
        self.network, self.noise, self.scale, self.layer = network, noise, scale, layer
        self.norm: Literal["l1", "l2"] = "l2" if noise == "gaussian" else "l1"
        if layer == "first":
            sensitivity.first_layer(network).register_forward_hook(self._after_first_layer)

    def _add_noise(self, x: Tensor) -> Tensor:
        if self.noise == "gaussian":
            return x.add(torch.randn_like(x), alpha=self.scale)
        return x.add(torch.empty_like(x).exponential_() - torch.empty_like(x).exponential_(), alpha=self.scale)

    def _after_first_layer(self, layer: sensitivity.Layer, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return self._add_noise(output.float() / sensitivity.bound(layer, inputs[0].shape, self.norm))

    def forward(self, x: Tensor) -> Tensor:
        scaled = self.network.scale(x)
        return self.network.classify(self._add_noise(scaled) if self.layer == "input" else scaled)


class Smoothed(nn.Module):
    """The predictor that is deployed, attacked and certified: a majority vote.

    Its logits are the logarithms of the classes' shares of `draws` votes. Their gradient is that of the
    mean softmax, so that other libraries' attacks are not left blind.
    """

    def __init__(self, network: Network, noise: Noise, scale: float, layer: Place, draws: int) -> None:
        super().__init__()
        self.single_draw, self.draws = Noisy(network, noise, scale, layer), draws
        self._batch_sizes: dict[torch.device, int] = {}

    def _tally(self, x: Tensor, draws: int) -> tuple[Tensor, Tensor]:
        """Votes and summed softmax scores, both [examples, classes]."""
        if x.device not in self._batch_sizes:
            with hardware.evaluating(self), hardware.private_randomness(), torch.inference_mode(False):
                self._batch_sizes[x.device] = hardware.batch_size_for(self.single_draw, x.detach().clone())
        size, totals = self._batch_sizes[x.device], None
        for start in range(0, len(x) * draws, size):
            rows = torch.arange(start, min(start + size, len(x) * draws), device=x.device) // draws
            logits = self.single_draw(x[rows]).float()
            both = torch.stack([functional.one_hot(logits.argmax(1), logits.shape[1]), logits.softmax(1)], dim=1)
            totals = both.new_zeros(len(x), *both.shape[1:]) if totals is None else totals
            totals.index_put_((rows,), both, accumulate=True)
        assert totals is not None
        return totals[:, 0].detach(), totals[:, 1]

    def forward(self, x: Tensor) -> Tensor:
        votes, scores = self._tally(x, self.draws)
        soft = (scores + 1e-6).log()
        # Half a vote, shared out by the scores, breaks ties and keeps the logarithm finite.
        shares = (votes + (scores.detach() + 1e-6) / (2 * self.draws)) / (self.draws + 0.5)
        return shares.log() + (soft - soft.detach())

    @torch.no_grad()
    def certify(self, x: Tensor, draws: int = 1000, alpha: float = 0.001, unit: Threat | None = None) -> pd.DataFrame:
        """For each example, the `predicted` class, its `share` of votes, and radii in which an endless vote keeps it.

        Each row is wrong with a chance of at most `alpha`, and a radius of 0 certifies nothing.
        `radius_pixeldp` is the paper's and `radius` the best known, both around the scaled input and in `norm`.
        The `relative_` ones are in L2 around the raw input, as multiples of the `unit` threat: by default, of its norm.
        """
        noisy = self.single_draw
        votes = self._tally(x, draws)[0].long().cpu().numpy()
        bounds = (*certificates.vote_bounds(votes, alpha), noisy.scale)
        gaussian = noisy.noise == "gaussian"
        papers = (certificates.gaussian if gaussian else certificates.laplace)(*bounds)
        radius = certificates.cohen(*bounds) if gaussian else papers
        table = pd.DataFrame(
            {
                "predicted": votes.argmax(1),
                "share": votes.max(1) / draws,
                "norm": noisy.norm,
                "radius": radius,
                "radius_pixeldp": papers,
            }
        )
        unit = unit or Threat.around(x, "l2", relative=True)
        lengths = unit.budget.clamp_min(1e-30).cpu().numpy()
        for column in ("radius", "radius_pixeldp"):
            table[f"relative_{column}"] = self._input_radius(x, table[column].to_numpy(), unit.mask) / lengths
        return table

    def _input_radius(self, x: Tensor, radius: NDArray, mask: Tensor | None) -> NDArray:
        """A radius of `certify`, in L2 around the raw input `x`, of which only the values in `mask` may change."""
        scaler = self.single_draw.network.scaler
        changing = (torch.ones(()) if mask is None else mask).to(x.device, torch.bool).expand(x.shape[1:])
        if self.single_draw.noise == "laplace":
            radius = radius / float(changing.sum()) ** 0.5
        if isinstance(scaler, UnitRMS):
            lengths = torch.linalg.vector_norm(x.flatten(1), dim=1, dtype=torch.float64).cpu().numpy()
            return certificates.before_scaling(radius, x[0].numel()) * lengths
        if isinstance(scaler, Standardize):
            return radius * float(scaler.scales[changing.reshape(len(changing), -1).any(1)].min())
        if isinstance(scaler, nn.Identity):
            return radius
        raise UserError(f"a radius cannot be carried back through {type(scaler).__name__}")


@dataclass
class Consistent(Objective):
    """Cross-entropy on two draws, plus `weight` times their divergence from their mean prediction.

    From "Consistency Regularization for Certified Robustness of Smoothed Classifiers": a radius grows with the
    share of draws that agree, which cross-entropy alone hardly rewards.
    """

    weight: float

    def loss(self, model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        draws = model(torch.cat([x, x])).float().log_softmax(1)
        mean = draws.unflatten(0, (2, -1)).logsumexp(0) - math.log(2)
        divergence = functional.kl_div(draws, torch.cat([mean, mean]), reduction="batchmean", log_target=True)
        return functional.nll_loss(draws, torch.cat([y, y])) + self.weight * divergence


class PixelDP(Training):
    name: Literal["pixeldp"]
    noise: Noise
    layer: Place
    noise_scale: PositiveFloat
    design_radius: PositiveFloat | None
    epsilon: Annotated[float, Field(gt=0, le=1)]
    delta: Chance
    draws: PositiveInt
    consistency: NonNegativeFloat

    @property
    def scale(self) -> float:
        """`noise_scale`, unless a design radius asks for the noise that is (ε, δ)-private within it."""
        if self.design_radius is None:
            return self.noise_scale
        factor = math.sqrt(2 * math.log(1.25 / self.delta)) if self.noise == "gaussian" else 1.0
        return self.design_radius * factor / self.epsilon

    def objective(self, reach: Reach) -> Objective:
        return Consistent(self.consistency) if self.consistency else Objective()

    def train(self, network: Blueprint, fit: Fit, reach: Reach) -> nn.Module:
        options = {"noise": self.noise, "scale": self.scale, "layer": self.layer, "draws": self.draws}
        model = build(blueprint_of(Smoothed, network=network, **options))
        assert isinstance(model, Smoothed)
        fit(model.single_draw, self.objective(reach))
        return model.eval()
