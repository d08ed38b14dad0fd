"""Our training, attacks and certificates beside stock libraries, on the same VT-CNN2 and frames."""

import itertools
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
SEEDS = itertools.count()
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
        self.adversarial, self.scale = adversarial, UnitRMS().forward
        self.conv1, self.conv2 = nn.Conv2d(1, 256, (1, 3), padding=(0, 2)), nn.Conv2d(256, 80, (2, 3), padding=(0, 2))
        self.dense1, self.dense2, self.drop = nn.Linear(10560, 256), nn.Linear(256, 11), nn.Dropout()

    def forward(self, images):
        x = self.drop(self.conv1(self.scale(images.reshape(-1, 1, 2, 128) - 0.5)).relu())
        x = self.drop(self.conv2(x).relu()).transpose(1, 3).flatten(1)
        return self.dense2(self.drop(self.dense1(x).relu()))

    def training_step(self, batch):
        x, y = batch
        if self.adversarial:
            x = torchattacks.PGDL2(self, eps=1.6 / BOX, alpha=0.4 / BOX, steps=8)(x, y)
        return nn.functional.cross_entropy(self(x), y)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


class ConstantRate(Classifier):
    """Our training at the peer's rate, so that the two differ in their code alone."""

    def schedule(self, done):
        return 1.0


def boxed(x):
    """As square images, which Square needs."""
    return x.reshape(-1, 1, 16, 16) / BOX + 0.5


def loaded(model, weights):
    model.load_state_dict(weights)
    return model.to(DEVICE)


def network(weights):
    return Network(loaded(VTCNN2([2, 128], 11), weights), [2, 128], UnitRMS())


def train_stock(weights, split, adversarial, epochs, batch_size):
    x, y = split.batch()
    loader = torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(boxed(x).cpu(), y.cpu()), batch_size, shuffle=True
    )
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    model = loaded(Stock(adversarial), weights)
    pl.Trainer(max_epochs=epochs, devices=1, **quiet).fit(model, loader)
    return model.state_dict()


def train_ours(weights, split, adversarial, epochs, batch_size):
    model, objective = network(weights), Objective()
    if adversarial:
        keys = {"name": "adversarial", "norm": "l2", "budget": 1.6, "steps": 8, "loss": "cross_entropy"}
        objective = Saddle(AdversarialTraining(clean_share=0, **keys), Surface("units"))
    keys = {
        "optimizer": "adam",
        "learning_rate": 1e-3,
        "weight_decay": 0,
        "averaging": 0,
        "keep": "last",
        "precision": "auto",
    }
    data = Dataset(simulator.CLASSES, split, split.subsample(11), split)
    with tempfile.TemporaryDirectory() as folder:
        module = ConstantRate(model, data, Recipe(epochs=epochs, batch_size=batch_size, **keys), objective)
        Run(next(SEEDS), Path(folder), Path(folder)).fit(module, epochs)
    return model.body.state_dict()


def held_out_accuracy(adversarial, rounds):
    """Of each round's weights on fresh frames, and under our PGD if they were trained against it."""
    x, y = frames(100, 4).batch()
    options = {"budgets": [1.6 * adversarial], "attacks": ["pgd"]}
    found = [audit(network(weights).eval(), x, y, **options).curve["accuracy"].iloc[-1] for weights in rounds]
    return f"{'robust ' * adversarial}accuracy {np.mean(found):.3f}"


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
    """A tenth of the draws pick the class, and the rest bound its share."""
    smoothed = PyTorchRandomizedSmoothing(model, sample_size=draws // 10, scale=0.5 / BOX, alpha=0.001, **ART)
    return smoothed.certify(boxed(x).cpu().numpy(), n=draws - draws // 10, batch_size=batch_size)[1] * BOX


def rows():
    many, few, fresh = frames(500 * SIZE, 0), frames(94 * SIZE, 2), VTCNN2([2, 128], 11).state_dict()
    trained = train_ours(fresh, many, False, 3, 128)
    ours, stock = network(trained).eval(), loaded(Stock(), trained).eval()

    for name, peer, start, split, adversarial, epochs in [
        ("VT-CNN2 training", "Lightning with a `DataLoader`", fresh, many, False, 3),
        ("PGD-8 adversarial training", "The same with torchattacks", trained, few, True, 1),
    ]:
        trial = split.subsample(256 * SIZE * (1 if adversarial else 3))
        size = fastest({size: partial(train_stock, start, trial, adversarial, 1, size) for size in BATCH_SIZES})
        own, theirs = (partial(train, start, split, adversarial, epochs, size) for train in (train_ours, train_stock))
        yield compare(name, f"{peer}, batch {size}", own, theirs, partial(held_out_accuracy, adversarial))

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
            lambda curves: f"accuracy {np.mean(curves):.3f}",
        )

    smoothed, x = Smoothed(ours, "gaussian", 0.5, "input", 1).eval(), x[:: 22 if SIZE == 1 else 44]
    stock.scale = partial(torch.mul, other=BOX)  # as in ours, the noisy frame is not scaled again
    size = fastest({size: partial(certify_stock, stock, x[:1], 500 * SIZE, size) for size in BATCH_SIZES})
    yield compare(
        "PixelDP certification, 1,000 draws",
        f"ART's randomised smoothing, batch {size}",
        lambda: smoothed.certify(x, 1000)["radius"],
        partial(certify_stock, stock, x, 1000, size),
        lambda radii: f"radius {np.mean(radii):.2f}",
    )
