"""What the studies' `predict` functions share: a stored classifier, and its rows of class and confidence."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor, nn

from secml_suite import hardware, robustness
from secml_suite.defenses.pixeldp import Smoothed
from secml_suite.network import Network
from secml_suite.settings import Settings


class Options(Settings):
    draws: Annotated[int, Field(ge=2, le=1_000_000)] = 400
    """Of a PixelDP model's noise, for each row."""


@dataclass
class Predictor:
    """`config` is the run's resolved config."""

    model: nn.Module
    classes: list[str]
    config: dict[str, Any]

    @property
    def input_shape(self) -> tuple[int, ...]:
        return next(module for module in self.model.modules() if isinstance(module, Network)).input_shape

    @torch.no_grad()
    def classify(self, x: Tensor, surface: robustness.Surface, options: Options) -> pd.DataFrame:
        """`confidence` is the softmax. Of a PixelDP model it is the share of votes, and `certified_radius` is added."""
        x = x.to(hardware.placement(self.model, x).device)
        if isinstance(self.model, Smoothed):
            found = self.model.certify(x, options.draws, unit=surface(x, "l2", 1.0))
            best, more = (
                found["predicted"],
                {"confidence": found["share"], "certified_radius": found["relative_radius"]},
            )
        else:
            size = max(2**15 // x[0].numel(), 16) if x.is_cpu else len(x)
            top = hardware.in_batches(self.model, size, x).float().softmax(1).max(1)
            best, more = top.indices.cpu().numpy(), {"confidence": top.values.cpu().numpy()}
        return pd.DataFrame({"class": np.array(self.classes, object)[best], **more})
