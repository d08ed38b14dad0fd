"""Changes to a frame that leave its modulation as it is."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

Symmetry = Literal["rotate", "reverse"]


def augment(x: Tensor, symmetries: Sequence[Symmetry]) -> Tensor:
    """`rotate` turns the carrier's phase; `reverse` conjugates half of the frames and runs them backwards.

    Reversal alone would mirror the spectrum and turn an upper sideband into a lower one; conjugation turns it back.
    """
    i, q = x.unbind(1)
    if "reverse" in symmetries:
        chosen = torch.rand(len(x), 1, device=x.device) < 0.5
        i, q = torch.where(chosen, i.flip(1), i), torch.where(chosen, -q.flip(1), q)
    if "rotate" in symmetries:
        angle = 2 * math.pi * torch.rand(len(x), 1, device=x.device)
        i, q = i * angle.cos() - q * angle.sin(), i * angle.sin() + q * angle.cos()
    return torch.stack([i, q], dim=1)
