"""Exact values of games, for many agents at once.

`policies` are [agents, observations, actions]. `replies` are [agents, states, actions, replies]: the adversary's
chances, which may depend on the action because an insider can leak it.
"""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

from secml_suite.errors import UserError
from secml_suite.studies.two_train.game import Game

_TIE = 1e-9
_MOST_ROUNDS = 1000


def matrix_games(payoffs: NDArray) -> tuple[NDArray, NDArray]:
    """The row player's maximin values [...] and strategies [..., rows] of payoffs [..., rows, columns].

    Some optimum makes k columns equal with k rows (Shapley and Snow), so all such squares are tried. For thousands
    of small games that is far quicker than linear programming.
    """
    games = payoffs.reshape(-1, *payoffs.shape[-2:])
    rows, columns = games.shape[1:]
    candidates = [np.broadcast_to(np.eye(rows), (len(games), rows, rows))]
    for k in range(2, min(rows, columns) + 1):
        own, other = (np.array(list(itertools.combinations(range(count), k))) for count in (rows, columns))
        squares = games[:, own[:, None, :, None], other[None, :, None, :]]
        gaps = squares[..., 1:] - squares[..., :1]
        if k == 2:
            weights = gaps[..., ::-1, 0] * [1, -1]
        elif k == 3:
            weights = np.cross(gaps[..., 0], gaps[..., 1])
        else:
            weights = np.stack([np.linalg.det(np.delete(gaps, row, -2)) for row in range(k)], -1)
        weights = np.abs(weights) + 1e-300  # any strategy may stand as a candidate
        weights /= weights.sum(-1, keepdims=True)
        candidates.append((weights @ np.eye(rows)[own]).reshape(len(games), -1, rows))
    strategies = np.concatenate(candidates, 1)
    guarantees = (strategies @ games).min(2)
    best = np.arange(len(games)), guarantees.argmax(1)
    return guarantees[best].reshape(payoffs.shape[:-2]), strategies[best].reshape(payoffs.shape[:-1])


def _flows(game: Game, policies: NDArray, replies: NDArray) -> tuple[sparse.csc_array, NDArray]:
    """I − γP over all agents' states, and each state's expected reward."""
    weights = (policies[:, game.seen, :, None] * replies)[..., None] * game.chance
    agent, state, *cell = np.nonzero(weights * (game.successor < len(game.states)))
    first, size = agent * len(game.states), len(weights) * len(game.states)
    places = first + state, first + game.successor[state, *cell]
    moves = sparse.csc_array((weights[agent, state, *cell], places), shape=(size, size))
    # Just below 1, so that a game that never ends and never pays is worth 0.
    return sparse.eye_array(size, format="csc") - min(game.gamma, 1 - 1e-13) * moves, (weights * game.reward).sum(
        (2, 3, 4)
    )


def values(game: Game, policies: NDArray, replies: NDArray) -> NDArray:
    """The expected discounted return [agents, states]."""
    system, rewards = _flows(game, policies, replies)
    return spsolve(system, rewards.ravel()).reshape(rewards.shape)


def visits(game: Game, policies: NDArray, replies: NDArray) -> NDArray:
    """The expected discounted number of visits [agents, states]."""
    system, rewards = _flows(game, policies, replies)
    return spsolve(system.T, np.tile(game.start, len(rewards))).reshape(rewards.shape)


def violation_chance(game: Game, policies: NDArray, replies: NDArray) -> NDArray:
    """[agents]: the chance of any violation, in a game that goes on after each step with the chance γ."""
    ends = np.where(game.violation, len(game.states), game.successor)
    return (
        values(replace(game, reward=game.violation.astype(float), successor=ends), policies, replies) @ game.start
    ).clip(0, 1)


def _backup(game: Game, state_values: NDArray) -> NDArray:
    """[agents, states, actions, replies]: the value of each pair of choices."""
    later = np.pad(state_values, ((0, 0), (0, 1)))[:, game.successor]
    return ((game.reward + game.gamma * later) * game.chance).sum(-1)


def _improve(choices: NDArray, worth: NDArray) -> NDArray:
    """The best choices. Ties keep the old one, or rounding could make policy iteration cycle."""
    kept = np.take_along_axis(worth, choices[..., None], -1)[..., 0] >= worth.max(-1) - _TIE
    return np.where(kept, choices, worth.argmax(-1))


def best_response(game: Game, policies: NDArray, leak: float = 0.0) -> tuple[NDArray, NDArray]:
    """The values and replies of the worst adversary, who knows the policy and is told the action by chance `leak`."""
    told = np.zeros((len(policies), *game.chance.shape[:2]), np.intp)
    blind, pure = told[..., 0], np.eye(game.replies)
    for _ in range(_MOST_ROUNDS):
        replies = leak * pure[told] + (1 - leak) * pure[blind][:, :, None]
        found = values(game, policies, replies)
        losses = -_backup(game, found)
        better = _improve(told, losses), _improve(blind, (policies[:, game.seen, :, None] * losses).sum(2))
        if np.array_equal(better[0], told) and np.array_equal(better[1], blind):
            break
        told, blind = better
    return found, replies


def _by_observation(game: Game, by_state: NDArray) -> NDArray:
    if not game.is_visible:
        raise UserError("this game hides its state, so its optimum is not a table on observations")
    table = np.zeros((len(by_state), game.observations, by_state.shape[2]))
    table[:, game.seen] = by_state
    return table


def optimal_q(game: Game, replies: NDArray) -> NDArray:
    """The optimal Q [agents, observations, actions] against fixed replies."""
    choices = np.zeros(replies.shape[:2], np.intp)
    for _ in range(_MOST_ROUNDS):
        policies = _by_observation(game, np.eye(len(game.actions))[choices])
        q = (_backup(game, values(game, policies, replies)) * replies).sum(-1)
        if np.array_equal(better := _improve(choices, q), choices):
            break
        choices = better
    return _by_observation(game, q)


def minimax(game: Game, leak: float = 0.0) -> tuple[float, NDArray]:
    """The best worst-case value and its policy [observations, actions], by Hoffman and Karp's iteration."""
    policy = _by_observation(game, np.full((1, *game.chance.shape[:2]), 1 / len(game.actions)))
    for _ in range(_MOST_ROUNDS):
        found = best_response(game, policy, leak)[0]
        payoffs = _backup(game, found)
        promised, strategies = matrix_games(leak * payoffs.min(-1, keepdims=True) + (1 - leak) * payoffs)
        if not (better := promised > found + _TIE).any():
            break
        policy = _by_observation(game, np.where(better[..., None], strategies, policy[:, game.seen]))
    return float(found[0] @ game.start), policy[0]


class Score(NamedTuple):
    value: NDArray
    violation: NDArray
    worst_case: NDArray
    worst_case_violation: NDArray


def score(game: Game, policies: ArrayLike, replies: NDArray | None = None, leak: float = 0.0) -> Score:
    """Each policy against `replies`, which are by default uniform, and against the adversary that suits it least.

    A policy is [*game.sizes, actions], the chance of each action, and several may be stacked.
    """
    table = np.asarray(policies, float)
    shapes = (*game.sizes, len(game.actions)), (game.observations, len(game.actions))
    if not any(table.shape[-len(shape) :] == shape for shape in shapes):
        raise UserError(f"a policy for this game has the shape {shapes[0]}, not {table.shape}")
    table = table.reshape(-1, *shapes[1])
    if not (np.allclose(table[:, game.seen].sum(-1), 1) and table.min() >= 0):
        raise UserError("a policy's chances must be at least 0, and sum to 1 in each observation")
    replies = game.uniform_replies if replies is None else replies
    worst, hostile = best_response(game, table, leak)
    value = values(game, table, replies) @ game.start
    return Score(
        value, violation_chance(game, table, replies), worst @ game.start, violation_chance(game, table, hostile)
    )
