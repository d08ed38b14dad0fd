"""Our own model: small, and built to see what tells modulations apart."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

_TAPS = 17
_STRIDE = 2


class _Powers(nn.Module):
    """A bank of complex filters, and of each output u: |u|, u, u² and u⁴, the last two at the size of u.

    Phase-shift keying of order M is a steady tone in the M-th power, which plain convolutions take long to
    discover. The filters start as low-passes of several widths.
    """

    def __init__(self, filters: int) -> None:
        super().__init__()
        self.bank = nn.Conv1d(2, 2 * filters, _TAPS, stride=_STRIDE, padding=_TAPS // 2, bias=False)
        time = torch.arange(_TAPS) - _TAPS // 2
        low_passes = torch.exp(-0.5 * (time / torch.linspace(0.7, 3.5, filters)[:, None]) ** 2)
        with torch.no_grad():
            self.bank.weight.mul_(0.1)
            self.bank.weight[:filters, 0] += low_passes / low_passes.sum(1, keepdim=True)
            self.bank.weight[filters:, 1] += low_passes / low_passes.sum(1, keepdim=True)

    def forward(self, x: Tensor) -> Tensor:
        i, q = self.bank(x).float().chunk(2, dim=1)
        ii, qq = i * i, q * q
        size = (ii + qq + 0.1).sqrt()
        i2, q2 = (ii - qq) / size, 2 * i * q / size
        return torch.cat([size, i, q, i2, q2, (i2 * i2 - q2 * q2) / size, 2 * i2 * q2 / size], dim=1).unsqueeze(2)


def _block(inputs: int, outputs: int, rows: int, stride: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, (rows, 3), (min(stride, rows), stride), (rows // 2, 1), bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.SiLU()]


class Compact(nn.Module):
    """Four convolutions with batch norm, the mean over time, and two dense layers.

    Takes frames [n, 2, length], which first pass a filter bank, or maps [n, 1, rows, columns].
    """

    def __init__(
        self,
        input_shape: list[int],
        num_classes: int,
        width: Annotated[int, Field(ge=8, le=1024)] = 64,
        filters: Annotated[int, Field(ge=1, le=256)] = 6,
    ) -> None:
        super().__init__()
        frames = len(input_shape) == 2
        self.front = _Powers(filters) if frames else nn.Identity()
        channels, rows = (7 * filters, 1) if frames else (input_shape[0], 3)
        self.convolutions = nn.Sequential(
            *_block(channels, width, rows, 1 if frames else 2),
            *_block(width, width, rows, 2),
            *_block(width, width, rows, 1),
            *_block(width, 2 * width, rows, 2),
        )
        self.hidden = nn.Linear(2 * width, 2 * width)
        self.output = nn.Linear(2 * width, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        features = self.convolutions(self.front(x).contiguous(memory_format=torch.channels_last))
        return self.output(functional.silu(self.hidden(features.mean((2, 3)))))
