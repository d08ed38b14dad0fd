"""The block classifiers. Each takes scaled blocks [n, 4, side, side].

They stay in float32: the classes differ by about 1% in a mean over a block, which bfloat16 cannot resolve.
"""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from secml_suite import hardware

_BLOCKS_IN_CACHE = 2


class AmmCnn(nn.Module):
    """Two convolutions, squeeze-and-excitation, average pooling and a dense layer.

    The gates are the same for all pulses, so they are applied after the pooling, with the same result.
    One step of training moves the pooled values further than the classes lie apart, and batch norm's running
    mean cannot follow. So they are measured from those of a `reference`, the first block that training sees.
    """

    reference: Tensor

    def __init__(
        self,
        input_shape: list[int],
        num_classes: int,
        width: Annotated[int, Field(ge=4, le=256)],
        kernel: Literal[1, 3],
        attention: bool,
    ) -> None:
        super().__init__()
        self.register_buffer("reference", torch.zeros(1, *input_shape))
        self.first, self.second = (nn.Conv2d(inputs, width, kernel, padding="same") for inputs in (4, width))
        self.norm = nn.BatchNorm1d(width, eps=1e-10, affine=False)
        excite = nn.Linear(width, width // 4), nn.ReLU(), nn.Linear(width // 4, width), nn.Sigmoid()
        self.gates = nn.Sequential(*excite) if attention else None
        self.head = nn.Linear(width, num_classes)

    def _pooled(self, x: Tensor) -> Tensor:
        return functional.silu(self.second(functional.silu(self.first(x)))).mean((2, 3))

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            self.reference.copy_(torch.where(self.reference.any(), self.reference, x[:1].detach()))
        with hardware.autocast(x.device, False):
            pooled = hardware.in_batches(self._pooled, _BLOCKS_IN_CACHE if x.is_cpu else len(x), x)
            squeezed = self.norm(pooled - self._pooled(self.reference.clone()))
            return self.head(squeezed if self.gates is None else squeezed * 2 * self.gates(squeezed))


def mao_statistics(blocks: Tensor) -> Tensor:
    """Bob's mean and variance, the oscillator's intensity, and the shot noise, which here follows the intensity."""
    y, _, _, g = blocks.flatten(2).unbind(1)
    return torch.stack([y.mean(1), y.square().mean(1) - y.mean(1).square(), g.mean(1), g.mean(1)], 1)


def moments(blocks: Tensor) -> Tensor:
    """Mao's four, the kurtosis of y, and from the disclosed pairs the slope, the residual's variance and kurtosis,
    and its three mixed fourth moments with x. Each is normalised by the lower ones, so that they hardly correlate.
    """
    y, x, mask, _ = blocks.flatten(2).unbind(1)
    mask = mask.clamp(0, 1)  # PixelDP's noise reaches it too
    pairs = mask.sum(1) + 1e-3
    x = x * mask
    xx = x * x
    x_power = xx.sum(1) / pairs + 1e-6
    slope = (x * y).sum(1) / pairs / x_power
    r = y * mask - slope[:, None] * x
    rr, rx, yy = r * r, r * x, y * y
    r_power = rr.sum(1) / pairs + 1e-6
    cross = (r_power * x_power).sqrt()
    mixed = [(rr, rr, r_power**2), (rr, rx, r_power * cross), (rr, xx, cross**2), (rx, xx, x_power * cross)]
    fourth = [(a * b).sum(1) / pairs / size for a, b, size in mixed]
    kurtosis = (yy * yy).mean(1) / (yy.mean(1) + 1e-6).square()
    return torch.cat([mao_statistics(blocks), torch.stack([kurtosis, slope, r_power, *fourth], 1)], 1)


class OnStatistics(nn.Module):
    """One hidden layer on a block's standardised statistics, or logistic regression if `hidden` is 0."""

    def __init__(
        self, num_classes: int, statistics: Literal["mao", "moments"], hidden: Annotated[int, Field(ge=0, le=4096)]
    ) -> None:
        super().__init__()
        self.statistics = mao_statistics if statistics == "mao" else moments
        count = self.statistics(torch.zeros(1, 4, 2, 2)).shape[1]
        layers = [nn.Linear(count, hidden), nn.ReLU()] if hidden else []
        norm = nn.BatchNorm1d(count, eps=1e-10, affine=False)
        self.layers = nn.Sequential(norm, *layers, nn.Linear(hidden or count, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        with hardware.autocast(x.device, False):
            return self.layers(hardware.in_batches(self.statistics, 8 * _BLOCKS_IN_CACHE if x.is_cpu else len(x), x))
