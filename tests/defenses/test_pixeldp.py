import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from torch import nn

from secml_suite import Effort, audit
from secml_suite.defenses import certificates, sensitivity
from secml_suite.defenses.pixeldp import Noisy, PixelDP, Smoothed
from secml_suite.errors import UserError
from secml_suite.network import Network, UnitRMS
from secml_suite.studies.modulation.compact import Compact
from secml_suite.studies.modulation.constellation import Constellation
from secml_suite.studies.modulation.vtcnn2 import VTCNN2

LAYERS = {
    "dense": (lambda: nn.Linear(12, 7), (1, 12)),
    "1-D": (lambda: nn.Conv1d(2, 5, 3, padding=2), (1, 2, 32)),
    "2-D": (lambda: nn.Conv2d(2, 3, (2, 3), padding=1), (1, 2, 9, 10)),
    "strided": (lambda: nn.Conv1d(2, 4, 7, stride=2, padding=3), (1, 2, 32)),
    "VT-CNN2": (lambda: VTCNN2([2, 16], 3).conv1, (1, 1, 2, 16)),
}


def operator_norm(function, shape, norm):
    matrix = torch.func.jacfwd(function)(torch.zeros(shape)).reshape(-1, math.prod(shape))
    return float(torch.linalg.matrix_norm(matrix.detach().double(), 2 if norm == "l2" else 1))


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("norm", ["l1", "l2"])
@pytest.mark.parametrize("seed", range(3))
def test_bound_is_above_the_true_operator_norm_and_near_it(name, norm, seed):
    torch.manual_seed(seed)
    make, shape = LAYERS[name]
    layer = make()
    true = operator_norm(layer, shape, norm)
    assert (
        true * (1 - 1e-6) <= sensitivity.bound(layer, shape, norm).item() <= true * (2 if name == "strided" else 1.06)
    )


def test_bound_exceeds_the_reshaped_kernels_norm_by_root_three():
    layer = nn.Conv1d(1, 1, 3, padding=2)
    nn.init.ones_(layer.weight)
    assert sensitivity.bound(layer, (1, 1, 64), "l2").item() / layer.weight.norm().item() == pytest.approx(3**0.5)


@pytest.mark.parametrize(("noise", "norm"), [("gaussian", "l2"), ("laplace", "l1")])
def test_the_first_layer_has_sensitivity_one_however_its_weights_grow(noise, norm):
    layer = nn.Conv1d(2, 6, 3, padding=1)
    noisy = Noisy(Network(nn.Sequential(layer, nn.Flatten()), [2, 24]), noise, 0.5, "first").eval()
    with torch.no_grad():
        layer.weight *= 50
    matrix = torch.autograd.functional.jacobian(noisy, torch.zeros(1, 2, 24)).reshape(-1, 48)
    assert 0.95 < torch.linalg.matrix_norm(matrix, 2 if norm == "l2" else 1) <= 1 + 1e-5
    draws = (noisy(torch.zeros(3000, 2, 24)) - noisy(torch.zeros(3000, 2, 24)).mean(0)).detach()[:, 0]
    assert stats.kstest(draws, {"gaussian": stats.norm, "laplace": stats.laplace}[noise](0, 0.5).cdf).pvalue > 0.001


class Skip(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 8)

    def forward(self, x):
        return (self.layer(x) + x).flatten(1)


def test_a_first_layer_that_could_not_be_certified_is_refused():
    vtcnn2, compact = VTCNN2([2, 8], 3), Compact([2, 8], 3)
    for body, layer in ((vtcnn2, vtcnn2.conv1), (compact, compact.front.bank)):
        assert sensitivity.first_layer(Network(body, [2, 8])) is layer
    mapped = Network(VTCNN2([1, 4, 4], 3), [2, 8], representation=Constellation(4, 2.0, 3.0))
    for network in (Network(Skip(), [2, 8]), Network(nn.Sequential(nn.Tanh(), nn.Linear(8, 3)), [2, 8]), mapped):
        with pytest.raises(UserError, match=r"defense\.layer=input"):
            sensitivity.first_layer(network)


def test_radii_against_worked_values():
    top, rest = np.array([0.9, 0.5, 0.3]), np.array([0.1, 0.5, 0.6])
    assert certificates.laplace(top, rest, 2.0) == pytest.approx([math.log(9), 0, 0])
    assert certificates.cohen(top, rest, 2.0) == pytest.approx([2 * 1.2815516, 0, 0])
    # With a certain vote the best choice is ε = 1 and δ = 1/(1 + e).
    assert certificates.gaussian(np.ones(1), np.zeros(1), 1.0) == pytest.approx([0.5704703], abs=1e-5)

    def loss(epsilon):
        delta = (0.9 - math.exp(2 * epsilon) * 0.1) / (1 + math.exp(epsilon))
        return -2.0 * epsilon / math.sqrt(2 * math.log(1.25 / delta))

    best = -optimize.minimize_scalar(loss, bounds=(0, 1), method="bounded").fun
    assert certificates.gaussian(top, rest, 2.0) == pytest.approx([best, 0, 0], abs=1e-5)
    assert certificates.vote_bounds(np.array([[0, 1000]]), 0.004)[0] == pytest.approx([0.001 ** (1 / 1000)])


def test_a_design_radius_sets_the_noise():
    keys = {"name": "pixeldp", "layer": "input", "noise_scale": 9, "design_radius": 0.1, "epsilon": 0.5, "delta": 0.05}
    assert PixelDP(noise="laplace", draws=1, consistency=0, **keys).scale == pytest.approx(0.2)
    assert PixelDP(noise="gaussian", draws=1, consistency=0, **keys).scale == pytest.approx(0.2 * 2.5372725)


@given(st.floats(0.01, 0.99))
def test_a_radius_carries_back_through_the_scaling_exactly(r):
    x = torch.tensor([[1.0, 0, 0, 0]], dtype=torch.float64)
    worst = x + r * torch.tensor([[-r, math.sqrt(1 - r**2), 0, 0]], dtype=torch.float64)  # along the tangent
    moved = (UnitRMS()(worst) - UnitRMS()(x)).norm().numpy()
    assert certificates.before_scaling(moved, 4) == pytest.approx(r)


def test_certificates_of_a_linear_model_are_sound_and_nearly_tight():
    layer, x = nn.Linear(10, 2), torch.randn(400, 10)
    table = Smoothed(Network(layer, [10]), "gaussian", 1.0, "input", 8).certify(x, draws=4000, alpha=0.01)
    true = (layer(x).diff()[:, 0].abs() / layer.weight.diff(dim=0).norm()).detach().numpy()
    assert (table["radius"] > true).mean() <= 0.01
    assert np.median(true - table["radius"]) < 0.1
    assert (table["radius_pixeldp"] <= table["radius"]).all()


@pytest.mark.parametrize("layer", ["input", "first"])
def test_the_audit_breaks_no_more_certified_examples_than_the_confidence_allows(layer):
    body = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 3, bias=False))
    model = Smoothed(Network(body, [8], UnitRMS()), "gaussian", 0.3, layer, draws=1000).eval()
    x = 7 * torch.randn(300, 8)
    table = model.certify(x, draws=1000, alpha=0.01)
    effort = Effort(pgd_steps=10, apgd_steps=5, target_steps=5, queries=16)
    result = audit(model, x, table["predicted"].to_numpy(), psr_db=[-20, -6], effort=effort)
    certified = (table["relative_radius"] >= 0.1).to_numpy()
    assert certified.sum() > 60
    assert (certified & ~result.standing[:, 0]).sum() <= stats.binom.ppf(0.99, certified.sum(), 0.01)
    assert result.standing[:, 0].mean() < 0.9  # the attack does bite, where there is no certificate
    assert result.standing[certified, 1].mean() < 0.5


def test_the_deployed_predictor_is_the_vote_and_has_gradients():
    layer, x = nn.Linear(4, 2), torch.randn(30, 4, requires_grad=True)
    logits = Smoothed(Network(layer, [4]), "gaussian", 1.0, "input", 4000).eval()(x)
    exact = stats.norm.cdf((layer(x).diff()[:, 0] / layer.weight.diff(dim=0).norm()).detach())
    assert logits.exp()[:, 1].detach().numpy() == pytest.approx(exact, abs=0.03)
    slope = torch.autograd.grad(logits[:, 1].sum(), x)[0]
    assert torch.cosine_similarity(slope, layer.weight.diff(dim=0)).min() > 0.999
