import numpy as np
import pytest
import torch
from scipy import fft

from secml_suite.pulses import root_raised_cosine
from secml_suite.studies.modulation import simulator
from secml_suite.studies.modulation.augment import augment
from secml_suite.studies.modulation.baseline import cumulants


def rng():
    return np.random.default_rng(0)


def as_complex(frames):
    return np.asarray(frames[:, 0] + 1j * frames[:, 1])


def power_spectrum(z):
    return np.mean(np.abs(fft.fft(z * np.hanning(z.shape[1]))) ** 2, axis=0)


@pytest.mark.parametrize("name", simulator.CLASSES)
@pytest.mark.parametrize("snr_db", [-20, 0, 18])
def test_snr_labels_are_true(name, snr_db):
    signal = as_complex(simulator.simulate(name, 300, 200, rng()))
    noise = as_complex(simulator.simulate(name, snr_db, 200, rng())) - signal
    assert np.mean(np.abs(signal) ** 2, axis=1) == pytest.approx(1, abs=1e-4)
    assert -10 * np.log10(np.mean(np.abs(noise) ** 2)) == pytest.approx(snr_db, abs=0.1)


@pytest.mark.parametrize(
    ("name", "c20", "c40", "c42"),
    [
        ("BPSK", 1, 2, -2),
        ("QPSK", 0, 1, -1),
        ("8PSK", 0, 0, -1),
        ("PAM4", 1, 1.36, -1.36),
        ("QAM16", 0, 0.68, -0.68),
        ("QAM64", 0, 0.619, -0.619),
    ],
)
def test_cumulants_after_the_matched_filter_match_theory(name, c20, c40, c42):
    pulse = root_raised_cosine(fft.fftfreq(256) * simulator.SAMPLES_PER_SYMBOL)
    symbols = fft.ifft(fft.fft(simulator.transmit(name, 2000, rng())) * pulse)[:, ::8].ravel()
    found = cumulants(symbols)
    assert np.mean(np.abs(symbols) ** 2) == pytest.approx(1, abs=0.02)
    assert (abs(found[0]), abs(found[1]), found[3]) == pytest.approx((c20, c40, c42), abs=0.02)


def test_the_roll_off_bounds_the_bandwidth():
    spectrum = power_spectrum(as_complex(simulator.simulate("QPSK", 300, 500, rng())))
    frequency = np.abs(fft.fftfreq(128)) * 16
    assert spectrum[frequency > 1.35 + 0.3].sum() < 1e-4 * spectrum.sum()
    assert spectrum[frequency == 1].mean() / spectrum[frequency < 0.6].mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(("name", "most"), [("CPFSK", np.pi / 16), ("GFSK", 0.1), ("WBFM", None)])
def test_frequency_modulations_have_a_constant_envelope(name, most):
    z = simulator.transmit(name, 200, rng())
    steps = np.abs(np.angle(z[:, 1:] * z[:, :-1].conj()))
    assert np.abs(z) == pytest.approx(1, abs=1e-5)
    assert steps.max() == pytest.approx(most, rel=0.01) if most else 1 < steps.max() <= 2 * np.pi * 75 / 200


def test_single_sideband_has_one_and_keeps_it_under_augmentation():
    frames = simulator.simulate("AM-SSB", 300, 500, rng())
    for each in (frames, augment(torch.from_numpy(frames), ["rotate", "reverse"]).numpy()):
        z = as_complex(each)
        assert (np.angle((z[:, 1:] * z[:, :-1].conj()).sum(1)) > 0).mean() > 0.9


def test_fading_is_rician_with_unit_mean_power():
    frequency = np.array([0.0, 0.11, -0.23])
    response = simulator.fading(40_000, frequency, rng())
    paths = response @ np.linalg.inv(np.exp(-2j * np.pi * simulator.PATH_DELAYS[:, None] * frequency))
    power = np.abs(paths) ** 2
    assert np.mean(np.abs(response) ** 2, axis=0) == pytest.approx(1, abs=0.02)
    assert np.sqrt(power.mean(0) / power[:, 0].mean()) == pytest.approx([1, 0.8, 0.3], abs=0.01)
    assert power.var(0) / power.mean(0) ** 2 == pytest.approx((2 * 4 + 1) / (4 + 1) ** 2, abs=0.015)


def test_carrier_offsets_are_uniform_up_to_500_hz():
    z = simulator.propagate(np.ones((2000, 256), np.complex64), rng())
    hertz = np.angle((z[:, 16:] * z[:, :-16].conj()).sum(1)) / 16 / (2 * np.pi) * 200e3
    assert np.quantile(hertz, [0.001, 0.25, 0.75, 0.999]) == pytest.approx([-500, -250, 250, 500], abs=25)
