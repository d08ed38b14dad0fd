"""Adversarial training: PGD inside, and a loss on clean and adversarial examples outside."""

from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from secml_suite.attacks import gradient
from secml_suite.attacks.threat import Norm
from secml_suite.defenses.base import Reach, Training
from secml_suite.hardware import evaluating
from secml_suite.settings import Fraction
from secml_suite.training.recipe import Objective


class AdversarialTraining(Training):
    name: Literal["adversarial"]
    norm: Norm
    budget: PositiveFloat
    steps: PositiveInt
    loss: Literal["cross_entropy", "trades"]
    clean_share: Fraction

    def objective(self, reach: Reach) -> Objective:
        return Saddle(self, reach)


@dataclass
class Saddle(Objective):
    """`clean_share` of the clean cross-entropy, and the rest of a loss on the attacked examples.

    That loss is their cross-entropy or, for TRADES, their KL divergence from the clean prediction; TRADES' β
    is (1 − clean_share) / clean_share. Either way the attack is on the labels.
    """

    settings: AdversarialTraining
    reach: Reach

    def validation_inputs(self, model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        threat = self.reach(x, self.settings.norm, self.settings.budget)
        steps = gradient.falling_steps(self.settings.steps)
        with evaluating(model):  # the attack meets the model as it is deployed, and leaves batch norm alone
            return gradient.ascend(model, x, y, threat, steps, loss=gradient.log_odds, start=threat.sample(x))

    def loss(self, model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        share, attacked = self.settings.clean_share, self.validation_inputs(model, x, y)
        if share == 0 and self.settings.loss == "cross_entropy":
            return super().loss(model, attacked, y)
        clean, adversarial = model(torch.cat([x, attacked])).float().log_softmax(1).chunk(2)
        if self.settings.loss == "trades":
            robust = functional.kl_div(adversarial, clean, reduction="batchmean", log_target=True)
        else:
            robust = functional.nll_loss(adversarial, y)
        return share * functional.nll_loss(clean, y) + (1 - share) * robust
