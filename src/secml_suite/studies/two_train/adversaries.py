"""Who steers train 2."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from secml_suite.errors import UserError
from secml_suite.settings import Fraction, Settings
from secml_suite.studies.two_train import solver
from secml_suite.studies.two_train.game import Game

_TREMBLE = 0.1


class AdversarySettings(Settings):
    name: Literal["random", "mimic", "switching", "best_response", "insider"]
    leak: Fraction


def mimic(game: Game, match: ArrayLike) -> NDArray:
    """Replies that copy each action with its chance in `match` [agents, actions], and are otherwise any other."""
    if game.replies != len(game.actions):
        raise UserError("a mimic needs the agent's own actions, which this game does not give it: use adversary=random")
    chance = np.atleast_2d(match)[:, None, :, None]
    replies = np.where(np.eye(game.replies, dtype=bool), chance, (1 - chance) / (game.replies - 1))
    return np.broadcast_to(replies, (len(replies), *game.chance.shape[:3]))


@dataclass(frozen=True)
class Adversary:
    game: Game
    settings: AdversarySettings
    match: NDArray

    @property
    def adapts(self) -> bool:
        return self.settings.name in ("best_response", "insider")

    def replies(self, policies: NDArray, progress: float = 1.0) -> NDArray:
        """[agents, states, actions, replies] once the share `progress` of the training is over."""
        if self.adapts:
            replies = solver.best_response(self.game, policies, self.settings.leak)[1]
            # In training it errs now and then, or the agent would never see what the other replies do.
            return replies + (progress < 1) * _TREMBLE * (self.game.uniform_replies - replies)
        mimics = self.settings.name == "mimic" or (self.settings.name == "switching" and progress >= 0.5)
        replies = mimic(self.game, self.match) if mimics else self.game.uniform_replies
        return np.broadcast_to(replies, (len(policies), *replies.shape[1:]))
