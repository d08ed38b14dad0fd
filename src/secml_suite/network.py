"""The shape that every neural classifier here has, and the layers that studies share."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from secml_suite.errors import UserError


class Network(nn.Module):
    """Raw inputs to logits: a fixed `scaler`, a fixed `representation`, then the trained `body`."""

    def __init__(
        self,
        body: nn.Module,
        input_shape: list[int],
        scaler: nn.Module | None = None,
        representation: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.input_shape = tuple(input_shape)
        self.scaler = scaler or nn.Identity()
        self.representation = representation or nn.Identity()
        self.body = body

    def scale(self, x: Tensor) -> Tensor:
        if x.shape[1:] != self.input_shape:
            shape = ", ".join(map(str, self.input_shape))
            raise UserError(f"this model takes a batch of shape [n, {shape}], not {list(x.shape)}")
        return self.scaler(x).float()

    def classify(self, scaled: Tensor) -> Tensor:
        return self.body(self.representation(scaled))

    def forward(self, x: Tensor) -> Tensor:
        return self.classify(self.scale(x))


class UnitRMS(nn.Module):
    """Scales each example to an RMS of 1 over all its values, at any gain. Zeros stay zeros."""

    def forward(self, x: Tensor) -> Tensor:
        flat = x.flatten(1)
        peak = flat.detach().abs().amax(1, keepdim=True)
        flat = flat / torch.where(peak > 0, peak, 1)  # so that the squares neither underflow nor overflow
        norm = torch.linalg.vector_norm(flat, dim=1, keepdim=True).clamp_min(0.5)
        return (flat * (math.sqrt(flat.shape[1]) / norm)).view_as(x)


class Standardize(nn.Module):
    """A fixed shift and scale for each channel, the first axis after the batch."""

    centres: Tensor
    scales: Tensor

    def __init__(self, centres: list[float], scales: list[float]) -> None:
        super().__init__()
        self.register_buffer("centres", torch.tensor(centres), persistent=False)
        self.register_buffer("scales", torch.tensor(scales), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        shape = -1, *[1] * (x.ndim - 2)
        return torch.addcmul((-self.centres / self.scales).view(shape), x, self.scales.reciprocal().view(shape))


_BITS = ((torch.arange(256)[:, None] >> torch.arange(8)) & 1).float()


class _CpuReluDropout(torch.autograd.Function):
    """PyTorch draws a random number for each value, which takes a CPU longer than the convolutions do."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        words = torch.empty((x.numel() + 63) // 64, dtype=torch.int64).random_(-(2**63), None)
        mask = (2 * _BITS).to(x.dtype).index_select(0, words.view(torch.uint8).int())
        out = mask.view(-1)[: x.numel()].view(x.shape).mul_(x).relu_()
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.threshold_backward(gradient, ctx.saved_tensors[0], 0).mul_(2)


def relu_dropout(x: Tensor, training: bool) -> Tensor:
    """ReLU, then dropout of one half. May overwrite `x`."""
    if training and x.is_cpu:
        return _CpuReluDropout.apply(x)
    # In place on a view, the backward pass would copy the whole tensor.
    return functional.dropout(functional.relu(x, inplace=not x.requires_grad), 0.5, training)
