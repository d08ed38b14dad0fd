"""`experiment=railway` and `experiment=hijack`, and the same study in a game of the user's own."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from secml_suite.errors import UserError
from secml_suite.results import Results
from secml_suite.settings import Fraction, Settings, imported
from secml_suite.studies.two_train import drawings, population, track
from secml_suite.studies.two_train.game import Game
from secml_suite.studies.two_train.hijack import Hijack
from secml_suite.training.run import Run


class Railway(Settings):
    kappa: Fraction
    gamma: Annotated[float, Field(ge=0, lt=1)]
    match: Fraction


class RailwayConfig(population.Config):
    world: Railway


class HijackConfig(population.Config):
    world: Hijack


def _names_a_function(world: dict[str, Any]) -> dict[str, Any]:
    imported(str(world.get("_target_")))
    return world


class OwnConfig(population.Config):
    world: Annotated[dict[str, Any], AfterValidator(_names_a_function)]


def _played(config: RailwayConfig | OwnConfig, run: Run, game: Game, match: float) -> tuple[Results, np.ndarray]:
    agents = population.train(config, run, game, [[match]])
    results, rows = population.results_of(agents, config.world)
    if game.replies > 1:
        population.add_worst_case(results, rows, agents)
    population.add_value(results, rows, population.optimum(agents))
    population.add_resources(results, agents, config.learning)
    return results, agents.policies


def railway(config: RailwayConfig, run: Run) -> Results:
    game = track.railway(config.world.kappa, config.world.gamma)
    results, policies = _played(config, run, game, config.world.match)
    results.summary.figures.update(drawings.railway(game, policies[0]))
    return results


def own_world(config: OwnConfig, run: Run) -> Results:
    """`world._target_` names a function that takes the other `world` keys and returns a `Game`."""
    options = dict(config.world)
    game = imported(options.pop("_target_"))(**options)
    if not isinstance(game, Game):
        raise UserError(f"world._target_ must return a Game, not {type(game).__name__}")
    return _played(config, run, game, 1.0)[0]


def hijack(config: HijackConfig, run: Run) -> Results:
    world, game = config.world, config.world.game()
    agents = population.train(config, run, game)
    results, rows = population.results_of(agents, world)
    population.add_value(results, rows, ("value/bayes", world.value()))
    results.add("value/two_in_five", world.value(lambda tick, alarms: np.bitwise_count(alarms & 0b11111) >= 2))
    population.add_resources(results, agents, config.learning)
    results.summary.figures["policy"] = drawings.hijack(game, agents.policies)
    return results
