import helpers
import numpy as np
import pytest
import torch

from secml_suite.studies.pue import claims, sensing, state
from secml_suite.studies.pue.topology import Attacker, Topology, Transmitters

NETWORK = helpers.configured("experiment=pue")[1].network
CALM = NETWORK.model_copy(
    update={"link_jitter_db": 0, "power_jitter_db": 0, "noise_jitter_db": 0, "interferer_activity": 0, "rician_k": 1e9}
)


def test_cumulants_of_the_constellations():
    for points, expected in zip(sensing.constellations(), [(-2, -2), (1, -1), (0, -1), (-0.68, -0.68)], strict=True):
        symbols = torch.from_numpy(3 * points).repeat_interleave(4)
        found = state.cyclic_cumulants(symbols)
        assert found[:, 0].tolist() == pytest.approx(expected, abs=1e-9)  # this QPSK lies on the axes: +1
        assert found[:, 1].abs().max() < 1e-9


def test_noise_has_no_cumulants_and_a_waveform_has_them_at_its_symbol_rate():
    assert state.cyclic_cumulants(torch.randn(400_000, dtype=torch.complex64)).abs().max() < 0.03
    assert state.cyclic_cumulants(sensing._recordings()[0, 0])[1, 1].abs() > 0.3


def test_bandwidth_prediction_and_assignment_cost():
    slots = np.arange(8.0)
    assert state.prediction_errors(2 * slots**2 - slots) == pytest.approx(0)
    assert state.prediction_errors(np.array([1.0, 5, 2, 7])) == pytest.approx([7 - (3 * 2 - 3 * 5 + 1)])
    assert state.assignment_cost(np.array([-1, 1.5, 9]), 3) == pytest.approx([0, 2 / 3, 8])
    assert state.stat(np.array([1, np.nan, 5])) == pytest.approx([1, 5, 3, 2, 4])


def test_reports_get_through_as_eq_15_says():
    through = sensing.deliveries(NETWORK, 300, np.random.default_rng(0))
    assert through[:, :, 0].all()
    assert through[:, :, 1:].sum(2).mean() / 32 == pytest.approx(10 * 0.95 / 32 * (1 - 1 / 32) ** 9, rel=0.01)


def test_the_drawn_energies_are_those_of_the_waveforms():
    senders = Transmitters(np.full((60, 6, 11), 3.0), np.ones(60, int), np.ones(60))
    seen = sensing.observe(CALM, senders, senders, np.random.default_rng(0))
    measured, snr = seen.samples.abs().square().view(60, 6, 8, 256).mean(3).numpy(), 10**0.3
    for energy in (seen.energy, measured):
        assert energy.mean() == pytest.approx(1 + snr, rel=0.01)
        assert energy.var() == pytest.approx((1 + 2 * snr) / 256, rel=0.15)


def test_the_topology_has_the_stated_snr_and_shadowing():
    places = [Topology.draw(NETWORK, 1, np.random.default_rng(seed)) for seed in range(8)]
    place = places[0]
    assert np.median(place.primaries.gain_db[range(60), np.arange(60) // 10]) == pytest.approx(0, abs=1e-9)
    assert 0.6 <= place.primaries.duty.min() < place.primaries.duty.max() <= 0.9
    assert (place.cells_by_distance()[:, 0] == place.victims // 10).all()
    far = [
        (each.near_gain_db - each.primaries.gain_db[each.victims])[range(60), each.cells_by_distance()[:, -1]]
        for each in places
    ]
    assert np.std(far) == pytest.approx(6 * (2 * (1 - np.exp(-0.2))) ** 0.5, rel=0.05)


def test_what_each_level_of_attacker_matches():
    rng = np.random.default_rng(0)
    place = Topology.draw(NETWORK, 1, rng)
    victims = place.primaries[place.victims]
    for level, deviation_db, copies in [
        ("naive", 10 / 3**0.5, False),
        ("power", 1, False),
        ("mimic", 1, True),
        ("identical", 0, True),
    ]:
        own = place.emulators(level, rng)
        first, second = (np.median(each.gain_db[range(60), place.homes], 1) for each in (own, victims))
        assert np.std(first - second) == pytest.approx(deviation_db, rel=0.25)
        assert (own.modulation == victims.modulation).all() == (own.duty == victims.duty).all() == copies
    assert [place.forgers(level)[0].sum() for level in ("mimic", "collude")] == [1, 60]


def test_a_seed_repeats_its_claims_and_splits_share_none():
    first, again, other = (
        claims.simulate.__wrapped__(NETWORK, Attacker(level="mimic", share=0.1), 1, 2, 0, part) for part in (0, 0, 1)
    )
    assert first.states.shape == (24, 6, 21)
    assert (first.states == again.states).all()
    assert not np.isin(first.states[:, 0, 2], other.states[:, 0, 2]).any()
