"""Examples with their conditions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from secml_suite import progress


class Inputs(Protocol):
    """Indices to a batch of inputs. A tensor is one; so is anything that simulates or reads on demand."""

    def __getitem__(self, index: Tensor, /) -> Tensor: ...


@dataclass(frozen=True)
class Split:
    """Part of a data set.

    `examples` has a row an example: its `label`, its conditions (such as `snr_db`) and, where examples
    are not independent, its `group` and `stratum`. The table's index is the example's place in `inputs`.
    """

    inputs: Inputs
    examples: pd.DataFrame
    rows: Tensor
    labels: Tensor

    @classmethod
    def of(cls, inputs: Inputs, examples: pd.DataFrame, device: torch.device) -> Self:
        labels = torch.tensor(examples["label"].to_numpy(), dtype=torch.int64, device=device)
        held = inputs.to(device) if isinstance(inputs, Tensor) else inputs
        return cls(held, examples.reset_index(drop=True), torch.arange(len(labels), device=device), labels)

    def __len__(self) -> int:
        return len(self.rows)

    def batch(self, index: Tensor | slice = slice(None)) -> tuple[Tensor, Tensor]:
        return self.inputs[self.rows[index]].to(self.labels.device), self.labels[index]

    def batches(self, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        return (self.batch(slice(start, start + size)) for start in range(0, len(self), size))

    def map(self, function: Callable[[Tensor, Tensor], Tensor], size: int, description: str) -> np.ndarray:
        """`function(x, y)` over all examples, `size` at a time, under a progress bar."""
        parts = []
        with progress.bar(description, len(self)) as bar:
            for x, y in self.batches(size):
                parts.append(function(x, y).detach().cpu())
                bar.update(len(y))
        return torch.cat(parts).numpy()

    def where(self, keep: ArrayLike) -> Self:
        places = np.flatnonzero(keep)
        index = torch.from_numpy(places).to(self.rows.device)
        return replace(self, examples=self.examples.iloc[places], rows=self.rows[index], labels=self.labels[index])

    def subsample(self, size: int) -> Self:
        """At most `size` examples, with each label's share kept. The same for every seed and model."""
        shuffled = self.examples["label"].sample(frac=1, random_state=0)
        by_label = shuffled.groupby(shuffled)
        turn = (by_label.cumcount() + 0.5) / by_label.transform("size")
        return self.where(self.examples.index.isin(turn.sort_values(kind="stable").index[:size]))


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    train: Split
    validation: Split
    test: Split

    @property
    def input_shape(self) -> list[int]:
        return list(self.train.batch(slice(1))[0].shape[1:])
