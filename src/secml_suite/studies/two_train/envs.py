"""Games as Gymnasium environments, and Gymnasium's tabular environments as games.

Importing this module registers `secml_suite/TwoTrain-v0`, `secml_suite/Railway-v0` and `secml_suite/Hijack-v0`.
"""

from typing import Any

import gymnasium
import numpy as np
import yaml
from gymnasium import spaces
from numpy.typing import NDArray

from secml_suite.errors import UserError
from secml_suite.files import bundled
from secml_suite.settings import parse
from secml_suite.studies.two_train import adversaries, track
from secml_suite.studies.two_train.game import Game, Outcome
from secml_suite.studies.two_train.hijack import Hijack


class GameEnv(gymnasium.Env):
    """`replies` [1, states, actions, replies] are the adversary's chances; by default they are uniform.

    Each step's info has the adversary's `reply`, and whether there was a `violation`.
    """

    def __init__(self, game: Game, replies: NDArray | None = None) -> None:
        self.game, self.replies = game, game.uniform_replies if replies is None else replies
        self.observation_space = spaces.MultiDiscrete(list(game.sizes))
        self.action_space = spaces.Discrete(len(game.actions))
        self._state = 0

    def _observation(self) -> NDArray:
        return np.array(np.unravel_index(self.game.seen[self._state], self.game.sizes), np.int64)

    def _draw(self, chances: NDArray) -> int:
        return int(self.np_random.multinomial(1, chances / chances.sum()).argmax())

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[NDArray, dict]:
        super().reset(seed=seed)
        self._state = self._draw(self.game.start)
        return self._observation(), {}

    def step(self, action: int) -> tuple[NDArray, float, bool, bool, dict]:
        if not self.action_space.contains(action):
            raise UserError(f"the action must be a whole number below {len(self.game.actions)}, not {action!r}")
        game, reply = self.game, self._draw(self.replies[0, self._state, action])
        cell = self._state, action, reply, self._draw(game.chance[self._state, action, reply])
        ended = bool(game.successor[cell] == len(game.states))
        self._state = self._state if ended else int(game.successor[cell])
        info = {"reply": reply, "violation": bool(game.violation[cell])}
        return self._observation(), float(game.reward[cell]), ended, False, info


def two_train(p: float = 0.9, q: float = 0.9, **options: float) -> GameEnv:
    game = track.two_train(**options)
    return GameEnv(game, adversaries.mimic(game, [p, q]))


def railway(**options: float) -> GameEnv:
    return GameEnv(track.railway(**options))


def hijack(**options: float) -> GameEnv:
    """The options are the `world` keys of `experiment=hijack`."""
    defaults = yaml.safe_load((bundled("conf") / "experiment" / "hijack.yaml").read_bytes())["world"]
    return GameEnv(parse(Hijack, defaults | options).game())


def from_gymnasium(name: str, gamma: float, **options: Any) -> Game:
    """An environment that lists its transitions in `P`, as Gymnasium's toy-text ones do."""
    try:
        env: Any = gymnasium.make(name, **options).unwrapped
    except gymnasium.error.Error as error:
        raise UserError(f"Gymnasium cannot make {name}: {error}") from None
    if not (hasattr(env, "P") and hasattr(env, "initial_state_distrib")):
        raise UserError(f"{name} has no table `P` and `initial_state_distrib`: write its rules for Game.from_rules")

    def rules(state: tuple[int], action: int, reply: int) -> list[Outcome]:
        listed = env.P[state[0]][action]
        return [Outcome(chance, None if ended else (int(after),), reward) for chance, after, reward, ended in listed]

    starts = {(state,): chance for state, chance in enumerate(env.initial_state_distrib) if chance}
    return Game.from_rules(rules, starts, actions=[str(action) for action in range(env.action_space.n)], gamma=gamma)


for _name, _maker in (("TwoTrain", "two_train"), ("Railway", "railway"), ("Hijack", "hijack")):
    gymnasium.register(f"secml_suite/{_name}-v0", f"{__name__}:{_maker}", max_episode_steps=1000)
