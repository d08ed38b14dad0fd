"""Sampled play: all that an agent ever learns of a game."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from secml_suite.studies.two_train.game import Game


class Experience(NamedTuple):
    """A row for each distinct transition, with how often it happened. `seen_next` is −1 where the game ended."""

    agent: NDArray
    seen: NDArray
    action: NDArray
    reply: NDArray
    reward: NDArray
    seen_next: NDArray
    times: NDArray


def step(
    game: Game, crowds: NDArray, policies: NDArray, replies: NDArray, rng: np.random.Generator
) -> tuple[Experience, NDArray]:
    """One step of each agent's parallel games, and their new `crowds`.

    `crowds` [agents, states + 1] counts the games in each state, and last those that start anew. The games in one
    state share one multinomial draw, so the time does not grow with their number.
    """
    agents, states = len(crowds), len(game.states)
    starts = np.flatnonzero(game.start)
    playing = crowds[:, :-1].copy()
    playing[:, starts] += rng.multinomial(crowds[:, -1], game.start[starts])
    agent, state = np.nonzero(playing)
    chances = (policies[agent, game.seen[state], :, None] * replies[agent, state])[..., None] * game.chance[state]
    flat = chances.reshape(len(agent), -1)
    counts = rng.multinomial(playing[agent, state], flat / flat.sum(1, keepdims=True))
    row, outcome = np.nonzero(counts)
    times, agent, state = counts[row, outcome], agent[row], state[row]
    action, reply, k = np.unravel_index(outcome, chances.shape[1:])
    successor, reward = game.successor[state, action, reply, k], game.reward[state, action, reply, k]
    crowds = np.bincount(agent * (states + 1) + successor, times, crowds.size).astype(np.int64).reshape(agents, -1)
    return Experience(
        agent, game.seen[state], action, reply, reward, np.append(game.seen, -1)[successor], times
    ), crowds
