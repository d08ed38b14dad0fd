"""The LightningModule of a population of agents: play, learn Q, and fit the actor to the policy that Q implies."""

import pytorch_lightning as pl
import torch
from torch import Tensor

from secml_suite.attacks.gradient import falling_steps
from secml_suite.hardware import numpy_generator
from secml_suite.studies.two_train import play
from secml_suite.studies.two_train.actors import Actor, Table
from secml_suite.studies.two_train.adversaries import Adversary
from secml_suite.studies.two_train.agents import Fitted, Tabular
from secml_suite.studies.two_train.critic import Critic, Learning


class Learner(pl.LightningModule):
    """Play never depends on the actor, so with one seed all actors have the very same experience.

    `q_learning` always learns beside the `critic` that the rule needs. `trace` is [epochs, agents, 2, actions]:
    its Q and the actor's policy in the first state.
    """

    crowds: Tensor
    trace: Tensor

    def __init__(self, actor: Actor, agent: Fitted | Tabular, adversary: Adversary, learning: Learning) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.actor, self.agent, self.adversary, self.learning = actor, agent, adversary, learning
        self.game = game = adversary.game
        shape = actor.agents, game.observations, len(game.actions)
        self.critic = self.q_learning = Critic((*shape, 1), game.gamma, learning)
        if learning.rule == "minimax":
            self.critic = Critic((*shape, game.replies), game.gamma, learning)
        self.register_buffer("crowds", torch.zeros(actor.agents, len(game.states) + 1, dtype=torch.int64))
        self.crowds[:, -1] = learning.games
        self.register_buffer("trace", torch.zeros(learning.epochs, actor.agents, 2, len(game.actions)))

    def train_dataloader(self) -> list[int]:
        return [0]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        adam = isinstance(self.agent, Fitted) and self.agent.optimizer == "adam"
        # A short memory of the gradients' size, since those of the cross-entropy span many orders.
        parameters = self.actor.parameters()
        self.optimizer = torch.optim.Adam(parameters, betas=(0.8, 0.9)) if adam else torch.optim.SGD(parameters)
        return self.optimizer

    def play(self, progress: float) -> None:
        rng = numpy_generator()
        policies = self.critic.policies()
        replies = self.adversary.replies(policies, progress)
        behaviour = policies + self.learning.exploration * (1 / len(self.game.actions) - policies)
        crowds = self.crowds.numpy()
        for _ in range(self.learning.steps):
            experience, crowds[:] = play.step(self.game, crowds, behaviour, replies, rng)
            for critic in dict.fromkeys((self.q_learning, self.critic)):
                critic.learn(experience)

    def update(self, agent: Fitted, targets: Tensor, weights: Tensor, rate: float) -> None:
        """One gradient step of every agent. Their losses are summed, so each moves as it would alone."""
        chances = self.actor.measured()
        if agent.loss == "squared":
            losses = (chances - targets).square()
        else:
            losses = -targets * (chances + 1 / (getattr(agent, "shots", None) or 1e9)).log()
        self.optimizer.zero_grad()
        (losses * weights).sum().backward()
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.step()

    def training_step(self, _: int) -> None:
        self.play(self.current_epoch / self.learning.epochs)
        targets = torch.from_numpy(self.critic.policies())
        visited = (self.critic.visits.sum((2, 3)) > 0).double()[..., None]
        weights = visited / visited.sum(1, keepdim=True)
        if isinstance(self.agent, Fitted):
            final = self.agent.final_steps * (self.current_epoch + 1 == self.learning.epochs)
            for share in [1.0] * self.agent.steps + falling_steps(final):
                self.update(self.agent, targets, weights, share * self.agent.rate)
        elif isinstance(self.actor, Table):
            self.actor.chances.copy_(targets)
        with torch.no_grad():
            policies, first = self.actor.policies(), self.game.seen[0]
            self.trace[self.current_epoch] = torch.stack([self.q_learning.q[:, first, :, 0], policies[:, first]], 1)
            self.log("policy_error", ((policies - targets).abs() * weights).sum() / 2 / len(targets))
