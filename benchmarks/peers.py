"""Our training and attacks beside stock Lightning and torchattacks: same model, same data, interleaved."""

import logging
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
import torchattacks
from torch import nn

from secml_suite import Effort, audit, hardware, progress
from secml_suite.data import Dataset, Split
from secml_suite.defenses.adversarial import AdversarialTraining, Saddle
from secml_suite.network import Network, UnitRMS
from secml_suite.robustness import Surface
from secml_suite.studies.modulation import simulator
from secml_suite.studies.modulation.vtcnn2 import VTCNN2
from secml_suite.training.classifier import Classifier
from secml_suite.training.recipe import Objective, Recipe
from secml_suite.training.run import Run

DEVICE = hardware.best_device()
SIZE = 40 if DEVICE.type == "cuda" else 1
REPEATS = 3
BOX = 16  # unit-RMS frames divided by this and centred lie inside torchattacks' [0, 1]
BUDGETS = np.linspace(0.2, 1.6, 8)


def frames(per_class, seed):
    rng = np.random.default_rng(seed)
    x = np.concatenate([simulator.simulate(name, 14, per_class, rng) for name in simulator.CLASSES])
    labels = pd.DataFrame({"label": np.repeat(np.arange(11), per_class)})
    return Split.of(UnitRMS()(torch.from_numpy(x)), labels, DEVICE)


class Stock(pl.LightningModule):
    """VT-CNN2 as it is usually written, on frames in torchattacks' box."""

    def __init__(self, adversarial=False):
        super().__init__()
        self.adversarial = adversarial
        self.conv1, self.conv2 = nn.Conv2d(1, 256, (1, 3), padding=(0, 2)), nn.Conv2d(256, 80, (2, 3), padding=(0, 2))
        self.dense1, self.dense2, self.drop = nn.Linear(10560, 256), nn.Linear(256, 11), nn.Dropout()

    def forward(self, images):
        x = self.drop(self.conv1(UnitRMS()(images - 0.5)).relu())
        x = self.drop(self.conv2(x).relu()).transpose(1, 3).flatten(1)
        return self.dense2(self.drop(self.dense1(x).relu()))

    def training_step(self, batch):
        x, y = batch
        if self.adversarial:
            x = torchattacks.PGDL2(self, eps=1.6 / BOX, alpha=0.4 / BOX, steps=8)(x, y)
        return nn.functional.cross_entropy(self(x), y)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def boxed(x):
    return x[:, None] / BOX + 0.5


def train_stock(split, adversarial):
    x, y = split.batch()
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(boxed(x).cpu(), y.cpu()), 128, shuffle=True)
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    pl.Trainer(max_epochs=1, devices=1, **quiet).fit(Stock(adversarial), loader)


def train_ours(split, adversarial, epochs=1):
    model, objective = Network(VTCNN2([2, 128], 11), [2, 128], UnitRMS()), Objective()
    if adversarial:
        keys = {"name": "adversarial", "norm": "l2", "budget": 1.6, "steps": 8, "loss": "cross_entropy"}
        objective = Saddle(AdversarialTraining(clean_share=0, **keys), Surface("units"))
    keys = {"optimizer": "adam", "learning_rate": 2e-3, "weight_decay": 0, "averaging": 0, "precision": "auto"}
    data = Dataset(simulator.CLASSES, split, split.subsample(11), split)
    with tempfile.TemporaryDirectory() as folder:
        module = Classifier(model, data, Recipe(epochs=epochs, batch_size=128, **keys), objective)
        Run(0, Path(folder), Path(folder)).fit(module, epochs)
    return model


def attack_stock(model, x, y, attacks):
    curve = []
    for budget in BUDGETS:
        stands = torch.ones_like(y, dtype=torch.bool)
        for attack in attacks(budget / BOX):
            for rows in stands.nonzero()[:, 0].split(32 * SIZE):
                if len(rows):
                    stands[rows] = model(attack(boxed(x[rows]), y[rows])).argmax(1) == y[rows]
        curve.append(stands.float().mean().item())
    return curve


def compare(name, ours, stock):
    pairs = []
    for _ in range(REPEATS):
        seconds, answers = [], []
        for work in (ours, stock):
            started = time.perf_counter()
            answers.append(work())
            if DEVICE.type == "cuda":
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - started)
        pairs.append(seconds)
    ratios = [theirs / own for own, theirs in pairs]
    own, theirs = np.median(pairs, axis=0)
    line = f"{name:28} {own:6.2f} s against {theirs:6.2f} s: {statistics.median(ratios):.1f}x"
    print(f"{line} ({min(ratios):.1f} to {max(ratios):.1f})", flush=True)
    if isinstance(answers[1], list):
        print(f"{'':28} mean accuracy left: {np.mean(answers[0]):.3f} against {np.mean(answers[1]):.3f}", flush=True)


def main():
    progress.enabled = False
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print(f"{DEVICE}, {torch.get_num_threads()} threads, bfloat16: {hardware.has_bfloat16(DEVICE)}")
    hardware.seed_everything(0)
    ours = train_ours(frames(500 * SIZE, 0), False, epochs=3)
    stock = Stock().to(DEVICE).eval()
    stock.load_state_dict(ours.body.state_dict())

    many, few = frames(280 * SIZE, 1), frames(47 * SIZE, 2)
    compare("VT-CNN2 training", lambda: train_ours(many, False), lambda: train_stock(many, False))
    compare("PGD-8 adversarial training", lambda: train_ours(few, True), lambda: train_stock(few, True))

    def pgd(eps):
        return [torchattacks.PGDL2(stock, eps=eps, alpha=2.5 * eps / 20, steps=20)]

    def everything(eps):
        return [
            *pgd(eps),
            torchattacks.APGD(stock, "L2", eps, steps=20),
            torchattacks.APGDT(stock, "L2", eps, steps=10, n_classes=3),
        ]

    x, y = frames(6 * SIZE, 3).batch()
    effort = Effort(apgd_steps=20, targets=2, target_steps=10)
    # Square is left out: torchattacks' own does not run in L2 on an image of two rows.
    for name, names, attacks in [("PGD-20", ["pgd"], pgd), ("Audit", ["pgd", "apgd", "apgd_targeted"], everything)]:
        compare(
            f"{name} over 8 budgets",
            lambda names=names: audit(ours, x, y, budgets=BUDGETS, attacks=names, effort=effort).curve["accuracy"],
            lambda attacks=attacks: attack_stock(stock, x, y, attacks),
        )


if __name__ == "__main__":
    main()
