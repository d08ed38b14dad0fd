"""Our training, attacks and certificates beside stock libraries, on the same VT-CNN2 and frames."""

import tempfile
from functools import partial
from pathlib import Path

import foolbox
import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
import torchattacks
from art.attacks.evasion import ProjectedGradientDescentPyTorch
from art.estimators.certification.randomized_smoothing import PyTorchRandomizedSmoothing
from art.estimators.classification import PyTorchClassifier
from timing import DEVICE, compare, fastest
from torch import nn

from secml_suite import Effort, audit
from secml_suite.data import Dataset, Split
from secml_suite.defenses.adversarial import AdversarialTraining, Saddle
from secml_suite.defenses.pixeldp import Smoothed
from secml_suite.network import Network, UnitRMS
from secml_suite.robustness import Surface
from secml_suite.studies.modulation import simulator
from secml_suite.studies.modulation.vtcnn2 import VTCNN2
from secml_suite.training.classifier import Classifier
from secml_suite.training.recipe import Objective, Recipe
from secml_suite.training.run import Run

SIZE = 40 if DEVICE.type == "cuda" else 1
BATCH_SIZES = (256, 1024, 4096) if DEVICE.type == "cuda" else (16, 32, 64, 128)
BOX = 16  # unit-RMS frames divided by this and centred lie inside the peers' [0, 1]
BUDGETS = np.linspace(0.2, 1.6, 8)
ART = {"input_shape": (1, 16, 16), "nb_classes": 11, "loss": nn.CrossEntropyLoss()}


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
        x = self.drop(self.conv1(UnitRMS()(images.reshape(-1, 1, 2, 128) - 0.5)).relu())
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
    """As square images, which Square needs."""
    return x.reshape(-1, 1, 16, 16) / BOX + 0.5


def train_stock(split, adversarial, batch_size):
    x, y = split.batch()
    loader = torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(boxed(x).cpu(), y.cpu()), batch_size, shuffle=True
    )
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    pl.Trainer(max_epochs=1, devices=1, **quiet).fit(Stock(adversarial), loader)


def train_ours(split, adversarial, batch_size=128, epochs=1):
    model, objective = Network(VTCNN2([2, 128], 11), [2, 128], UnitRMS()), Objective()
    if adversarial:
        keys = {"name": "adversarial", "norm": "l2", "budget": 1.6, "steps": 8, "loss": "cross_entropy"}
        objective = Saddle(AdversarialTraining(clean_share=0, **keys), Surface("units"))
    keys = {
        "optimizer": "adam",
        "learning_rate": 2e-3,
        "weight_decay": 0,
        "averaging": 0,
        "keep": "best",
        "precision": "auto",
    }
    data = Dataset(simulator.CLASSES, split, split.subsample(11), split)
    with tempfile.TemporaryDirectory() as folder:
        module = Classifier(model, data, Recipe(epochs=epochs, batch_size=batch_size, **keys), objective)
        Run(0, Path(folder), Path(folder)).fit(module, epochs)
    return model


def pgd_torchattacks(model, eps, steps=20):
    return [torchattacks.PGDL2(model, eps=eps, alpha=2.5 * eps / 20, steps=steps)]


def pgd_foolbox(model, eps, steps=20):
    attack, wrapped = foolbox.attacks.L2PGD(rel_stepsize=2.5 / 20, steps=steps), foolbox.PyTorchModel(model, (0, 1))
    return [lambda x, y: attack(wrapped, x, y, epsilons=eps)[1]]


def pgd_art(model, eps, steps=20):
    wrapped = PyTorchClassifier(model, clip_values=(0, 1), **ART)
    options = {"eps_step": 2.5 * eps / 20, "max_iter": steps, "batch_size": max(BATCH_SIZES), "verbose": False}
    attack = ProjectedGradientDescentPyTorch(wrapped, norm=2, eps=eps, **options)
    return [lambda x, y: torch.from_numpy(attack.generate(x.cpu().numpy(), y.cpu().numpy())).to(DEVICE)]


def all_torchattacks(model, eps):
    return [
        *pgd_torchattacks(model, eps),
        torchattacks.APGD(model, "L2", eps, steps=20),
        torchattacks.APGDT(model, "L2", eps, steps=10, n_classes=3),
        torchattacks.Square(model, "L2", eps, n_queries=40),
    ]


def attack_stock(model, x, y, attacks, batch_size, budgets=BUDGETS):
    """Budget by budget. Each attack gets only the examples that still stand at that budget."""
    curve = []
    with torch.no_grad():
        correct = model(boxed(x)).argmax(1) == y
    for budget in budgets:
        stands = correct.clone()
        for attack in attacks(model, float(budget) / BOX):
            for rows in stands.nonzero()[:, 0].split(batch_size):
                if len(rows):
                    stands[rows] = model(attack(boxed(x[rows]), y[rows])).argmax(1) == y[rows]
        curve.append(stands.float().mean().item())
    return curve


def certify_stock(model, x, draws, batch_size):
    smoothed = PyTorchRandomizedSmoothing(model, sample_size=1, scale=0.5 / BOX, alpha=0.001, **ART)
    return smoothed.certify(boxed(x).cpu().numpy(), n=draws, batch_size=batch_size)


def rows():
    ours = train_ours(frames(500 * SIZE, 0), False, epochs=3).eval()
    stock = Stock().to(DEVICE).eval()
    stock.load_state_dict(ours.body.state_dict())

    many, few = frames(280 * SIZE, 1), frames(94 * SIZE, 2)
    for name, peer, split, adversarial in [
        ("VT-CNN2 training", "Lightning with a `DataLoader`", many, False),
        ("PGD-8 adversarial training", "The same with torchattacks", few, True),
    ]:
        trial = split.subsample(256 * SIZE * (1 if adversarial else 3))
        size = fastest({size: partial(train_stock, trial, adversarial, size) for size in BATCH_SIZES})
        own = partial(train_ours, split, adversarial, 128 if SIZE == 1 else size)
        yield compare(name, f"{peer}, batch {size}", own, partial(train_stock, split, adversarial, size))

    x, y = frames(10 * SIZE, 3).batch()
    libraries = {"torchattacks": pgd_torchattacks, "foolbox": pgd_foolbox, "ART": pgd_art}
    trials = {
        (name, size): partial(attack_stock, stock, x, y, partial(attack, steps=5), size, BUDGETS[:1])
        for name, attack in libraries.items()
        for size in BATCH_SIZES
    }
    library, size = fastest(trials)
    effort = Effort(apgd_steps=20, targets=2, target_steps=10, queries=40)
    for name, peer, attacks, options in [
        ("PGD-20 curve", f"{library}, the fastest of three", libraries[library], {"attacks": ["pgd"]}),
        ("Full audit", "The same attacks in torchattacks", all_torchattacks, {}),
    ]:
        yield compare(
            f"{name} over 8 budgets",
            f"{peer}, batch {size}",
            lambda options=options: audit(ours, x, y, budgets=BUDGETS, effort=effort, **options).curve["accuracy"],
            partial(attack_stock, stock, x, y, attacks, size),
            lambda curve: f"accuracy {np.mean(curve):.3f}",
        )

    smoothed, x = Smoothed(ours, "gaussian", 0.5, "input", 1).eval(), x[:: 22 if SIZE == 1 else 44]
    size = fastest({size: partial(certify_stock, stock, x[:1], 500 * SIZE, size) for size in BATCH_SIZES})
    own, theirs = partial(smoothed.certify, x, 1000), partial(certify_stock, stock, x, 1000, size)
    yield compare("PixelDP certification, 1,000 draws", f"ART's randomised smoothing, batch {size}", own, theirs)
