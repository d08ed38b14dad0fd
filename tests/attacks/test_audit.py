import copy
import random

import numpy as np
import pytest
import torch
from torch import nn

import secml_suite
from secml_suite import Effort, audit
from secml_suite.errors import UserError

LIGHT = Effort(apgd_steps=10, target_steps=15, queries=20)


class Then(nn.Module):
    def __init__(self, model, after=lambda z: z, before=lambda x: x):
        super().__init__()
        self.model, self.after, self.before = model, after, before

    def forward(self, x):
        return self.after(self.model(self.before(x)))


def linear(classes, shape=(2, 10), n=300):
    """A linear model whose classes' weights differ in size, its examples, and a tenth of them mislabelled."""
    layer = nn.Linear(int(np.prod(shape)), classes)
    with torch.no_grad():
        layer.weight *= torch.linspace(0.5, 2, classes)[:, None]
    model, x = nn.Sequential(nn.Flatten(), layer), torch.randn(n, *shape)
    y = model(x).argmax(1)
    y[::10] = (y[::10] + 1) % classes
    return model, x, y


def distances(model, x, y, norm, mask=1):
    """The exact distance to the nearest boundary; negative for a misclassified example."""
    weight, logits = model[1].weight.detach().double() * mask, model(x).detach().double()
    dual = torch.linalg.vector_norm(weight[y][:, None] - weight, 2 if norm == "l2" else 1, dim=2)
    return ((logits.gather(1, y[:, None]) - logits) / dual).nan_to_num(torch.inf).amin(1).numpy()


def assert_exact(result, distance, budgets):
    exact = (distance[:, None] > np.asarray(budgets)).mean(0)
    assert exact.min() < 0.3
    excess = result.curve["accuracy"].to_numpy() - exact
    assert excess.min() >= -1e-12
    assert excess.max() <= 0.01


def huge_softmax(z):
    return (1000 * z).softmax(1)


HEADS = {
    "plain": lambda z: z,
    "huge": lambda z: 1000 * z,
    "tiny": lambda z: z / 1000,
    "softmax": lambda z: z.softmax(1),
    "huge softmax": lambda z: nn.Softmax(1)(1000 * z),
    "handmade softmax": lambda z: z.exp() / z.exp().sum(1, keepdim=True),
    "log softmax": lambda z: z.log_softmax(1),
    "huge log of softmax": lambda z: (1000 * z).softmax(1).view(len(z), -1).log(),
    "huge scripted softmax": torch.jit.script(huge_softmax),
}


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize(
    ("classes", "head"), [(11, head) for head in HEADS] + [(2, "plain"), (2, "huge softmax"), (3, "huge")]
)
def test_linear_models_closed_form(norm, classes, head):
    model, x, y = linear(classes)
    distance = distances(model, x, y, norm)
    budgets = [0, *np.quantile(distance[distance > 0], [0.2, 0.5, 0.8]) * 1.001]
    result = audit(Then(model, HEADS[head]), x, y, norm=norm, budgets=budgets, effort=LIGHT)
    assert_exact(result, distance, budgets)
    assert result.curve["accuracy"][0] == pytest.approx(0.9)
    assert any("so large" in warning for warning in result.warnings) == ("huge" in head)
    assert any("probabilities" in warning for warning in result.warnings) == ("softmax" in head and "log" not in head)


def as_sigmoid(z):
    p = (100 * z.diff()).sigmoid()
    return torch.cat([1 - p, p], dim=1)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model, x: Then(model, as_sigmoid),
        lambda model, x: Then(model, lambda z: z[:, :, None].squeeze()),
        lambda model, x: Then(model, before=lambda x: x.mul_(1)),
        lambda model, x: torch.export.export(model, (x,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}]).module(),
        lambda model, x: model.double(),
    ],
    ids=["sigmoid", "squeeze", "in place", "exported", "double"],
)
def test_models_as_people_write_them(wrap):
    model, x, y = linear(2, n=101)
    distance = distances(model, x, y, "l2")
    budgets = np.quantile(distance[distance > 0], [0.3, 0.98]) * 1.001
    assert_exact(audit(wrap(model, x), x, y, budgets=budgets, effort=LIGHT, batch_size=50), distance, budgets)


def test_an_ensemble_of_softmaxes_is_not_taken_for_its_last_member():
    model, x, y = linear(3)
    ensemble = Then(model, lambda z: (z.softmax(1) + z.roll(1, 1).softmax(1) / 9) * 0.9)
    assert "their logarithms" in audit(ensemble, x, y, budgets=[0.1], attacks=["fgsm"]).warnings[0]


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("shape", [(1,), (3,), (3, 6, 6), (1, 2, 40), (2, 2, 2, 3)])
def test_any_shape(norm, shape):
    model, x, y = linear(2, shape, 100)
    distance = distances(model, x, y, norm)
    budgets = np.quantile(distance[distance > 0], [0.3, 0.8]) * 1.001
    assert_exact(audit(model, x.numpy(), y.tolist(), norm=norm, budgets=budgets, effort=LIGHT), distance, budgets)


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("attack", ["pgd", "apgd", "apgd_targeted", {"name": "PGDL2", "alpha": 0.3}])
def test_each_attack_alone_with_a_budget_for_each_example_and_a_mask(norm, attack):
    if isinstance(attack, dict) and norm == "linf":
        attack = {"name": "BIM", "alpha": 0.3}
    model, x, y = linear(2)
    x, mask = x * torch.logspace(-0.5, 0.5, len(x))[:, None, None], torch.tensor([[True], [False]])
    y = model(x).argmax(1)
    size = x[:, 0].norm(dim=1).numpy() / (1 if norm == "l2" else 10**0.5)
    distance = distances(model, x, y, norm, mask.expand(2, 10).flatten()) / size
    budgets = np.quantile(distance, [0.3, 0.8]) * 1.001
    result = audit(model, x, y, norm=norm, psr_db=20 * np.log10(budgets), attacks=[attack], mask=mask)
    assert_exact(result, distance, budgets)
    assert result.adversarial[:, 1].equal(x[:, 1])


def test_a_curve_in_db_does_not_change_with_gain():
    _, x, y = linear(4)
    model = nn.Sequential(nn.Flatten(), nn.Linear(20, 16, bias=False), nn.ReLU(), nn.Linear(16, 4, bias=False))
    y = model(x).argmax(1)
    curves = [audit(model, x * gain, y, psr_db=[-30, -20], effort=LIGHT).curve for gain in (1, 2.0**-20, 2.0**14)]
    assert curves[0]["budget"].tolist() == [-30, -20]
    assert 0.1 < curves[0]["accuracy"][1] < curves[0]["accuracy"][0] < 0.95
    assert curves[0].equals(curves[1])
    assert curves[0].equals(curves[2])


def test_every_break_is_real_inside_its_budget_and_bounds():
    model, x, y = linear(5)
    x = x.clamp(-1, 1)
    result = audit(model, x, y, norm="linf", budgets=[0.2, 0.05, 0, 0.05], bounds=(-1, 1), effort=LIGHT)
    broken = torch.tensor(result.examples["broken_at"].notna().to_numpy())
    budget = torch.tensor(result.examples["broken_at"].fillna(0).to_numpy(), dtype=torch.float32)
    assert broken.sum() > 100
    assert (model(result.adversarial).argmax(1) != y)[broken].all()
    assert ((result.adversarial.double() - x).abs().amax((1, 2)) <= budget).all()
    assert result.adversarial.abs().max() <= 1
    assert result.curve["budget"].tolist() == [0.2, 0.05, 0, 0.05]
    assert result.curve["accuracy"].rank(method="min").tolist() == [1, 2, 4, 2]


@pytest.mark.parametrize(
    "before",
    [lambda x: (x * 50).round() / 50, lambda x: (x + 0.01) // 0.02 * 0.02, lambda x: torch.from_numpy(x.numpy())],
    ids=["rounded", "no derivative", "numpy"],
)
def test_blocked_gradients_are_named_and_searched_through(before):
    model, x, y = linear(3)
    exact = (distances(model, x, y, "linf") > 0.15).mean()
    result = audit(
        Then(model, before=before), x, y, norm="linf", budgets=[0.15], effort=Effort(apgd_steps=2, target_steps=2)
    )
    assert result.curve["accuracy"][0] == pytest.approx(exact, abs=0.06)
    assert "gradient is zero" in result.warnings[0]
    assert "uses no gradients" in result.warnings[1]


@pytest.mark.parametrize("attacks", [["pgd"], ["pgd", "apgd", "apgd_targeted", "square"]])
def test_noise_neither_hides_a_break_nor_counts_as_one(attacks):
    model, x, y = linear(2, n=3000)
    noisy = Then(model, before=lambda x: x + 0.8 * torch.randn_like(x))
    budgets, effort = [0, 0.01, 0.02, 0.03, 0.5], Effort(pgd_steps=5, apgd_steps=3, target_steps=3, queries=8, votes=16)
    result = audit(noisy, x, y, budgets=budgets, attacks=attacks, effort=effort)
    margin = (model(x).diff()[:, 0] * (2 * y - 1) / model[1].weight.diff(dim=0).norm()).detach()
    exact = torch.special.ndtr((margin[:, None] - torch.tensor(budgets)) / 0.8).mean(0)
    assert result.curve["accuracy"].to_numpy() == pytest.approx(exact.numpy(), abs=0.02)
    assert "random" in result.warnings[0]


def test_leaves_the_model_and_the_random_state_alone():
    model = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 3))
    model[2].eval()
    model[0].bias.requires_grad_(False)
    model.register_buffer("calls", torch.zeros(()))
    model.register_forward_pre_hook(lambda module, inputs: (inputs[0] + 0 * module.calls.add_(1).item(),))
    x, y = torch.randn(40, 6), torch.randint(3, (40,))
    before, untouched = copy.deepcopy(model.state_dict()), x.clone()
    states = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002
    with torch.inference_mode():
        result = audit(
            model, x, y, budgets=[0.3], attacks=["pgd", "apgd", "square", {"name": "CW", "steps": 10}], effort=LIGHT
        )
    assert result.examples["broken_at"].notna().any()
    assert states == (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())  # noqa: NPY002
    assert [module.training for module in model] == [True, True, False, True]
    assert [parameter.requires_grad for parameter in model.parameters()] == [True, False, True, True, True, True]
    assert all(parameter.grad is None for parameter in model.parameters())
    assert all(value.equal(before[name]) for name, value in model.state_dict().items())
    assert x.equal(untouched)


def test_pgd_does_not_depend_on_the_batch_size():
    model, x, y = linear(5)
    curves = [audit(model, x, y, budgets=[0.1, 0.4], attacks=["pgd"], batch_size=size).curve for size in (7, 1000)]
    assert curves[0].equals(curves[1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budgets": None}, "either budgets or psr_db"),
        ({"psr_db": [-20]}, "either budgets or psr_db"),
        ({"budgets": [-1]}, "not negative"),
        ({"norm": "l1"}, "'l2' or 'linf'"),
        ({"attacks": ["PDG"]}, "unknown attack PDG"),
        ({"attacks": [{"name": "FAB", "step": 2}]}, "no option step"),
        ({"y": [0, 1]}, "one whole class number"),
        ({"y": [7] * 10}, "has 3 classes"),
        ({"x": torch.full((10, 2, 10), torch.nan)}, "NaN"),
        ({"bounds": (0, 1)}, "outside bounds"),
        ({"mask": [True] * 3}, "mask must fit"),
        ({"model": nn.Sequential(nn.Flatten(), nn.Linear(20, 1))}, "two classes or more"),
    ],
)
def test_bad_arguments_are_named(change, message):
    model, x, y = linear(3, n=10)
    with pytest.raises(UserError, match=message):
        secml_suite.audit(**{"model": model, "x": x, "y": y, "budgets": [0.1]} | change)
