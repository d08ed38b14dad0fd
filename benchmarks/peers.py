"""Our code beside stock libraries on the same work, interleaved. With --write, docs/performance.md gets the table."""

from unittest import mock

import modulation_peers
import numpy as np
import pennylane as qml
import timing
import torch

from secml_suite.runner.plan import planner
from secml_suite.studies.two_train import track
from secml_suite.studies.two_train.adversaries import Adversary
from secml_suite.studies.two_train.learner import Learner

AGENTS, SAMPLED, STEPS = 1210, 5, 200


def circuits():
    """121 cells × 10 seeds. The peer updates a few of the agents, since each costs it the same."""
    with planner() as plans:
        config = plans.job([plans.parse("experiment=two_train")]).study()[1]
    game, start = track.two_train(), torch.rand(AGENTS, 2, dtype=torch.float64) + 0.5
    adversary = Adversary(game, config.adversary, np.ones((AGENTS, 2)))
    learner = Learner(config.agent.actor(AGENTS, game), config.agent, adversary, config.learning)
    learner.configure_optimizers()
    targets = torch.randn(AGENTS, 1, 2, dtype=torch.float64).softmax(2)

    def ours():
        learner.actor.angles.data.copy_(start)
        for _ in range(STEPS):
            learner.update(config.agent, targets, torch.ones(()), 0.4)
        return learner.actor.angles[:SAMPLED].detach()

    @qml.qnode(qml.device("default.qubit"))
    def circuit(angles):
        qml.RX(angles[0], 0)
        qml.RY(angles[1], 0)
        return qml.probs()

    def stock():
        agents = [angles.clone().requires_grad_() for angles in start[:SAMPLED]]
        for angles, target in zip(agents, targets, strict=False):
            optimizer = torch.optim.SGD([angles], 0.4)
            for _ in range(STEPS):
                optimizer.zero_grad()
                (circuit(angles) - target[0]).square().sum().backward()
                optimizer.step()
        return torch.stack(agents).detach()

    with mock.patch("secml_suite.hardware.has_bfloat16", return_value=False):  # both sides use float64
        name, quality = f"Circuit updates, {AGENTS:,} agents", lambda rounds: f"Σθ = {rounds[-1].sum():.9f}"
        return timing.compare(name, "One QNode call each", ours, stock, quality, weight=AGENTS / SAMPLED)


if __name__ == "__main__":
    timing.quiet()
    header = ["Work", "Peer", "Our speed-up", "Over the peer in bfloat16", "Result, ours against the peer's"]
    timing.publish("peers", header, [circuits(), *modulation_peers.rows()])
