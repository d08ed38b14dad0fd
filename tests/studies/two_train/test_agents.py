import copy

import helpers
import numpy as np
import pennylane as qml
import pytest
import torch

from secml_suite.errors import UserError
from secml_suite.studies.two_train import circuits, learner

CIRCUITS = {
    "one_qubit": lambda noise=0: circuits.OneQubit(3, [1], 2, noise),
    "multiplexed": lambda noise=0: circuits.Multiplexed(2, [3, 2], 3, noise),
    "basis": lambda noise=0: circuits.Layered(2, [3], 3, noise, 2, "basis"),
    "amplitude": lambda noise=0: circuits.Layered(2, [2, 2], 2, noise, 1, "amplitude"),
}


@pytest.mark.parametrize("name", CIRCUITS)
def test_the_broadcast_circuit_equals_each_agents_whole_circuit_on_each_observation(name):
    circuit = CIRCUITS[name]()
    circuit.angles.data.uniform_(0, 6)

    @qml.qnode(qml.device("default.qubit"))
    def whole(agent, seen):
        if name != "one_qubit":
            vector = circuit.one_hots()[seen].numpy() if name == "amplitude" else np.eye(circuit.observations)[seen]
            qml.AmplitudeEmbedding(vector, range(circuit.state_qubits), pad_with=0, normalize=True)
        circuit.gates(circuit.angles[agent].detach())
        return qml.probs(wires=circuit.action_wires)

    for (agent, seen, action), chance in np.ndenumerate(circuit.policies().detach().numpy()):
        read = np.asarray(whole(agent, seen))
        assert chance == pytest.approx((read if len(read) == 2 else [read[0] + read[1], read[2], read[3]])[action])


def test_the_noise_is_pennylanes_depolarising_channel_after_each_gate():
    circuit = CIRCUITS["one_qubit"](0.2)

    @qml.qnode(qml.device("default.mixed", wires=1))
    def noisy(angles):
        for gate, angle in zip((qml.RX, qml.RY), angles, strict=True):
            gate(angle, 0)
            qml.DepolarizingChannel(0.75 * 0.2, 0)
        return qml.probs()

    assert circuit.policies()[0, 0].tolist() == pytest.approx(noisy(circuit.angles[0].tolist()))


@pytest.mark.parametrize("name", CIRCUITS)
@pytest.mark.parametrize(
    ("device", "shots", "error"), [("lightning.qubit", None, 1e-9), ("default.qubit", 10**6, 0.01)]
)
def test_other_devices_and_finite_shots_give_the_same_gradients(name, device, shots, error):
    exact = CIRCUITS[name](0.01)
    other, weights = copy.deepcopy(exact), torch.randn(exact.agents, exact.observations, exact.actions)
    other.device, other.shots = device, shots
    for circuit in (exact, other):
        (circuit.measured() * weights).sum().backward()
    assert (exact.angles.grad - other.angles.grad).abs().max() < error < exact.angles.grad.abs().max()
    assert shots is None or not other.measured().equal(other.measured())


def test_agents_that_train_together_move_as_with_one_qnode_call_each(tmp_path, monkeypatch):
    calls, update = [], learner.Learner.update

    def noted(self, agent, targets, *rest):
        calls.append((self.actor.angles.detach().clone(), targets[:, 0]))
        update(self, agent, targets, *rest)

    @qml.qnode(qml.device("default.qubit"))
    def single(angles):
        qml.RX(angles[0], 0)
        qml.RY(angles[1], 0)
        return qml.probs()

    monkeypatch.setattr(learner.Learner, "update", noted)
    trained = helpers.run_study(tmp_path, "experiment=two_train", "scale=smoke").model.angles
    for agent, angles in enumerate(calls[0][0]):
        for _, targets in calls:
            angles = angles.detach().requires_grad_()
            angles = angles - 0.4 * torch.autograd.grad((single(angles) - targets[agent]).square().sum(), angles)[0]
        torch.testing.assert_close(angles, trained[agent])


def test_the_whole_grid_learns_q_and_eq_2(tmp_path):
    found = helpers.values(helpers.run_study(tmp_path, "experiment=two_train", "world.grid=11", "learning.seeds=2"))
    assert found["grid/largest_q_error"] < 0.1
    assert found["grid/largest_eq2_error"] < 0.01
    assert [found["q/loop"], found["q/bypass"], found["policy/loop"]] == pytest.approx([2.105, 1.905, 0.525], abs=0.02)


def test_the_railways_circuit_is_near_minimax_where_q_learning_is_not(tmp_path):
    found = helpers.values(helpers.run_study(tmp_path, "experiment=railway"))
    assert 6.5 <= found["value/worst_case_median"] <= found["value/minimax"]
    assert found["value/worst_case_q_learning"] == pytest.approx(4.878, abs=0.1)


def test_the_hijacks_circuit_beats_the_best_simple_rule(tmp_path):
    found = helpers.values(helpers.run_study(tmp_path, "experiment=hijack", "learning.seeds=3"))
    assert 12.9 <= found["value/agent"] <= found["value/bayes"]


def test_after_the_adversary_switches_q_follows(tmp_path):
    results = helpers.run_study(tmp_path, "experiment=two_train", "adversary=switching", "agent=q_learning")
    loop = results.summary.figures["learning_q"].series[0].y
    assert [loop[49], loop[-1]] == pytest.approx([3.636, 2.105], abs=0.1)


@pytest.mark.parametrize(
    "text",
    [
        "two_train world.p=1 world.q=1 world.gamma=1",
        "two_train world.loop_reward=-4 world.bypass_reward=-2 agent.shots=100 agent.noise=0.01",
        "two_train adversary=insider agent=layered agent.encoding=basis learning.rule=softmax",
        "two_train agent=network adversary=best_response learning.rule=minimax",
        "railway agent=layered agent.layers=1 adversary=mimic learning.rule=proportional",
        "railway agent=minimax_q adversary=insider world.kappa=0",
        "hijack agent=network world.ticks=1 world.memory=1",
    ],
)
def test_edge_cases_give_no_nan_and_the_stored_agent_acts_the_same(tmp_path, text):
    results = helpers.run_study(tmp_path, "scale=smoke", *f"experiment={text}".split())
    assert np.isfinite(list(helpers.values(results).values())).all()
    loaded = helpers.reloaded(results, tmp_path)
    seen = torch.tensor(list(np.ndindex(loaded.sizes)))
    torch.testing.assert_close(loaded(seen).exp().double(), results.model.policies()[0], atol=1e-6, rtol=0)
    with pytest.raises(UserError, match="whole numbers"):
        loaded(seen + 100)


def test_rivals_have_the_very_same_experience(tmp_path):
    tables = [
        helpers.run_study(tmp_path / agent, "experiment=railway", "scale=smoke", f"agent={agent}").tables["agents"]
        for agent in ("multiplexed", "network", "minimax_q")
    ]
    assert all(table["worst_case_table"].equals(tables[2]["worst_case"]) for table in tables)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agent=one_qubit", "holds one choice"),
        ("agent.device=nope", "cannot open"),
        ("agent=layered agent.layers=9999", "4 GB"),
    ],
)
def test_an_agent_that_cannot_work_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        helpers.run_study(tmp_path, "experiment=railway", *text.split())
