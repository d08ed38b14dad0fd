"""How far a network's first layer can stretch a perturbation."""

import math
from typing import Literal

import torch
from torch import Tensor, nn

from secml_suite.errors import UserError
from secml_suite.hardware import evaluating
from secml_suite.network import Network

Layer = nn.Linear | nn.Conv1d | nn.Conv2d
_SQUARINGS = 10


def _largest_singular_value(matrices: Tensor) -> Tensor:
    """An upper bound over a batch of matrices, at most 0.3% too high for up to 256 columns.

    It is the Frobenius norm of a high power of the Gram matrix. Power iteration would come from below, which
    voids a certificate, and an SVD cannot be recorded in a CUDA graph.
    """
    gram = matrices.mH @ matrices if matrices.shape[-1] <= matrices.shape[-2] else matrices @ matrices.mH
    logarithm = torch.zeros((), dtype=torch.float64, device=gram.device)
    for squaring in range(_SQUARINGS + 1):
        norm = torch.linalg.vector_norm(gram, dim=(-2, -1)).max().clamp_min(1e-150)
        logarithm = logarithm + norm.log() / 2**squaring
        gram = (gram / norm) @ (gram / norm)
    return (logarithm / 2).exp()


def bound(layer: Layer, input_size: tuple[int, ...], norm: Literal["l1", "l2"]) -> Tensor:
    """An upper bound on the layer's operator norm, from `norm` into `norm`, that gradients pass through.

    A zero-padded convolution is part of a circular one on a larger grid, whose singular values are those of
    the kernel's spectrum. They exceed the reshaped kernel's, by up to √3 for three taps.
    """
    weight = layer.weight.double()
    if norm == "l1":
        return weight.abs().transpose(0, 1).flatten(1).sum(1).max().float()
    if isinstance(layer, nn.Linear):
        return _largest_singular_value(weight).float()
    taps = weight.shape[2:]
    grid = [size + k - 1 if k > 1 else 1 for size, k in zip(input_size[-len(taps) :], taps, strict=True)]
    spectrum = torch.fft.rfftn(weight, s=grid, dim=tuple(range(2, weight.ndim)))
    return _largest_singular_value(spectrum.flatten(2).permute(2, 0, 1)).float()


def first_layer(network: Network) -> Layer:
    """The layer through which alone the scaled input enters, as it is. Anything else could not be certified."""
    refusal = UserError(
        "defense.layer=first needs a model whose input goes, unchanged, into one plain convolution or dense layer "
        "and nowhere else: use defense.layer=input"
    )
    layer = next((module for module in network.body.modules() if isinstance(module, Layer)), None)
    if layer is None:
        raise refusal
    if not isinstance(layer, nn.Linear) and (layer.padding_mode, layer.groups, max(layer.dilation)) != ("zeros", 1, 1):
        raise refusal
    size = math.prod(network.input_shape)
    probe = torch.linspace(-1e3, 1e3, size).view(1, *network.input_shape)
    seen: list[tuple[Tensor, Tensor]] = []

    def hold(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        seen.append((inputs[0], output))
        return seen[0][1].clone()

    with layer.register_forward_hook(hold), evaluating(network), torch.no_grad():
        # With the layer's output held fixed, another input must change nothing.
        bypassed = not network.classify(probe).equal(network.classify(probe.flip(-1) / 3))
    entered = seen[0][0].flatten() if seen else probe[:0]
    if bypassed or len(seen) != 2 or not entered[entered != 0].sort().values.equal(probe[probe != 0]):
        raise refusal
    return layer
