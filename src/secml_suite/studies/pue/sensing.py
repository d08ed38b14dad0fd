"""What the network observes of a claim: each sensor's energy by slot, and each base station's samples."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from secml_suite.pulses import root_raised_cosine
from secml_suite.studies.pue.topology import CELLS, USERS, Network, Transmitters

SLOTS, SAMPLES = 8, 256
SAMPLES_PER_SYMBOL = 4
_RECORDED_SYMBOLS = 2**15


class Observations(NamedTuple):
    """Powers are relative to the nominal noise floor. Nothing here says who transmitted."""

    energy: NDArray
    """[claims, cells, sensors, slots]: the mean power of a slot's samples, as reported."""
    delivered: NDArray
    """The same shape: whether that report got through the control channel."""
    samples: Tensor
    """[claims, cells, slots × samples], at the base stations."""


def constellations() -> list[NDArray]:
    levels = np.array([-3, -1, 1, 3]) / 10**0.5
    return [*(np.exp(2j * np.pi * np.arange(m) / m) for m in (2, 4, 8)), np.add.outer(levels, 1j * levels).ravel()]


@cache
def _recordings() -> Tensor:
    """[modulations, starts, slots × samples]: windows on one long root-raised-cosine waveform each, of unit power."""
    rng = np.random.default_rng(0)
    symbols = np.stack([rng.choice(points, _RECORDED_SYMBOLS) for points in constellations()])
    pulse = root_raised_cosine(np.fft.fftfreq(_RECORDED_SYMBOLS * SAMPLES_PER_SYMBOL, 1 / SAMPLES_PER_SYMBOL))
    waves = np.fft.ifft(np.tile(np.fft.fft(symbols), SAMPLES_PER_SYMBOL) * pulse)
    return torch.from_numpy(waves / waves.std(1, keepdims=True)).to(torch.complex64).unfold(1, SLOTS * SAMPLES, 1)


def _waves(modulation: NDArray, rng: np.random.Generator) -> Tensor:
    starts = rng.integers(_recordings().shape[1], size=len(modulation))
    return _recordings()[torch.from_numpy(modulation), torch.from_numpy(starts)].view(-1, 1, SLOTS, SAMPLES)


def _links(network: Network, gain_db: NDArray, rng: np.random.Generator) -> NDArray:
    """Complex amplitudes [claims, cells, sensors, slots or 1], with each claim's jitter and Rician fading."""
    claims = len(gain_db), 1, 1
    gain_db = rng.normal(gain_db + rng.normal(0, network.power_jitter_db, claims), network.link_jitter_db)
    scattered = rng.normal(0, 0.5**0.5, (*gain_db.shape, 2 * (SLOTS if network.fading == "slot" else 1))).view(complex)
    fading = (network.rician_k**0.5 + scattered) / (network.rician_k + 1) ** 0.5
    return 10 ** (gain_db[..., None] / 20) * fading


def _slots_on(duty: NDArray, rng: np.random.Generator) -> NDArray:
    """A claim starts with a transmission."""
    on = rng.random((len(duty), SLOTS)) < duty[:, None]
    on[:, 0] = True
    return on


def deliveries(network: Network, claims: int, rng: np.random.Generator) -> NDArray:
    """A user's report needs a free control channel and a mini-slot that no other in its cell picked (eq. 13–15)."""
    picks = rng.integers(network.mini_slots, size=(claims, CELLS, USERS, SLOTS))
    alone = sum(picks == picks[:, :, [user]] for user in range(USERS)) == 1
    through = alone & (rng.random(picks.shape) < network.control_channel_free)
    return np.pad(through, ((0, 0), (0, 0), (1, 0), (0, 0)), constant_values=True)


def observe(
    network: Network, senders: Transmitters, interferers: Transmitters, rng: np.random.Generator
) -> Observations:
    """One claim from each of the `senders`, each beside its co-channel primary."""
    count = len(senders.duty)
    active = rng.random((count, 1)) < network.interferer_activity
    sources = [(senders, _slots_on(senders.duty, rng)), (interferers, _slots_on(interferers.duty, rng) & active)]
    floor = 10 ** (rng.uniform(-1, 1, senders.gain_db.shape) * network.noise_jitter_db / 10)
    generator = torch.Generator().manual_seed(int(rng.integers(2**32)))
    noise = torch.randn(count, CELLS, SLOTS, SAMPLES, 2, generator=generator)
    samples = torch.view_as_complex(noise.mul_(torch.from_numpy(floor[:, :, :1, None, None] / 2).sqrt().float()))
    power = np.zeros((*floor.shape, SLOTS))
    for source, on in sources:
        links = _links(network, source.gain_db, rng) * on[:, None, None]
        power += links.real**2 + links.imag**2
        at_stations = torch.from_numpy(links[:, :, 0] * np.exp(2j * np.pi * rng.random((count, CELLS, 1))))
        samples.addcmul_(at_stations[..., None].to(torch.complex64), _waves(source.modulation, rng))
    floor = floor[..., None]
    energy = floor * rng.noncentral_chisquare(2 * SAMPLES, 2 * SAMPLES * power / floor) / (2 * SAMPLES)  # eq. 11
    return Observations(energy, deliveries(network, count, rng), samples.flatten(2))
