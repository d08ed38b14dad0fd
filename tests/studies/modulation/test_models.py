import pytest
import torch
from torch import nn
from torch.nn import functional

from secml_suite.studies.modulation import transmitter
from secml_suite.studies.modulation.compact import Compact
from secml_suite.studies.modulation.constellation import Constellation
from secml_suite.studies.modulation.vtcnn2 import VTCNN2


def count(model):
    return sum(parameter.numel() for parameter in model.parameters())


def plain_vtcnn2(model, x):
    """The published layers, one by one, on the same weights."""
    x = x.reshape(len(x), 1, *x.shape[-2:])
    for layer in (model.conv1, model.conv2):
        x = functional.conv2d(functional.pad(x, (2, 2)), layer.weight, layer.bias).relu()
    return model.dense2(model.dense1(x.permute(0, 3, 2, 1).flatten(1)).relu())


@pytest.mark.parametrize("shape", [[2, 128], [1, 6, 6]])
def test_the_fast_vtcnn2_computes_the_plain_ones_function_and_gradients(shape):
    model, x = (VTCNN2(shape, 11).double().eval(), torch.randn(20, *shape, dtype=torch.float64, requires_grad=True))
    for layer in model.children():
        nn.init.normal_(layer.bias, std=0.1)
    fast, plain = model(x), plain_vtcnn2(model, x)
    torch.testing.assert_close(fast, plain)
    inputs = [x, *model.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(logits.square().sum(), inputs) for logits in (fast, plain)))


def test_sizes():
    assert count(VTCNN2([2, 128], 11)) == 2_830_427
    assert max(count(Compact(shape, 11)) for shape in ([2, 128], [1, 16, 16])) <= 300_000


@pytest.mark.parametrize("kind", [VTCNN2, Compact])
def test_bfloat16_stays_close_to_float32(kind):
    model, x = kind([2, 32], 4).eval(), torch.randn(4, 2, 32)
    with torch.autocast("cpu", torch.bfloat16):
        rough = model(x).float()
        model.train()(x).float().sum().backward()
    exact = kind([2, 32], 4).eval()
    exact.load_state_dict({k: v for k, v in model.state_dict().items() if "running" not in k}, strict=False)
    torch.testing.assert_close(rough, exact(x), atol=0.03, rtol=0.03)
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_the_constellation_map_follows_its_formula():
    x = torch.randn(2, 2, 9)
    z, centres = torch.complex(x[:, 0], x[:, 1]), [-1.5, -0.5, 0.5, 1.5]
    expected = torch.tensor(
        [
            [
                [(frame.abs() ** 2 * torch.exp(-3 * (frame - complex(i, q)).abs())).sum() for i in centres]
                for q in centres
            ]
            for frame in z
        ]
    )
    torch.testing.assert_close(Constellation(4, 2.0, 3.0)(x)[:, 0], expected / expected.amax((1, 2), keepdim=True))


def test_the_map_is_differentiable_and_bears_far_centred_and_absent_samples():
    layer = Constellation(4, 2.0, 3.0)
    x = torch.randn(2, 2, 5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(layer.double(), x)
    assert torch.autograd.gradgradcheck(layer, x)
    torch.testing.assert_close(torch.func.grad(lambda x: layer(x).sum())(x), torch.autograd.grad(layer(x).sum(), x)[0])
    x = torch.full((3, 2, 8), 0.5, dtype=torch.float64)
    x[1, :, 0], x[2] = 16, 0
    maps = layer(x.requires_grad_())
    torch.testing.assert_close(maps[1], maps[0])
    assert not maps[2].any()
    assert torch.autograd.grad(maps.sum(), x)[0].isfinite().all()


def test_the_transmitter_is_out_of_step_and_at_the_stated_power():
    waveform, x = torch.randn(2, 16), torch.randn(300, 2, 16) * torch.logspace(-3, 3, 300)[:, None, None]
    rolls = torch.stack([waveform.roll(shift, 1) for shift in range(16)])
    error, shift = (transmitter.unsynchronised(waveform, 300)[:, None] - rolls).abs().amax((2, 3)).min(1)
    assert error.max() < 1e-4
    assert len(shift.unique()) == 16
    delta = transmitter.received(x, transmitter.faded(waveform, 300), 0.1) - x
    torch.testing.assert_close(delta.norm(dim=(1, 2)) / x.norm(dim=(1, 2)), torch.full((300,), 0.1))
