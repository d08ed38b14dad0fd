"""`experiment=two_train`: the paper's example, with its figures 1, 5 and 7."""

import itertools
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from secml_suite import stats
from secml_suite.errors import UserError
from secml_suite.results import Heatmap, Plot, Results, Series
from secml_suite.settings import Fraction, Settings
from secml_suite.studies.two_train import critic, drawings, investment, population, track
from secml_suite.studies.two_train.game import Game
from secml_suite.training.run import Run

ROUTES = track.ACTIONS[:2]
_BUDGET = 50
_ROUNDS = 100


class World(Settings):
    p: Fraction
    q: Fraction
    gamma: Fraction
    loop_reward: float
    bypass_reward: float
    grid: Annotated[int, Field(ge=2, le=101)] | None


class Config(population.Config):
    world: World


def study(config: Config, run: Run) -> Results:
    world = config.world
    if world.grid and config.adversary.name not in ("mimic", "switching"):
        raise UserError(f"world.grid varies p and q, which adversary={config.adversary.name} does not use")
    game = track.two_train(world.gamma, world.loop_reward, world.bypass_reward)
    agents = population.train(config, run, game, [[world.p, world.q]])
    results, rows = population.results_of(agents, world)
    rows[[f"q_{route}" for route in ROUTES]] = learned = agents.q[:, 0]
    rows["policy_loop"], rows["eq2_loop"] = agents.policies[:, 0, 0], critic.proportional(learned)[:, 0]
    exact = population.exact_q(agents)
    for route in ROUTES:
        results.add_mean(f"q/{route}", rows, f"q_{route}", **({} if exact is None else {"limit": f"q/exact_{route}"}))
    population.add_chance(results, "policy/loop", rows, "policy_loop")
    population.add_chance(results, "policy/eq2_loop", rows, "eq2_loop")
    for route, value in zip(ROUTES, [] if exact is None else exact[0, 0], strict=False):
        results.add(f"q/exact_{route}", value)
    population.add_value(results, rows, population.optimum(agents))
    population.add_worst_case(results, rows, agents)
    population.add_resources(results, agents, config.learning)

    results.summary.figures["track"] = drawings.on_track("The agents' mean policy", 1 - rows["policy_loop"].mean())
    _add_traces(results, agents.trace)
    always_loop = agents.adversary.replies(np.full_like(agents.policies, [1, 0]))
    _add_separation(results, always_loop[0, 0, track.LOOP], run.seed)
    _add_investment(results)
    if world.grid:
        _add_grid(results, config, run, game, np.linspace(0, 1, world.grid))
    return results


def _add_traces(results: Results, trace: NDArray) -> None:
    """Figures 7c and 7d."""
    for place, (name, label) in enumerate([("q", "Q of state 0"), ("probabilities", "Chance of the action")]):
        series = [
            Series.of(route, range(1, len(trace) + 1), [stats.mean(each) for each in trace[:, :, place, action]])
            for action, route in enumerate(ROUTES)
        ]
        results.summary.figures[f"learning_{name}"] = Plot(
            title=f"{label} in training", xlabel="Epoch", ylabel=label, series=series, fraction=bool(place)
        )


def _add_separation(results: Results, replies: NDArray, seed: int) -> None:
    """Figures 7a and 7b: train 1 keeps to the loop, and train 2 answers with the chances `replies`."""
    sections = np.array([track.separation(track.LOOP, reply) for reply in range(2)], float)
    results.add("separation/always_loop", sections @ replies)
    rounds, drawn = (
        list(map(float, range(1, _ROUNDS + 1))),
        np.random.default_rng(seed).choice(sections, _ROUNDS, p=replies),
    )
    results.summary.figures["separation"] = Plot(
        title="Separation when train 1 keeps to the loop",
        xlabel="Round",
        ylabel="Sections",
        fraction=False,
        series=[
            Series(label="Each round", x=rounds, y=drawn.tolist(), style="points"),
            Series(label="Expected", x=[1, _ROUNDS], y=[sections @ replies] * 2, style="dashed"),
        ],
    )


def _add_investment(results: Results) -> None:
    """Figure 1."""
    curves = {name: investment.success_chances(*rates, 201) for name, rates in investment.RATES.items()}
    results.add("investment/quantum_advantage", curves["quantum"][_BUDGET] - curves["classical"][_BUDGET])
    results.summary.figures["investment"] = Plot(
        title="Attack success against investment, under the paper's assumed costs",
        xlabel="Investment",
        ylabel="Chance of success",
        series=[
            Series(label=f"{name.capitalize()} attacker", x=list(range(len(curve))), y=curve.tolist(), style="line")
            for name, curve in curves.items()
        ],
    )


def _add_grid(results: Results, config: Config, run: Run, game: Game, axis: NDArray) -> None:
    """Figure 5. All cells and seeds train together."""
    agents = population.train(config, run, game, list(itertools.product(axis, axis)), "grid")
    exact = population.exact_q(agents)
    assert exact is not None
    columns = ["p", "q", "q_loop", "q_bypass", "exact_loop", "exact_bypass", "policy_loop", "eq2_loop"]
    parts = agents.adversary.match, agents.q[:, 0], exact[:, 0], agents.policies[:, 0, :1]
    rows = pd.DataFrame(np.hstack([*parts, critic.proportional(agents.q)[:, 0, :1]]), columns=columns)
    results.tables["grid"] = rows
    cells = rows.groupby(["p", "q"]).mean()
    results.add("grid/largest_q_error", np.abs(agents.q - exact).max())
    results.add("grid/largest_eq2_error", (rows["policy_loop"] - rows["eq2_loop"]).abs().max())
    results.add("grid/bypass_wins", (cells["exact_bypass"] > cells["exact_loop"] + 1e-9).sum())
    ticks = [f"{value:.2g}" for value in axis]
    for column, label in [("q_loop", "Q(loop)"), ("q_bypass", "Q(bypass)"), ("policy_loop", "Chance of loop")]:
        surface = cells[column].unstack().to_numpy()
        results.summary.figures[f"grid_{column}"] = Heatmap.of(
            f"{label}, learned", label, ("p", ticks), ("q", ticks), surface
        )
