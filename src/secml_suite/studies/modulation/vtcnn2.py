"""VT-CNN2, from "Convolutional Radio Modulation Recognition Networks"."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from secml_suite.hardware import in_batches
from secml_suite.network import relu_dropout

_POSITIONS_IN_CACHE = 16 * 260


class _FirstConvolution(nn.Conv2d):
    """A 1×3 convolution of one channel, as a matrix product that leaves the channels last in memory."""

    def __init__(self, filters: int) -> None:
        super().__init__(1, filters, (1, 3), padding=(0, 2))

    def forward(self, x: Tensor) -> Tensor:
        assert self.bias is not None
        padded = functional.pad(x[:, 0].transpose(1, 2), (0, 0, 2, 2))
        taps = [padded[:, :-2], padded[:, 1:-1], padded[:, 2:], torch.ones_like(padded[:, 2:])]
        # As [taps, filters]: the other way round, the weights' gradient takes six times as long.
        weights = torch.cat([self.weight.flatten(1).T, self.bias[None]])
        return (torch.stack(taps, dim=-1) @ weights).permute(0, 3, 2, 1)


class _ShiftedSum(torch.autograd.Function):
    """[n, columns, rows, 3 taps × filters] to the padded convolution's [n, columns + 2, rows, filters]."""

    @staticmethod
    def forward(ctx: Any, taps: Tensor) -> Tensor:
        first, second, third = taps.chunk(3, dim=-1)
        summed = functional.pad(first, (0, 0, 0, 0, 2, 0))
        summed[:, 1:-1].add_(second)
        summed[:, :-2].add_(third)
        return summed

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.cat([gradient[:, 2:], gradient[:, 1:-1], gradient[:, :-2]], dim=-1)


class VTCNN2(nn.Module):
    """256 filters of 1×3, 80 of 2×3 and 256 dense units, each with ReLU and dropout of one half.

    Takes frames [n, 2, length] or maps [n, 1, rows, columns]. The dense layer reads the features in the
    order column, row, filter.
    """

    def __init__(self, input_shape: list[int], num_classes: int) -> None:
        super().__init__()
        self.rows, self.columns = input_shape[-2:]
        self.conv1 = _FirstConvolution(256)
        self.conv2 = nn.Conv2d(256, 80, (2, 3), padding=(0, 2))
        self.dense1 = nn.Linear(80 * (self.rows - 1) * (self.columns + 4), 256)
        self.dense2 = nn.Linear(256, num_classes)
        for layer in (self.conv1, self.conv2, self.dense1, self.dense2):
            assert layer.bias is not None
            (nn.init.kaiming_normal_ if isinstance(layer, nn.Linear) else nn.init.xavier_uniform_)(layer.weight)
            nn.init.zeros_(layer.bias)

    def _features(self, x: Tensor) -> Tensor:
        hidden = relu_dropout(self.conv1(x).permute(0, 3, 2, 1), self.training)  # [n, column, row, filter]
        # The second convolution is one matrix product over pairs of rows, then a shifted sum of its taps.
        if self.rows == 2:
            pairs = hidden.flatten(2).unsqueeze(2)
        else:
            pairs = torch.cat([hidden[:, :, :-1], hidden[:, :, 1:]], dim=-1)
        taps = functional.linear(pairs, self.conv2.weight.permute(3, 0, 2, 1).reshape(3 * 80, 2 * 256))
        summed = _ShiftedSum.apply(taps)
        assert self.conv2.bias is not None
        return relu_dropout(summed.add_(self.conv2.bias), self.training).flatten(1)

    def forward(self, x: Tensor) -> Tensor:
        x = x.reshape(-1, 1, self.rows, self.columns)
        at_once = max(_POSITIONS_IN_CACHE // (self.rows * (self.columns + 2)), 1) if x.is_cpu else len(x)
        features = in_batches(self._features, at_once, x)
        return self.dense2(relu_dropout(self.dense1(features), self.training))
