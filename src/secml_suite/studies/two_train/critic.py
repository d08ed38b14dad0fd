"""Q-learning and minimax-Q, and the rules that turn their tables into a policy."""

from typing import Annotated, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import special
from torch import Tensor, nn

from secml_suite.settings import Fraction, Settings
from secml_suite.studies.two_train import solver
from secml_suite.studies.two_train.play import Experience


class Learning(Settings):
    rule: Literal["proportional", "softmax", "greedy", "minimax"]
    temperature: PositiveFloat
    seeds: Annotated[int, Field(ge=1, le=1000)]
    epochs: PositiveInt
    steps: PositiveInt
    games: Annotated[int, Field(ge=1, le=10**9)]
    exploration: Fraction
    first_rate: Annotated[float, Field(gt=0, le=1)]
    decay: NonNegativeFloat
    first_q: float

    @property
    def transitions(self) -> int:
        return self.epochs * self.steps * self.games


def proportional(q: NDArray) -> NDArray:
    """Eq. 2, Q/ΣQ, with negative values counted as 0. Where none is positive, all actions are equally likely."""
    weights = np.where((q > 0).any(-1, keepdims=True), q.clip(0), 1)
    return weights / weights.sum(-1, keepdims=True)


def greedy(q: NDArray) -> NDArray:
    return np.eye(q.shape[-1])[q.argmax(-1)]


class Critic(nn.Module):
    """`q` is [agents, observations, actions, replies]. Plain Q-learning does not look at the reply, and has one."""

    q: Tensor
    visits: Tensor

    def __init__(self, shape: tuple[int, int, int, int], gamma: float, learning: Learning) -> None:
        super().__init__()
        self.gamma, self.learning = gamma, learning
        self.register_buffer("q", torch.full(shape, learning.first_q, dtype=torch.float64))
        self.register_buffer("visits", torch.zeros(shape, dtype=torch.float64))

    def learn(self, seen: Experience) -> None:
        """The Bellman update, at the rate first_rate / (1 + decay·visits). n visits in one step weigh n times."""
        q, visits = self.q.numpy(), self.visits.numpy()
        values = q.max((2, 3)) if q.shape[3] == 1 else solver.matrix_games(q)[0]
        targets = seen.reward + self.gamma * values[seen.agent, seen.seen_next] * (seen.seen_next >= 0)
        cells = np.ravel_multi_index((seen.agent, seen.seen, seen.action, seen.reply), q.shape, mode="clip")
        times, sums = (np.bincount(cells, each, q.size).reshape(q.shape) for each in (seen.times, seen.times * targets))
        rate = self.learning.first_rate / (1 + self.learning.decay * visits)
        q += rate * (sums - times * q) / (1 + rate * (np.maximum(times, 1) - 1))
        visits += times

    def policies(self) -> NDArray:
        q = self.q.numpy()
        if q.shape[3] > 1:
            return solver.matrix_games(q)[1]
        if self.learning.rule == "softmax":
            return special.softmax(q[..., 0] / self.learning.temperature, axis=-1)
        return (proportional if self.learning.rule == "proportional" else greedy)(q[..., 0])
