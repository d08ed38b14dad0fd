"""The one LightningModule that trains every classifier."""

import copy
import math
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from secml_suite import hardware
from secml_suite.data import Dataset
from secml_suite.errors import UserError
from secml_suite.training.graphs import GraphedStep
from secml_suite.training.recipe import Augment, Objective, Recipe

_STEPS_PER_CALL = 8  # Lightning's own work on a call takes as long as a whole step on a GPU
_WARM_UP_SHARE = 0.1


class Classifier(pl.LightningModule):
    """Trains `model` in place and leaves it with the weights of its last epoch, or its best on the validation split."""

    def __init__(
        self, model: nn.Module, data: Dataset, recipe: Recipe, objective: Objective, augment: Augment | None = None
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model = model
        self.data, self.recipe, self.objective, self.augment = data, recipe, objective, augment
        self.batch_size = min(recipe.batch_size, len(data.train))
        self.steps_per_epoch = len(data.train) // self.batch_size
        # Not a submodule: it is no part of the trained weights.
        vars(self)["averaged"] = copy.deepcopy(model).requires_grad_(False) if recipe.averaging else model
        self.best: dict[str, Any] = {"accuracy": -1.0, "weights": {}}

    averaged: nn.Module

    def train_dataloader(self) -> list[int]:
        return list(range(0, self.steps_per_epoch, _STEPS_PER_CALL))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        trained = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in trained if p.ndim > 1], "weight_decay": self.recipe.weight_decay},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
        ]
        if self.recipe.optimizer == "sgd":
            self.optimizer: torch.optim.Optimizer = torch.optim.SGD(groups, momentum=0.9, nesterov=True, fused=True)
        else:
            self.optimizer = torch.optim.AdamW(groups, fused=True, capturable=self.device.type == "cuda")
        return self.optimizer

    def on_train_start(self) -> None:
        self.averaged.to(self.device)
        self.pairs = [
            [value for value in model.state_dict().values() if value.is_floating_point()]
            for model in (self.averaged, self.model)
        ]
        self.rate = torch.zeros((), device=self.device)  # a tensor, so that a recorded graph sees it change
        for group in self.optimizer.param_groups:
            group["lr"] = self.rate
        graphed = self.device.type == "cuda" and hardware.is_built_in(self.model)
        self.step = GraphedStep(self._step) if graphed else self._step

    def on_train_epoch_start(self) -> None:
        self.model.train()
        self.order = torch.randperm(len(self.data.train), device=self.device)
        self.loss_sum = torch.zeros((), device=self.device)

    def _autocast(self) -> torch.autocast:
        return hardware.autocast(self.device, self.recipe.precision == "auto")

    def _step(self, x: Tensor, y: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        if self.augment:
            x = self.augment(x)
        with self._autocast():
            loss = self.objective.loss(self.model, x, y)
        loss.backward()
        self.optimizer.step()
        if self.recipe.averaging:
            # The average's memory is a share of the run, so one setting suits runs of any length.
            memory = max(self.recipe.averaging * self.recipe.epochs * self.steps_per_epoch, 1.0)
            torch._foreach_lerp_(self.pairs[0], self.pairs[1], 1 / memory)
        return loss.detach()

    def schedule(self, done: float) -> float:
        """The share of the learning rate: it rises for a tenth of the run, then falls to 0 along a cosine."""
        if done < _WARM_UP_SHARE:
            return done / _WARM_UP_SHARE
        return (1 + math.cos(math.pi * (done - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE))) / 2

    def training_step(self, first: int) -> None:
        for step in range(first, min(first + _STEPS_PER_CALL, self.steps_per_epoch)):
            done = (self.current_epoch + (step + 0.5) / self.steps_per_epoch) / self.recipe.epochs
            self.rate.fill_(self.recipe.learning_rate * self.schedule(done))
            index = self.order[step * self.batch_size : (step + 1) * self.batch_size]
            self.loss_sum += self.step(*self.data.train.batch(index))

    def on_train_epoch_end(self) -> None:
        loss = float(self.loss_sum) / self.steps_per_epoch
        if not math.isfinite(loss):
            raise UserError(f"training diverged in epoch {self.current_epoch + 1}: lower train.learning_rate")
        accuracy = self._validation_accuracy()
        if accuracy >= self.best["accuracy"] or self.recipe.keep == "last":
            self.best = {"accuracy": accuracy, "weights": copy.deepcopy(self.averaged.state_dict())}
        self.log_dict({"loss": loss, "validation_accuracy": accuracy})

    def _validation_accuracy(self) -> float:
        model, split = self.averaged, self.data.validation
        correct = torch.zeros((), device=self.device)
        with hardware.evaluating(model):
            size = hardware.batch_size_for(model, split.batch(slice(1))[0])
            for x, y in split.batches(size):
                with self._autocast():
                    x = self.objective.validation_inputs(model, x, y)
                with torch.no_grad(), self._autocast():
                    correct += (model(x).argmax(1) == y).sum()
        return float(correct) / len(split)

    def on_train_end(self) -> None:
        self.model.load_state_dict(self.best["weights"])
        self.model.zero_grad()
        del self.step  # frees the graph's memory

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"best": self.best, "averaged": self.averaged.state_dict()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.best = checkpoint["best"]
        self.averaged.load_state_dict(checkpoint["averaged"])
