"""Defensive distillation: a teacher at a temperature, a student on its soft labels, deployed at 1."""

from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from secml_suite.blueprint import Blueprint, build
from secml_suite.defenses.base import Fit, Reach, Training
from secml_suite.training.recipe import Objective


@dataclass
class Tempered(Objective):
    """Cross-entropy at a temperature, against the labels or against a teacher at that temperature."""

    temperature: float
    teacher: nn.Module | None = None

    def loss(self, model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        if self.teacher is not None:
            with torch.no_grad():
                y = (self.teacher(x).float() / self.temperature).softmax(1)
        return functional.cross_entropy(model(x).float() / self.temperature, y)


class Distillation(Training):
    name: Literal["distillation"]
    temperature: Annotated[float, Field(ge=1)]

    def objective(self, reach: Reach) -> Objective:
        return Tempered(self.temperature)

    def train(self, network: Blueprint, fit: Fit, reach: Reach) -> nn.Module:
        teacher, student = build(network), build(network)
        fit(teacher, self.objective(reach), "teacher")
        fit(student, Tempered(self.temperature, teacher), "student")
        return student
