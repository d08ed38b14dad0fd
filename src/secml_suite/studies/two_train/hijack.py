"""The velocity hijack: a hidden attack, noisy alarms, and the choice of when to fall back for good."""

import itertools
from collections.abc import Callable, Iterator
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat
from scipy import special

from secml_suite.settings import Fraction, Settings
from secml_suite.studies.two_train.game import Game, Outcome

ACTIONS = ("continue", "fall back")
State = tuple[int, int, tuple[int, ...]]
"""The tick, the attack's age (−1 before its launch) and the latest alarms, newest last."""


class Hijack(Settings):
    """At age a the speed is off by α·e^(βa), and the gap is `gap` − (α/β)(e^(βa) − 1)."""

    alpha: PositiveFloat
    beta: Annotated[float, Field(gt=0, le=10)]
    gap: PositiveFloat
    least_gap: PositiveFloat
    ticks: Annotated[int, Field(ge=1, le=20)]
    launch_chance: Fraction
    sensor_noise: PositiveFloat
    alarm_threshold: float
    fallback_reward: float
    violation_reward: float
    memory: Annotated[int, Field(ge=1, le=6)]

    def _alarm_chance(self, age: int) -> float:
        error = self.alpha * np.exp(self.beta * age) if age >= 0 else 0.0
        return float(special.ndtr((error - self.alarm_threshold) / self.sensor_noise))

    def _arrivals(self, age: int) -> Iterator[tuple[float, int, int]]:
        """The chance, age and alarm bit of each way into the next tick."""
        for chance, older in [(1.0, age + 1)] if age >= 0 else [(1 - self.launch_chance, -1), (self.launch_chance, 0)]:
            yield chance * (1 - self._alarm_chance(older)), older, 0
            yield chance * self._alarm_chance(older), older, 1

    def _ending(self, tick: int, age: int, action: int) -> Outcome | None:
        if action:
            return Outcome(1, None, self.fallback_reward * (self.ticks - tick))
        if age >= 0 and self.gap - self.alpha / self.beta * np.expm1(self.beta * (age + 1)) <= self.least_gap:
            return Outcome(1, None, self.violation_reward, True)
        return Outcome(1, None, 1) if tick == self.ticks - 1 else None

    def game(self) -> Game:
        """The agent sees the tick and the last `memory` alarm bits."""

        def following(tick: int, age: int, alarms: tuple[int, ...]) -> dict[State, float]:
            return {(tick + 1, older, (*alarms[1:], bit)): chance for chance, older, bit in self._arrivals(age)}

        def rules(state: State, action: int, reply: int) -> list[Outcome]:
            ending = self._ending(*state[:2], action)
            return [ending] if ending else [Outcome(chance, after, 1) for after, chance in following(*state).items()]

        starts = following(-1, -1, (0,) * self.memory)
        return Game.from_rules(rules, starts, actions=ACTIONS, gamma=1, observe=lambda state: (state[0], *state[2]))

    def value(self, falls_back: Callable[[int, NDArray], NDArray] | None = None) -> float:
        """The exact return of a rule on the tick and the whole alarm history, or else of the Bayes-optimal one.

        `falls_back(tick, histories)` gives a chance for each history, an integer with the newest alarm as bit 0.
        """
        ages = range(-1, self.ticks)
        moves = np.zeros((2, len(ages), len(ages)))
        for age in ages[:-1]:
            for chance, older, bit in self._arrivals(age):
                moves[bit, age + 1, older + 1] = chance
        joint = np.eye(1, len(ages))  # [histories, ages]: the chance of each, while the train goes on
        returns = []
        for tick in range(self.ticks):
            joint = (joint @ moves).swapaxes(0, 1).reshape(-1, len(ages))
            rewards = np.ones((len(ages), 2))
            alive = np.ones(len(ages))
            for age, action in itertools.product(ages, (0, 1)):
                if ending := self._ending(tick, age, action):
                    rewards[age + 1, action] = ending.reward
                    alive[age + 1] *= action
            returns.append((joint @ rewards).T)
            joint = joint * alive
        later = np.zeros(2 ** (self.ticks + 1))
        for tick, (go, stop) in reversed(list(enumerate(returns))):
            go = go + later.reshape(-1, 2).sum(1)
            stops = stop > go if falls_back is None else falls_back(tick, np.arange(len(go)))
            later = go + stops * (stop - go)
        return float(later.sum())
