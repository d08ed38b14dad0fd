"""A study that takes a moment, and can fail, die or wait for a signal at a chosen point.

Each step of work is appended to the file TOY_LOG. At the step named by TOY_HOLD it waits to be killed.
"""

import os
import signal
import time
from pathlib import Path
from typing import Literal

import pandas as pd
import torch
from torch import nn

from secml_suite.blueprint import blueprint_of, build
from secml_suite.data import Dataset, Split
from secml_suite.results import Confusion, Results, Summary
from secml_suite.settings import DataPath, Settings
from secml_suite.training.recipe import Objective, Recipe


class Attack(Settings):
    budget: float


class Config(Settings):
    epochs: int
    shift: float
    fault: Literal["none", "raise", "die", "leak"]
    label: str
    path: DataPath | None
    attack: Attack


def reached(step):
    if log := os.environ.get("TOY_LOG"):
        with Path(log).open("a") as stream:
            stream.write(f"{step}\n")
    if step == os.environ.get("TOY_HOLD"):
        time.sleep(300)


class Net(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.3), nn.Linear(16, 2))


class WrittenSlowly(str):
    def lstrip(self, characters):  # the CSV writer calls this, with half of the run's files on disk
        reached(str(self))
        return self


def blobs(shift, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    y = torch.arange(200) % 2

    def split():
        x = torch.randn(200, 4, generator=generator) + shift * y[:, None]
        return Split.of(x, pd.DataFrame({"label": y.numpy()}), torch.device(device))

    return Dataset(("a", "b"), split(), split(), split())


def recipe(epochs, **changes):
    values = {"batch_size": 20, "optimizer": "adam", "learning_rate": 0.02, "weight_decay": 0.01}
    return Recipe(**{"epochs": epochs, "averaging": 0.1, "keep": "best", "precision": "auto"} | values | changes)


def study(config: Config, run) -> Results:
    from secml_suite.training.classifier import Classifier

    class Watched(Classifier):
        def training_step(self, first):
            if first == 0:
                reached(f"{run.seed} epoch {self.current_epoch + 1}")
            super().training_step(first)

    data = blobs(config.shift, run.device)
    model = build(blueprint_of(Net))
    run.fit(Watched(model, data, recipe(config.epochs), Objective()), config.epochs)

    reached(f"{run.seed} evaluation")
    if config.fault == "raise":
        raise RuntimeError("the toy broke")
    if config.fault == "leak":
        raise RuntimeError(f"cannot use {os.environ['MLFLOW_TRACKING_URI']}")
    if config.fault == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    x, y = data.test.batch()
    with torch.no_grad():
        logits, noisy = model(x), model(x + config.attack.budget * torch.randn_like(x))
    rows = data.test.examples.assign(
        clean=(logits.argmax(1) == y).cpu().numpy(),
        noisy=(noisy.argmax(1) == y).cpu().numpy(),
        margin=logits.diff()[:, 0].cpu().numpy(),
    )
    classes = (config.label, "other")
    summary = Summary(data=config.path.name if config.path else "blobs", test_set=str(config.shift))
    tables = {
        "rows": rows,
        "slow": pd.DataFrame({"step": pd.Series([WrittenSlowly(f"{run.seed} writing")], dtype=object)}),
    }
    results = Results(summary, tables, model, classes)
    for column in ("clean", "noisy"):
        results.add_mean(f"accuracy/{column}", rows, column)
    results.add_mean("margin", rows, "margin")
    summary.figures["confusion"] = Confusion.of("Confusion", classes, y.cpu(), logits.argmax(1).cpu())
    return results
