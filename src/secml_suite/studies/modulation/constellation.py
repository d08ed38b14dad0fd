"""The paper's grayscale constellation map, as a layer that attacks can see through."""

from typing import Annotated, Any

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from secml_suite.hardware import in_batches


def _weights(x: Tensor, centres: Tensor, decay: float) -> tuple[Tensor, Tensor]:
    """exp(−decay·d) and d, [n, pixels, samples], for the distances d between pixels and samples."""
    across, up = (x[:, :, None] - centres[:, None]).square().unbind(1)
    # The offset keeps the gradient finite where a sample lies on a centre.
    distance = (up[:, :, None] + (across[:, None] + 1e-10)).sqrt_().flatten(1, 2)
    # The floor keeps the weights out of the subnormal range, where CPUs crawl.
    return (distance * -decay).clamp_min_(-60).exp_(), distance


class _Pixels(torch.autograd.Function):
    """The unscaled map [n, 1, pixels]. Its gradient is two matrix products, and nothing large is kept for it."""

    generate_vmap_rule = True

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, float], output: Tensor) -> None:
        *tensors, ctx.decay = inputs
        ctx.save_for_backward(*tensors)

    @staticmethod
    def forward(x: Tensor, centres: Tensor, decay: float) -> Tensor:
        return x.square().sum(1, keepdim=True) @ _weights(x, centres, decay)[0].mT

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (x, centres), decay = ctx.saved_tensors, ctx.decay
        with torch.autocast(x.device.type, enabled=False):
            weights, distance = _weights(x, centres, decay)
            by_power = 2 * x * (gradient @ weights)
            places = torch.stack(torch.meshgrid(centres, centres, indexing="xy")).flatten(1)
            pull, towards = (torch.cat([gradient, gradient * places], 1) @ (weights / distance)).split([1, 2], 1)
        return by_power + decay * x.square().sum(1, keepdim=True) * (towards - pull * x), None, None


class Constellation(nn.Module):
    """Frames [n, 2, length] to maps [n, 1, Q, I]: pixel = Σₖ Pₖ·exp(−decay·dₖ), scaled to a maximum of 1.

    Pₖ is sample k's power and dₖ its distance to the pixel's centre. The grid spans ±`extent`; it and 1/`decay`
    are in the input's units. A sample outside the grid only adds its tail to the edge.
    """

    def __init__(
        self, pixels: Annotated[int, Field(ge=2, le=128)], extent: PositiveFloat, decay: PositiveFloat
    ) -> None:
        super().__init__()
        self.decay = decay
        self.register_buffer("centres", extent * ((2 * torch.arange(pixels) + 1) / pixels - 1), persistent=False)

    centres: Tensor

    def _maps(self, x: Tensor) -> Tensor:
        maps = _Pixels.apply(x, self.centres, self.decay)
        return (maps / maps.amax(2, keepdim=True).clamp_min(1e-18)).unflatten(2, (len(self.centres), -1))

    def forward(self, x: Tensor) -> Tensor:
        at_once = max(2 ** (20 if x.is_cpu else 26) // (len(self.centres) ** 2 * x.shape[2]), 1)
        with torch.autocast(x.device.type, enabled=False):
            return in_batches(self._maps, at_once, x)
