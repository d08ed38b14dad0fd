"""The paper's grayscale constellation map, as a layer that attacks can see through."""

from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from secml_suite.hardware import in_batches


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
        across, up = (x[:, :, None] - self.centres[:, None]).square().unbind(1)  # [n, pixels, samples]
        # The offset keeps the root's gradient finite where a sample lies on a centre.
        distance = (up[:, :, None] + (across[:, None] + 1e-10)).sqrt_()
        # The floor keeps the weights out of the subnormal range, where CPUs crawl.
        weights = (distance * -self.decay).clamp_min_(-60).exp_()
        maps = weights.flatten(1, 2) @ x.square().sum(1)[:, :, None]
        return (maps / maps.amax(1, keepdim=True).clamp_min(1e-18)).view(len(x), 1, *distance.shape[1:3])

    def forward(self, x: Tensor) -> Tensor:
        at_once = max(2**20 // (len(self.centres) ** 2 * x.shape[2]), 1) if x.is_cpu else len(x)
        with torch.autocast(x.device.type, enabled=False):
            return in_batches(self._maps, at_once, x)
