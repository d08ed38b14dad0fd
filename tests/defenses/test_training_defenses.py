"""Distillation and adversarial training, on problems whose answers are known."""

import pandas as pd
import pytest
import torch
from torch import nn
from toy_study import recipe

from secml_suite import audit
from secml_suite.attacks import gradient
from secml_suite.blueprint import blueprint_of
from secml_suite.data import Dataset, Split
from secml_suite.defenses import AdversarialTraining, Distillation, Undefended
from secml_suite.defenses.adversarial import Saddle
from secml_suite.robustness import Surface
from secml_suite.training.classifier import Classifier
from secml_suite.training.run import Run

REACH = Surface("units")


def split():
    """One feature is robust and right 92% of the time; forty weak ones together are right nearly always."""
    y = torch.arange(1000) % 2
    x = (2 * y[:, None] - 1) * torch.tensor([1.4] + [0.1] * 40) + torch.randn(1000, 41) * torch.tensor([1] + [0.2] * 40)
    return Split.of(x, pd.DataFrame({"label": y.numpy()}), torch.device("cpu"))


def trained(defense, folder, **changes):
    data, run = Dataset(("a", "b"), split(), split(), split()), Run(0, folder, folder, torch.device("cpu"))

    def fit(model, objective, stage="train"):
        run.fit(Classifier(model, data, recipe(4, **{"learning_rate": 0.1} | changes), objective), 4, stage)

    return defense.train(blueprint_of(nn.Linear, in_features=41, out_features=2), fit, REACH), *data.test.batch()


def adversarial(**changes):
    keys = {
        "name": "adversarial",
        "norm": "linf",
        "budget": 0.3,
        "steps": 2,
        "loss": "cross_entropy",
        "clean_share": 0.0,
    }
    return AdversarialTraining(**keys | changes)


@pytest.mark.parametrize(
    ("changes", "optimizer"),
    [({}, "adam"), ({"clean_share": 0.3}, "sgd"), ({"loss": "trades", "clean_share": 0.1}, "adam")],
)
def test_adversarial_training_nears_the_best_robust_accuracy(tmp_path, changes, optimizer):
    plain = audit(*trained(Undefended(name="none"), tmp_path / "a"), norm="linf", budgets=[0, 0.3], attacks=["pgd"])
    assert plain.curve["accuracy"].tolist() == pytest.approx([1, 0], abs=0.05)
    model, x, y = trained(adversarial(**changes), tmp_path / "b", optimizer=optimizer, learning_rate=0.03)
    hardened = audit(model, x, y, norm="linf", budgets=[0.3], attacks=["pgd"])
    assert hardened.curve["accuracy"][0] == pytest.approx(0.864, abs=0.05)  # Φ(1.4 − 0.3)


def test_the_inner_attack_leaves_batch_norm_and_gradients_alone():
    model = nn.Sequential(nn.BatchNorm1d(41), nn.Linear(41, 2))
    Saddle(adversarial(steps=5), REACH).loss(model, *split().batch())
    assert model[0].num_batches_tracked == 1
    assert model.training
    assert model[1].weight.grad is None


def test_distillation_fools_the_naive_attack_but_not_the_audit(tmp_path):
    student, x, y = trained(Distillation(name="distillation", temperature=100), tmp_path, learning_rate=5)
    naive = student(gradient.fgsm(student, x, y, REACH(x, "linf", 0.3))).argmax(1) == y
    result = audit(student, x, y, norm="linf", budgets=[0, 0.3], attacks=["pgd"])
    assert naive.float().mean() > 0.9
    assert result.curve["accuracy"].tolist() == pytest.approx([1, 0], abs=0.05)
    assert "so large" in result.warnings[0]
