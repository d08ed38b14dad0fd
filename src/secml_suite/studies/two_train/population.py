"""Training a population of agents in any game, and scoring each of them exactly."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray

from secml_suite import stats
from secml_suite.results import Results, Summary, Text, fingerprint
from secml_suite.settings import Settings
from secml_suite.studies.two_train import critic, solver
from secml_suite.studies.two_train.actors import Actor
from secml_suite.studies.two_train.adversaries import Adversary, AdversarySettings
from secml_suite.studies.two_train.agents import AgentSettings
from secml_suite.studies.two_train.circuits import Circuit
from secml_suite.studies.two_train.game import Game
from secml_suite.training.run import Run


class Config(Settings):
    agent: AgentSettings
    adversary: AdversarySettings
    learning: critic.Learning


@dataclass
class Population:
    """`policies` are the actors', `tables` what they were fitted to, and `q` plain Q-learning's on the same play."""

    actor: Actor
    adversary: Adversary
    policies: NDArray
    tables: NDArray
    q: NDArray
    trace: NDArray

    def score(self, policies: NDArray) -> solver.Score:
        adversary = self.adversary
        return solver.score(adversary.game, policies, adversary.replies(policies), adversary.settings.leak)


def train(config: Config, run: Run, game: Game, match: ArrayLike = ((1.0,),), stage: str = "train") -> Population:
    """`learning.seeds` agents for each row of `match`, the chances with which a mimic copies each action."""
    from secml_suite.studies.two_train.learner import Learner  # late, so that checking a config needs no Lightning

    adversary = Adversary(game, config.adversary, np.repeat(np.asarray(match), config.learning.seeds, axis=0))
    actor = config.agent.actor(len(adversary.match), game)
    learner = Learner(actor, config.agent, adversary, config.learning)
    replace(run, device=torch.device("cpu")).fit(learner, config.learning.epochs, stage)  # too small for a GPU
    with torch.no_grad():
        policies = actor.policies().detach().numpy()
    q = learner.q_learning.q.numpy()[..., 0]
    return Population(actor, adversary, policies, learner.critic.policies(), q, learner.trace.numpy())


def results_of(population: Population, world: object) -> tuple[Results, pd.DataFrame]:
    """Results without metrics yet, and a row an agent with the exact scores of it and its tabular rivals."""
    rivals = {
        "": population.policies,
        "_argmax": critic.greedy(population.policies),
        "_table": population.tables,
        "_q_learning": critic.greedy(population.q),
    }
    scores = {suffix: population.score(policies)._asdict() for suffix, policies in rivals.items()}
    rows = pd.DataFrame({name + suffix: column for suffix, score in scores.items() for name, column in score.items()})
    summary = Summary(data="simulator", test_set=fingerprint((world, population.adversary.settings, len(rows))))
    if isinstance(population.actor, Circuit):
        summary.figures["circuit"] = Text(title="The circuit, after the encoding", text=population.actor.drawing())
    return Results(summary, {"agents": rows}, population.actor, population.adversary.game.actions), rows


def add_chance(results: Results, name: str, rows: pd.DataFrame, column: str, **yardsticks: str) -> None:
    """The mean of exact probabilities, whose interval ends at 0 and 1."""
    found = np.clip(stats.mean(rows[column]), 0, 1).round(9)
    results.add(name, stats.Estimate(*found), fraction=True, examples=len(rows), **yardsticks)


def add_worst_case(results: Results, rows: pd.DataFrame, population: Population) -> None:
    game, limit = population.adversary.game, "value/minimax"
    yardsticks = {"limit": limit} if game.is_visible else {}
    results.add_mean("value/worst_case", rows, "worst_case", baseline="value/worst_case_table", **yardsticks)
    if yardsticks:
        results.add(limit, solver.minimax(game, population.adversary.settings.leak)[0])
    results.add("value/worst_case_median", stats.median(rows["worst_case"]), examples=len(rows))
    for rival in ("table", "q_learning", "argmax"):
        results.add_mean(f"value/worst_case_{rival}", rows, f"worst_case_{rival}")
    add_chance(results, "violation/worst_case", rows, "worst_case_violation")
    if (rows["value"] < rows["worst_case"] - 1e-6).any():
        results.summary.notes.append(
            "value/agent is below value/worst_case because a mimic sees each action, which the worst case's adversary "
            "does only with the chance adversary.leak."
        )


def add_value(results: Results, rows: pd.DataFrame, limit: tuple[str, float] | None) -> None:
    """The scores against the adversary of the training, beside the named optimum."""
    results.add_mean("value/agent", rows, "value", baseline="value/table", **({"limit": limit[0]} if limit else {}))
    if limit:
        results.add(*limit)
    for rival in ("table", "argmax"):
        results.add_mean(f"value/{rival}", rows, f"value_{rival}")
    add_chance(results, "violation/agent", rows, "violation")


def exact_q(population: Population) -> NDArray | None:
    """The optimal Q against an adversary that does not adapt, in a game that hides nothing."""
    adversary = population.adversary
    if adversary.adapts or not adversary.game.is_visible:
        return None
    return solver.optimal_q(adversary.game, adversary.replies(population.policies))


def optimum(population: Population) -> tuple[str, float] | None:
    """The best value against the adversary of the training."""
    game = population.adversary.game
    if not game.is_visible:
        return None
    if (q := exact_q(population)) is None:
        return "value/optimum", solver.minimax(game, population.adversary.settings.leak)[0]
    return "value/optimum", float(q[0, game.seen].max(1) @ game.start)


def add_resources(results: Results, population: Population, learning: critic.Learning) -> None:
    """The paper's table 1: what the actor takes, beside the numbers in a table of Q."""
    game = population.adversary.game
    counts: dict[str, float] = {**population.actor.resources(), "q_table": len(set(game.seen)) * len(game.actions)}
    if "gates" in counts:
        counts["gates_over_q_table"] = counts["gates"] / counts["q_table"]
    for name, count in (counts | {"transitions": learning.transitions}).items():
        results.add(f"resources/{name}", count)
