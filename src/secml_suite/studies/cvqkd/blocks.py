"""Blocks of pulses, each simulated from its own seed when it is asked for, so that none is held."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor

from secml_suite.data import Dataset, Split
from secml_suite.settings import Settings
from secml_suite.studies.cvqkd.link import KINDS, Eve, Link, generator, transmit

Count = Annotated[int, Field(ge=1, le=1_000_000)]


class DataSettings(Settings):
    side: Annotated[int, Field(ge=2, le=256)]
    train_blocks: Count
    validation_blocks: Count
    test_blocks: Count
    seed: NonNegativeInt


@dataclass(frozen=True)
class Blocks:
    """Block i is [4, side, side], with the channels of `transmit`, and is of class i mod 3."""

    link: Link
    eve: Eve
    side: int
    keys: tuple[int, ...]

    def __getitem__(self, index: Tensor) -> Tensor:
        blocks = np.empty((len(index), 4, self.side**2), np.float32)
        for block, number in zip(blocks, index.tolist(), strict=True):
            rng = generator(*self.keys, number)
            drift = 10 ** (self.link.drift_db * rng.uniform(-1, 1) / 10)
            shares = drift * self.eve.shares(KINDS[number % len(KINDS)], self.side**2, rng)
            block[:] = transmit(self.link, shares, self.side**2, rng)
        return torch.from_numpy(blocks).unflatten(2, (self.side, self.side))


def simulate(link: Link, eve: Eve, settings: DataSettings, device: torch.device) -> Dataset:
    splits = []
    for stream, count in enumerate((settings.train_blocks, settings.validation_blocks, settings.test_blocks)):
        examples = pd.DataFrame({"label": np.tile(np.arange(len(KINDS)), count)})
        splits.append(Split.of(Blocks(link, eve, settings.side, (settings.seed, stream)), examples, device))
    return Dataset(KINDS, *splits)
