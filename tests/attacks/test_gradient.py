import pytest
import torch
import torchattacks
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from secml_suite.attacks import gradient
from secml_suite.attacks.threat import Threat

NORMS = st.sampled_from(["l2", "linf"])


def sizes(delta, norm):
    return torch.linalg.vector_norm(delta.flatten(1), 2 if norm == "l2" else torch.inf, dim=1)


def network():
    return nn.Sequential(nn.Flatten(), nn.Linear(32, 24), nn.Tanh(), nn.Linear(24, 5)).eval()


@given(NORMS, st.integers(-6, 6), st.floats(0, 3), st.integers(-7, 0), st.booleans(), st.booleans())
def test_no_perturbation_exceeds_its_budget_mask_or_bounds(norm, gain, size, smallness, masked, bounded):
    x, y = torch.randn(6, 2, 16) * 10.0**gain, torch.randint(5, (6,))
    mask = torch.arange(16) % 3 == 0 if masked else None
    bounds = (float(x.min()), float(x.max())) if bounded else None
    threat = Threat.around(x, norm, size * 10.0**smallness, relative=True, bounds=bounds, mask=mask)
    attacked = gradient.ascend(network(), x, y, threat, [1.0, 0.7, 0.7], start=threat.sample(x))
    delta = attacked.double() - x.double()
    assert (sizes(delta, norm) <= threat.budget).all()
    assert not masked or not delta[..., ~mask].any()
    assert not bounded or x.min() <= attacked.min() <= attacked.max() <= x.max()


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_budget_zero_changes_nothing(norm):
    x = torch.randn(8, 2, 16)
    threat = Threat.around(x, norm, 0.0)
    assert gradient.pgd(network(), x, torch.randint(5, (8,)), threat, steps=3, step_size=1).equal(x)


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_relative_budget_is_a_power_ratio(norm):
    x = torch.randn(4, 2, 16) * torch.tensor([1e-3, 1, 10, 1e4])[:, None, None]
    delta = Threat.around(x, norm, 0.1, relative=True).step(torch.randn_like(x))
    torch.testing.assert_close(
        10 * (delta.square().sum((1, 2)) / x.square().sum((1, 2))).log10(), torch.full((4,), -20.0)
    )


class InBox(nn.Module):
    """torchattacks clamps to [0, 1], so it gets the signed data shrunk into that box."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, images):
        return self.model((images - 0.5) * 16)


@pytest.mark.parametrize(
    ("norm", "name", "options", "steps"),
    [
        ("linf", "FGSM", {}, [1.0]),
        ("linf", "PGD", {"alpha": 0.3 * 0.2 / 16, "steps": 10, "random_start": False}, [0.3] * 10),
        ("l2", "PGDL2", {"alpha": 0.3 * 0.2 / 16, "steps": 10, "random_start": False}, [0.3] * 10),
    ],
)
def test_agrees_with_torchattacks_on_signed_data(norm, name, options, steps):
    model, x, y = network().double(), torch.randn(64, 1, 2, 16).double(), torch.randint(5, (64,))
    theirs = getattr(torchattacks, name)(InBox(model), eps=0.2 / 16, **options)(x / 16 + 0.5, y)
    ours = gradient.ascend(model, x, y, Threat.around(x, norm, 0.2), steps, batch_size=10)
    torch.testing.assert_close(ours, (theirs.double() - 0.5) * 16, atol=1e-5, rtol=0)


def test_log_odds_follows_cross_entropy_and_outlasts_it():
    model, x = network(), torch.randn(16, 2, 16)
    y, threat = model(x).argmax(1), Threat.around(x, "l2", 1.0)
    plain, odds = (
        threat.step(gradient.slope(model, x, y, loss)[1]) for loss in (gradient.cross_entropy, gradient.log_odds)
    )
    torch.testing.assert_close(plain, odds)
    huge = lambda x: 1e6 * model(x)  # noqa: E731
    assert not gradient.slope(huge, x, y, gradient.cross_entropy)[1].any()
    assert gradient.slope(huge, x, y, gradient.log_odds)[1].flatten(1).any(1).all()


def test_only_what_still_stands_is_attacked():
    model, x, seen = network(), torch.randn(50, 2, 16), []
    y = model(x).argmax(1)

    def counted(x):
        seen.append(len(x))
        return model(x)

    threat = Threat.around(x, "l2", 1.0)
    attacked = gradient.ascend(counted, x, y, threat, [0.2] * 10, judge=lambda x: model(x).argmax(1))
    assert seen == sorted(seen, reverse=True)
    assert 50 - seen[-1] > 10
    assert (model(attacked).argmax(1) != y).sum() >= 50 - seen[-1]
