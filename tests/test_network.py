import json

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from secml_suite import blueprint
from secml_suite.data import Split
from secml_suite.errors import UserError
from secml_suite.network import Network, UnitRMS, relu_dropout


@given(st.integers(-30, 30))
def test_unit_rms_at_any_gain(exponent):
    x = torch.randn(3, 2, 16)
    expected = x / x.square().mean((1, 2), keepdim=True).sqrt()
    torch.testing.assert_close(UnitRMS()(x * 10.0**exponent), expected)


def test_unit_rms_has_the_true_gradient_and_bears_an_empty_frame():
    assert torch.autograd.gradcheck(UnitRMS(), torch.randn(2, 2, 4, dtype=torch.float64, requires_grad=True))
    zeros = torch.zeros(1, 2, 4, requires_grad=True)
    out = UnitRMS()(zeros)
    assert not out.any()
    assert torch.autograd.grad(out.sum(), zeros)[0].isfinite().all()


def test_dropout_from_bits_is_fair_independent_and_differentiable():
    x = torch.ones(4000, 67, requires_grad=True)
    out = relu_dropout(x * 1, training=True)
    assert set(out.unique().tolist()) == {0, 2}
    assert (out.mean(0) - 1).abs().max() < 0.07
    assert (torch.corrcoef(out.detach().T) - torch.eye(67)).abs().max() < 0.08
    assert torch.autograd.grad(out.sum(), x)[0].equal(out)
    assert not relu_dropout(-torch.ones(100), training=True).any()


def test_wrong_shape_is_named():
    with pytest.raises(UserError, match=r"\[n, 2, 128\], not \[5, 128, 2\]"):
        Network(nn.Identity(), [2, 128])(torch.zeros(5, 128, 2))


def test_subsample_keeps_each_labels_share_and_its_inputs():
    labels = [0] * 300 + [1] * 100
    split = Split.of(torch.arange(400.0), pd.DataFrame({"label": labels}), torch.device("cpu")).subsample(40)
    x, y = split.batch()
    assert y.bincount().tolist() == [30, 10]
    assert x.tolist() == split.examples.index.tolist()


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("os.system", "must name a torch.nn.Module"),
        ("this.s", "imports no code"),
        ("secml_suite.cli.main", "must name"),
    ],
)
def test_a_stored_model_cannot_run_code(tmp_path, target, message):
    blueprint.save(blueprint.build(blueprint.blueprint_of(nn.Identity)), ("a", "b"), tmp_path)
    description = tmp_path / "model.json"
    description.write_text(json.dumps({"format": 1, "blueprint": {"_target_": target, "command": "exit 1"}}))
    with pytest.raises(UserError, match=message):
        blueprint.load(description, tmp_path / "model.safetensors")
