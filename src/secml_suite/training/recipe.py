"""How a classifier is trained: the `train` keys, and the loss that a defence may replace."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from secml_suite.settings import Settings

Augment = Callable[[Tensor], Tensor]


class Recipe(Settings):
    epochs: PositiveInt
    batch_size: Annotated[int, Field(ge=2)]
    optimizer: Literal["adam", "sgd"]
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    averaging: Annotated[float, Field(ge=0, lt=1)]
    keep: Literal["best", "last"]
    precision: Literal["auto", "float32"]


class Objective:
    """Plain cross-entropy. `loss` must not wait for the device, since a GPU replays it as a graph."""

    def loss(self, model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        return functional.cross_entropy(model(x).float(), y)

    def validation_inputs(self, model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        """The inputs whose accuracy picks the best epoch."""
        return x
