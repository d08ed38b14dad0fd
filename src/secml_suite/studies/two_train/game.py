"""A finite game between an agent and an adversary, tabulated from its rules."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from secml_suite.errors import UserError

MAX_STATES = 100_000
MAX_CHOICES = 6


class Outcome(NamedTuple):
    chance: float
    state: Hashable | None
    """None ends the game."""
    reward: float
    violation: bool = False


@dataclass(frozen=True)
class Game:
    """The tables are [states, actions, replies, outcomes]. A `successor` past the last state ends the game.

    The agent observes a tuple of whole numbers below `sizes`; `seen` holds each state's as one flat index.
    """

    states: list[Any]
    actions: tuple[str, ...]
    sizes: tuple[int, ...]
    gamma: float
    start: NDArray[np.float64]
    seen: NDArray[np.intp]
    chance: NDArray[np.float64]
    successor: NDArray[np.intp]
    reward: NDArray[np.float64]
    violation: NDArray[np.bool_]

    @classmethod
    def from_rules(
        cls,
        rules: Callable[[Any, int, int], Iterable[Outcome]],
        starts: dict[Any, float],
        *,
        actions: Sequence[str],
        gamma: float,
        replies: int = 1,
        observe: Callable[[Any], tuple[int, ...]] = tuple,
    ) -> Self:
        """Follows `rules(state, action, reply)` from each of the `starts`, which are states with their chances."""
        if not (2 <= len(actions) <= MAX_CHOICES and 1 <= replies <= MAX_CHOICES and 0 <= gamma <= 1):
            raise UserError(f"a game has 2 to {MAX_CHOICES} actions, 1 to {MAX_CHOICES} replies and 0 ≤ gamma ≤ 1")
        states = list(starts)
        places: dict[Any, int] = {state: place for place, state in enumerate(states)}
        cells = {}
        for place, state in enumerate(states):  # which grows as states are found
            for choices in np.ndindex(len(actions), replies):
                cells[place, *choices] = outcomes = list(rules(state, *choices))
                chances = [outcome.chance for outcome in outcomes]
                if not (abs(sum(chances) - 1) < 1e-9 and min(chances) >= 0):
                    raise UserError(f"the outcomes of state {state} and choices {choices} have chances {chances}")
                for outcome in outcomes:
                    if outcome.state is not None and places.setdefault(outcome.state, len(states)) == len(states):
                        states.append(outcome.state)
            if len(states) > MAX_STATES:
                raise UserError(f"a game may have {MAX_STATES:,} states")
        table = np.zeros((4, len(states), len(actions), replies, max(map(len, cells.values()))))
        for cell, outcomes in cells.items():
            for k, (chance, state, reward, violation) in enumerate(outcomes):
                table[:, *cell, k] = chance, places.get(state, len(states)), reward, violation
        observed = np.array([observe(state) for state in states])
        sizes = tuple((observed.max(0) + 1).tolist())
        if np.prod(sizes, dtype=float) > MAX_STATES or observed.min() < 0:
            raise UserError(f"observations must be whole numbers from 0, with at most {MAX_STATES:,} combinations")
        start = np.pad(np.array(list(starts.values()), float), (0, len(states) - len(starts)))
        seen = np.ravel_multi_index(tuple(observed.T), sizes)
        tables = table[0], table[1].astype(np.intp), table[2], table[3] > 0
        return cls(states, tuple(actions), sizes, gamma, start / start.sum(), seen, *tables)

    @property
    def observations(self) -> int:
        return int(np.prod(self.sizes))

    @property
    def replies(self) -> int:
        return self.chance.shape[2]

    @property
    def uniform_replies(self) -> NDArray:
        """[1, states, actions, replies]: an adversary that picks at random."""
        return np.full((1, *self.chance.shape[:3]), 1 / self.replies)

    @property
    def is_visible(self) -> bool:
        """Whether the observation tells the state."""
        return len(set(self.seen.tolist())) == len(self.states)
