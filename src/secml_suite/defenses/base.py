"""What a defence is: something that turns a blueprint and a way to fit into a model."""

from typing import Literal, Protocol

from torch import Tensor, nn

from secml_suite.attacks.threat import Norm, Threat
from secml_suite.blueprint import Blueprint, build
from secml_suite.settings import Settings
from secml_suite.training.recipe import Objective


class Fit(Protocol):
    def __call__(self, model: nn.Module, objective: Objective, stage: str = "train") -> None:
        """Train `model` in place on the study's data."""


class Reach(Protocol):
    def __call__(self, x: Tensor, norm: Norm, budget: float, /) -> Threat:
        """What the study lets an attacker do to `x` with a budget in the study's own unit."""


class Training(Settings):
    """One model, fitted on the `objective`. A defence replaces either method or both."""

    def objective(self, reach: Reach) -> Objective:
        return Objective()

    def train(self, network: Blueprint, fit: Fit, reach: Reach) -> nn.Module:
        model = build(network)
        fit(model, self.objective(reach))
        return model


class Undefended(Training):
    name: Literal["none"]
