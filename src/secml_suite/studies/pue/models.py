"""The detectors. Class 1 is an attack."""

import math
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from secml_suite.errors import UserError
from secml_suite.studies.pue.state import STATE

Width = Annotated[int, Field(ge=2, le=1024)]
Dropout = Annotated[float, Field(ge=0, lt=1)]


def _head(inputs: int, width: int, dropout: float) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Dropout(dropout), nn.Linear(width, 2))


class CoreCnn(nn.Module):
    """A convolution along the cells' states. On the output of `Maps`, also one over the home cell's two maps."""

    def __init__(self, input_shape: list[int], side: int, width: Width, dropout: Dropout) -> None:
        super().__init__()
        self.side = side if len(input_shape) == 1 else 0
        self.from_edge = 2 * side**2 + 1 if self.side else 0
        cells = (math.prod(input_shape) - self.from_edge) // STATE
        self.cells = nn.Sequential(nn.Conv1d(STATE, width, 1), nn.SiLU(), nn.Conv1d(width, width // 2, 1), nn.SiLU())
        features = cells * (width // 2) + STATE
        if self.side:
            convolutions = nn.Conv2d(2, 8, 3, 2, 1), nn.SiLU(), nn.Conv2d(8, 4, 3, 2, 1), nn.SiLU()
            self.maps = nn.Sequential(*convolutions, nn.Flatten())
            features += 4 * math.ceil(side / 4) ** 2 + 1
        self.head = _head(features, width, dropout)

    def forward(self, x: Tensor) -> Tensor:
        states = x.flatten(1)[:, self.from_edge :].unflatten(1, (-1, STATE))
        parts = [self.cells(states.mT).flatten(1), states[:, 0]]
        if self.side:
            maps, verdict = x[:, : self.from_edge - 1], x[:, self.from_edge - 1 : self.from_edge]
            parts += [self.maps(maps.unflatten(1, (2, self.side, self.side))), verdict]
        return self.head(torch.cat(parts, 1))


class EdgeFfn(nn.Module):
    """Two hidden layers on the home cell's state."""

    def __init__(self, width: Width, dropout: Dropout) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(STATE, width), nn.SiLU(), _head(width, width, dropout))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x[:, 0])


class Rule(nn.Module):
    """One number that rises with suspicion. Training only turns it into log-odds, and cannot reorder claims.

    `spread` is the deviation of the home cell's power residuals, `spectrum` the largest residual of a band,
    and `verdict` the edge's own.
    """

    def __init__(self, statistic: Literal["spread", "spectrum", "verdict"], side: int = 0) -> None:
        super().__init__()
        self.statistic, self.side = statistic, side
        self.log_slope, self.offset = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        if self.statistic == "spectrum":
            value = x.abs().amax(1).asinh()
        else:
            value = x[:, 0, 3] if self.statistic == "spread" else x[:, 2 * self.side**2]
        score = (4 * self.log_slope).exp() * value + 4 * self.offset  # by 4, to arrive within the networks' steps
        return torch.stack([torch.zeros_like(score), score], 1)


class Thresholded(nn.Module):
    """`body` with a lower logit for attacks, so that the larger logit decides at the chosen false-alarm rate."""

    threshold: Tensor

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body
        self.register_buffer("threshold", torch.zeros(2))

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) - self.threshold


class Detector(nn.Module):
    """What is stored: raw claims to logits. From measured data it also keeps each transmitter's enrolled profile."""

    def __init__(
        self,
        scaler: nn.Module,
        model: nn.Module,
        input_shape: list[int],
        transmitters: list[str],
        receivers: list[str],
        profiles: list[list[float | None]],
    ) -> None:
        super().__init__()
        self.scaler, self.model, self.input_shape = scaler, model, input_shape
        self.transmitters, self.receivers, self.profiles = transmitters, receivers, profiles

    def scale(self, x: Tensor) -> Tensor:
        if list(x.shape[1:]) != self.input_shape:
            raise UserError(f"this detector takes a batch of claims of shape {self.input_shape}, not {list(x.shape)}")
        return self.scaler(x.flatten(1).float()).view_as(x)

    def forward(self, x: Tensor) -> Tensor:
        return self.model(self.scale(x))
