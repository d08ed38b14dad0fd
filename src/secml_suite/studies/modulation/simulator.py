"""RadioML's eleven modulations through a fading channel, with true SNR labels.

Signals are complex baseband at 200 kHz and 8 samples a symbol. Each frame is cut from the middle of a
buffer of twice its length, so that pulse shaping, delays and multipath are products of spectra.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from secml_suite.pulses import root_raised_cosine

CLASSES = ("8PSK", "AM-DSB", "AM-SSB", "BPSK", "CPFSK", "GFSK", "PAM4", "QAM16", "QAM64", "QPSK", "WBFM")
SNRS_DB = tuple(range(-20, 20, 2))
FRAME = 128
SAMPLE_RATE_HZ = 200e3
SAMPLES_PER_SYMBOL = 8
GFSK_BT = 0.35
GFSK_RAD_PER_SAMPLE = 0.1
CPFSK_INDEX = 0.5
FM_DEVIATION_HZ = 75e3
MAX_CARRIER_OFFSET_HZ = 500.0
MAX_RATE_OFFSET_HZ = 50.0
RICIAN_K = 4.0
PATH_DELAYS = np.array([0.0, 0.9, 1.7])
PATH_MAGNITUDES = np.array([1.0, 0.8, 0.3])

_BUFFER = 2 * FRAME
_SYMBOLS = _BUFFER // SAMPLES_PER_SYMBOL
_FREQUENCY = fft.fftfreq(_BUFFER)  # cycles a sample


def _square(side: int) -> NDArray:
    levels = np.arange(1 - side, side, 2)
    return (levels[:, None] + 1j * levels).ravel()


_ALPHABETS = {
    "BPSK": np.array([-1, 1]),
    "QPSK": _square(2),
    "8PSK": np.exp(2j * np.pi * np.arange(8) / 8),
    "PAM4": np.array([-3, -1, 1, 3]),
    "QAM16": _square(4),
    "QAM64": _square(8),
}


def _phasor(radians: NDArray) -> NDArray:
    single = radians.astype(np.float32)  # NumPy vectorises real float32 sines, but not complex exponentials
    return np.stack([np.cos(single), np.sin(single)], axis=-1).view(np.complex64)[..., 0]


def _complex_normal(rng: Generator, *shape: int) -> NDArray:
    return rng.standard_normal((*shape, 2), dtype=np.float32).view(np.complex64)[..., 0] * np.float32(0.5**0.5)


def _linear(alphabet: NDArray, n: int, rng: Generator) -> NDArray:
    symbols = rng.choice(alphabet / np.sqrt(np.mean(np.abs(alphabet) ** 2)), (n, _SYMBOLS))
    spectrum = np.tile(fft.fft(symbols.astype(np.complex64)), SAMPLES_PER_SYMBOL)
    pulse = SAMPLES_PER_SYMBOL * root_raised_cosine(_FREQUENCY * SAMPLES_PER_SYMBOL)
    return fft.ifft(spectrum * pulse.astype(np.float32))


def _frequency_shift(name: str, n: int, rng: Generator) -> NDArray:
    levels = rng.choice(np.array([-1, 1], np.float32), (n, _SYMBOLS)).repeat(SAMPLES_PER_SYMBOL, axis=1)
    if name == "CPFSK":
        return _phasor(np.pi * CPFSK_INDEX / SAMPLES_PER_SYMBOL * levels.cumsum(axis=1))
    gaussian = np.exp(-np.log(2) / 2 * (fft.rfftfreq(_BUFFER) * SAMPLES_PER_SYMBOL / GFSK_BT) ** 2)
    return _phasor(GFSK_RAD_PER_SAMPLE * fft.irfft(fft.rfft(levels) * gaussian).cumsum(axis=1))


def _speech(n: int, rng: Generator) -> NDArray:
    """Analytic audio, peak at most 1: three formants, at a loudness that runs from a pause to a shout."""
    hertz = rng.uniform([250, 900, 2200], [850, 2200, 3400], (n, 3))
    weights = rng.rayleigh([1.0, 0.4, 0.15], (n, 3))
    weights *= 10 ** rng.uniform(-3, 0, (n, 1)) / weights.sum(axis=1, keepdims=True)
    radians = (2 * np.pi / SAMPLE_RATE_HZ * hertz)[..., None] * np.arange(_BUFFER)
    tones = _phasor(radians + rng.uniform(0, 2 * np.pi, (n, 3, 1)))
    return (tones * weights[..., None].astype(np.float32)).sum(axis=1)


def transmit(name: str, n: int, rng: Generator) -> NDArray:
    """Clean buffers, complex [n, 256]. Symbol k is centred on sample 8k, or spans 8k to 8k + 7 in FSK."""
    if name in _ALPHABETS:
        return _linear(_ALPHABETS[name], n, rng)
    if name in ("CPFSK", "GFSK"):
        return _frequency_shift(name, n, rng)
    audio = _speech(n, rng)
    if name == "WBFM":
        return _phasor(2 * np.pi * FM_DEVIATION_HZ / SAMPLE_RATE_HZ * audio.real.cumsum(axis=1))
    return {"AM-SSB": audio, "AM-DSB": (1 + audio.real).astype(np.complex64)}[name]


def fading(n: int, frequency: NDArray, rng: Generator) -> NDArray:
    """Frequency responses [n, len(frequency)] of three Rician paths, with a mean power gain of 1."""
    direct = _phasor(rng.uniform(0, 2 * np.pi, (n, 3)))
    paths = (RICIAN_K**0.5 * direct + _complex_normal(rng, n, 3)) / (RICIAN_K + 1) ** 0.5
    delays = np.exp(-2j * np.pi * PATH_DELAYS[:, None] * frequency)
    weights = (PATH_MAGNITUDES / np.linalg.norm(PATH_MAGNITUDES))[:, None] * delays
    return paths @ weights.astype(np.complex64)


def propagate(buffers: NDArray, rng: Generator) -> NDArray:
    """Frames [n, 128] after fading, timing, rate and carrier offsets, each at a power of exactly 1."""
    n = len(buffers)
    # FSK and audio do not repeat with the buffer. Fading its ends out keeps that step from ringing.
    taper = np.sin(np.pi / 2 * np.clip(np.minimum(np.arange(_BUFFER), np.arange(_BUFFER)[::-1]) / 32, 0, 1)) ** 2
    timing = _phasor(-2 * np.pi * rng.uniform(0, SAMPLES_PER_SYMBOL, (n, 1)) * _FREQUENCY)
    spectrum = fft.fft(buffers * taper.astype(np.float32)) * timing * fading(n, _FREQUENCY, rng)
    middle = slice(FRAME // 2, FRAME // 2 + FRAME)
    slope = fft.ifft(spectrum * (2j * np.pi * _FREQUENCY).astype(np.complex64))[:, middle]
    time_s = (np.arange(FRAME) - FRAME // 2) / SAMPLE_RATE_HZ
    # The clock drifts by under 0.02 samples in a frame, so one term of Taylor's series resamples it.
    drift = rng.uniform(-MAX_RATE_OFFSET_HZ, MAX_RATE_OFFSET_HZ, (n, 1)) * time_s
    frames = fft.ifft(spectrum)[:, middle] + drift.astype(np.float32) * slope
    frames *= _phasor(2 * np.pi * rng.uniform(-MAX_CARRIER_OFFSET_HZ, MAX_CARRIER_OFFSET_HZ, (n, 1)) * time_s)
    return frames / np.sqrt(np.mean(np.abs(frames) ** 2, axis=1, keepdims=True))


def simulate(name: str, snr_db: float, n: int, rng: Generator) -> NDArray[np.float32]:
    """Frames [n, 2, 128] of I and Q: a signal of power 1 plus white noise of power 10^(−SNR/10)."""
    frames = propagate(transmit(name, n, rng), rng) + 10 ** (-snr_db / 20) * _complex_normal(rng, n, FRAME)
    return np.stack([frames.real, frames.imag], axis=1)
