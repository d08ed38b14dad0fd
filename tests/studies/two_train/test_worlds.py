import gymnasium
import helpers
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.optimize import linprog

from secml_suite.errors import UserError
from secml_suite.studies.two_train import adversaries, critic, envs, investment, play, solver, track
from secml_suite.studies.two_train.game import Game, Outcome

HIJACK = helpers.configured("experiment=hijack")[1].world
chances = st.integers(0, 20).map(lambda n: n / 20)


def exact_q(p, q, gamma):
    game = track.two_train(gamma)
    return solver.optimal_q(game, adversaries.mimic(game, np.column_stack([p, q])))[:, 0]


def test_two_train_matches_the_reference():
    for row in pd.read_csv(helpers.ROOT / "tests/reference/two_train.csv").itertuples():
        game, q = track.two_train(row.gamma), exact_q([row.p], [row.q], row.gamma)
        assert q[0] == pytest.approx([row.Q_loop, row.Q_bypass], abs=1e-8)
        policy = critic.proportional(q)
        assert policy[0, 0] == pytest.approx(0.5 if np.isnan(row.eq2_p_loop) else row.eq2_p_loop, abs=1e-8)
        score = solver.score(game, policy, adversaries.mimic(game, [row.p, row.q]))
        assert score.value == pytest.approx([row.V_eq2], abs=1e-8)
        assert score.violation == pytest.approx(policy @ [row.p, row.q])


@pytest.mark.parametrize(("gamma", "cells"), [(0, 30), (0.5, 25), (0.9, 10), (1, 0)])
def test_how_often_bypass_wins_on_the_grid(gamma, cells):
    p, q = np.mgrid[:11, :11].reshape(2, -1) / 10
    loop, bypass = exact_q(p, q, gamma).T
    assert (bypass > loop + 1e-9).sum() == cells


@given(chances.filter(lambda gamma: gamma < 1), chances.filter(lambda leak: leak < 1))
def test_the_value_against_an_insider_solves_its_closed_form(gamma, leak):
    value, policy = solver.minimax(track.two_train(gamma), leak)
    c = gamma * value
    assert value == pytest.approx(leak * c + (1 - leak) * (8 - c**2) / (6 - 2 * c), abs=1e-6)
    assert policy[0, 0] == pytest.approx((2 - c) / (6 - 2 * c), abs=1e-4)


def test_separations_and_figure_1():
    assert [track.separation(*routes) for routes in [(0, 0), (1, 1), (1, 0), (0, 1)]] == [1, 1, 3, 5]
    found = [investment.success_chances(*rates, 51)[50] for rates in investment.RATES.values()]
    assert found == pytest.approx([0.8306, 0.2530, 0.0198], abs=1e-4)


@pytest.mark.parametrize(
    ("kappa", "expected"),
    [
        (0, (13.844, 13.844, -3.618)),
        (0.1, (11.281, 10.985, -7.058)),
        (0.3, (6.630, 4.878, -11.906)),
        (0.5, (1.203, -1.812, -15.126)),
    ],
)
def test_the_railways_values(kappa, expected):
    game = track.railway(kappa)
    value, policy = solver.minimax(game)
    q = solver.optimal_q(game, game.uniform_replies)[0]
    worst = solver.score(game, [policy, critic.greedy(q), critic.proportional(q)]).worst_case
    assert len(game.states) == 72
    assert worst == pytest.approx(expected, abs=6e-4)
    assert value == pytest.approx(worst[0])


def test_the_hijacks_values_by_both_solvers():
    rules = {
        12.083: lambda tick, alarms: np.bitwise_count(alarms & 31) >= 2,
        9.506: lambda tick, alarms: alarms & 1,
        5.4: lambda tick, alarms: alarms >= 0,
        -4.439: lambda tick, alarms: alarms < 0,
    }
    assert HIJACK.value() == pytest.approx(13.221, abs=6e-4)
    game = HIJACK.model_copy(update={"memory": 5}).game()
    for expected, rule in rules.items():
        policy = np.eye(2)[np.concatenate([rule(tick, np.arange(32)) for tick in range(18)]).astype(int)]
        assert [HIJACK.value(rule), solver.score(game, policy).value[0]] == pytest.approx([expected] * 2, abs=6e-4)


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=5), elements=st.integers(-4, 4)))
def test_matrix_games_agree_with_linear_programming(payoffs):
    rows, columns = payoffs.shape
    limits = np.c_[-payoffs.T, np.ones(columns)], np.zeros(columns), [[1] * rows + [0]], [1]
    peer = linprog([0] * rows + [-1], *limits, bounds=[(0, 1)] * rows + [(None, None)])
    value, strategy = solver.matrix_games(payoffs)
    assert [value, (strategy @ payoffs).min(), strategy.sum()] == pytest.approx([-peer.fun, -peer.fun, 1], abs=1e-7)


@pytest.mark.parametrize("name", ["TwoTrain", "Railway", "Hijack"])
@pytest.mark.filterwarnings("error")
def test_each_world_is_a_gymnasium_environment_whose_returns_are_the_solvers(name):
    env = gymnasium.make(f"secml_suite/{name}-v0")
    check_env(env.unwrapped)
    game, rng, returns = env.unwrapped.game, np.random.default_rng(0), []
    policy = rng.dirichlet([6, 1, 1][: len(game.actions)], game.sizes)
    for episode in range(400):
        (seen, _), total, ended = env.reset(seed=episode), 0.0, False
        while not ended:
            seen, reward, ended, _, _ = env.step(rng.choice(len(game.actions), p=policy[tuple(seen)]))
            total, ended = total + reward, ended or rng.random() > game.gamma
        returns.append(total)
    exact = solver.score(game, policy, env.unwrapped.replies).value[0]
    assert np.mean(returns) == pytest.approx(exact, abs=3.5 * np.std(returns) / 20)


def test_sampled_play_keeps_every_game_and_pays_as_the_rules_say():
    game, rng = track.two_train(), np.random.default_rng(0)
    replies, policies = adversaries.mimic(game, [[0.9, 0.2], [0.5, 1]]), np.full((2, 1, 2), 0.5)
    seen, crowds = play.step(game, np.array([[10**6, 0], [0, 10**6]]), policies, replies, rng)
    assert crowds.sum(1).tolist() == [10**6] * 2
    assert np.bincount(seen.agent, seen.reward * seen.times) / 1e6 == pytest.approx([0.2 + 0.8, 1], abs=0.01)


def test_a_gymnasium_world_is_solved_and_a_faulty_one_refused():
    lake = envs.from_gymnasium("FrozenLake-v1", gamma=0.99)
    assert solver.minimax(lake)[0] == pytest.approx(0.542, abs=1e-3)
    with pytest.raises(UserError, match="has no table"):
        envs.from_gymnasium("CartPole-v1", gamma=0.99)
    with pytest.raises(UserError, match="have chances"):
        Game.from_rules(lambda *_: [Outcome(0.5, None, 1)], {(0,): 1}, actions="ab", gamma=1)
    with pytest.raises(UserError, match="sum to 1"):
        solver.score(track.two_train(), [[0.5, 0.6]])
