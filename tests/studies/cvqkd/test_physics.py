import helpers
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from secml_suite.studies.cvqkd import estimation
from secml_suite.studies.cvqkd.bayes import BayesDetector
from secml_suite.studies.cvqkd.blocks import Blocks
from secml_suite.studies.cvqkd.key_rate import key_rate
from secml_suite.studies.cvqkd.link import KINDS, generator, transmit

CONFIG = helpers.configured("experiment=cvqkd")[1]
LINK, EVE = CONFIG.link, CONFIG.eve


def link(**changes):
    return LINK.model_copy(update=changes)


def sums(link, kind, pulses, rng):
    y, x, mask, _ = transmit(link, EVE.shares(kind, pulses, rng), pulses, rng)
    return estimation.pair_sums(x, y, mask)


def test_key_rates_match_the_reference():
    for row in pd.read_csv(helpers.ROOT / "tests/reference/key_rates.csv").itertuples():
        devices = link(
            modulation_variance=row.Va_snu,
            efficiency=row.eta,
            electronic_noise=row.vel_snu,
            reconciliation=row.beta,
            detection=row.detection,
        )
        found = key_rate(devices, row.T, row.xi_snu_channel_input)
        assert found == pytest.approx((row.I_AB, row.chi_BE, row.key_signed), abs=1e-9, rel=0), row.name


@given(st.sampled_from(["homodyne", "heterodyne"]), st.floats(0.1, 100), st.floats(0.05, 1))
def test_the_key_falls_with_noise_and_keeps_under_the_repeaterless_bound(detection, variance, efficiency):
    t, noise = np.linspace(0, 0.999, 30)[:, None], np.linspace(0, 1, 11)
    key = key_rate(link(detection=detection, modulation_variance=variance, efficiency=efficiency), t, noise).key
    assert key.shape == (30, 11)
    assert (np.diff(key) <= 1e-9).all()
    assert (key <= -np.log2(1 - t) + 1e-9).all()


@given(st.floats(0.01, 1), st.floats(0, 0.95))
def test_the_closed_forms_are_eq_15_and_18(p, lam):
    eve, t, va, xi = EVE.model_copy(update={"p": p, "lam": lam}), LINK.transmittance, 10, 0.1
    assert estimation.apparent(LINK, eve, "two_point") == pytest.approx((p**2 * t, (va + xi) / p - va))
    square = (1 - lam**1.5) ** 2
    noise = va * (1 - 9 * lam + 16 * lam**1.5 - 9 * lam**2 + lam**3) + 9 * xi * (1 - lam - lam**2 + lam**3)
    expected = 4 * square / (9 * (1 - lam) ** 2) * t, noise / (8 * square)
    assert estimation.apparent(LINK, eve, "uniform") == pytest.approx(expected)


@pytest.mark.parametrize("detection", ["homodyne", "heterodyne"])
@pytest.mark.parametrize(("kind", "share", "noise"), [(0, 1, 0.1), (1, 0.81, 1.2222), (2, 0.89907, 0.11042)])
def test_estimates_on_simulated_pulses_find_the_closed_forms(kind, share, noise, detection):
    own = link(disclosed=1, detection=detection)
    found = estimation.estimate(own, sums(own, KINDS[kind], 2_000_000, generator(kind)), failure=1e-3)
    assert found.transmittance.low < share * LINK.transmittance < found.transmittance.high
    assert found.excess_noise.low < noise < found.excess_noise.high < found.excess_noise.low + 0.13
    assert found.key_rate.low < key_rate(own, share * LINK.transmittance, noise).key < found.key_rate.high


def test_the_intervals_cover_and_tend_to_eq_5():
    rng, slope = generator(0), (LINK.gain * LINK.transmittance) ** 0.5
    found = np.array([estimation.regress(sums(link(disclosed=1), "normal", 30, rng), 0.05) for _ in range(2000)])
    truth = np.array([slope, LINK.vacuum + slope**2 * LINK.excess_noise])
    assert ((found[..., 1] < truth) & (truth < found[..., 2])).mean(0) == pytest.approx([0.95, 0.95], abs=0.015)
    m = 1e7
    slope, noise = estimation.regress([m, 10 * m, 0, m], 1e-10)
    assert slope.high == pytest.approx(6.467 / (10 * m) ** 0.5, rel=1e-3)
    assert noise.high - 1 == pytest.approx(6.467 * (2 / m) ** 0.5, rel=3e-3)


def test_a_block_depends_on_its_number_alone_and_hides_what_is_not_disclosed():
    blocks = Blocks(LINK, EVE, 32, (0, 0))
    many = blocks[torch.arange(30)]
    assert blocks[torch.tensor([7, 2])].equal(many[[7, 2]])
    assert not Blocks(LINK, EVE, 32, (0, 1))[torch.arange(30)].equal(many)
    assert (many[:, 1] != 0).equal(many[:, 2] == 1)
    assert [many[:, 2].mean(), many[:, 3].std()] == pytest.approx([0.1, 0.01], rel=0.05)


def test_eve_holds_each_draw_for_a_burst():
    shares = EVE.model_copy(update={"burst": 7}).shares("uniform", 20, generator(0))
    assert np.flatnonzero(np.diff(shares)).tolist() == [6, 13]


@pytest.mark.parametrize(("burst", "drift_db", "lam"), [(1, 0, 0.8), (1, 0, 0.0), (5, 0, 0.3), (16, 1.5, 0.5)])
def test_the_likelihood_equals_numerical_integration(burst, drift_db, lam):
    own, eve = (
        link(disclosed=0.5, drift_db=drift_db, distance_km=10),
        EVE.model_copy(update={"burst": burst, "lam": lam}),
    )
    block = Blocks(own, eve, 4, (0,))[torch.tensor([2])]
    y, x, mask, g = block[0].flatten(1).double().numpy()
    starts = np.arange(0, 16, burst)

    def bursts(share):
        gain = g * 0.7 * own.transmittance * share
        deviation = (g + gain * (0.1 + 10 * (1 - mask)) + 0.01) ** 0.5
        return np.multiply.reduceat(stats.norm.pdf(y, gain**0.5 * x, deviation) * (2 * np.pi) ** 0.5, starts)

    def classes(db):
        drift = 10 ** (db / 10)
        uniform = integrate.quad_vec(lambda share: bursts(drift * share), lam, 1, epsrel=1e-6)[0] / (1 - lam)
        return np.prod([bursts(drift), 0.9 * bursts(drift) + 0.1 * bursts(0), uniform], 1)

    expected = (
        integrate.quad_vec(classes, -drift_db, drift_db, epsrel=1e-4)[0] / (2 * drift_db) if drift_db else classes(0)
    )
    assert BayesDetector(own, eve, 16)(block)[0].numpy() == pytest.approx(np.log(expected), abs=2e-3)


@pytest.mark.parametrize(("disclosed", "km", "limit"), [(0, 30, 0.933), (0.1, 55, 0.837), (1, 55, 0.977)])
def test_the_bayes_detector_reaches_the_known_limits(disclosed, km, limit):
    own = link(disclosed=disclosed, distance_km=km)
    blocks, detector = Blocks(own, EVE, 96, (1,)), BayesDetector(own, EVE, 96**2)
    logs = torch.cat([detector(blocks[index]) for index in torch.arange(900).split(20)]).numpy()
    right, confidence = logs.argmax(1) == np.arange(900) % 3, special.softmax(logs, 1).max(1)
    error = (limit * (1 - limit) / 900) ** 0.5
    assert [right.mean(), confidence.mean()] == pytest.approx([limit, limit], abs=3 * error)
