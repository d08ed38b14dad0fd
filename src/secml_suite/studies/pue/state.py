"""From observations to the network state: five statistics of each of four families, in each cell."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from secml_suite.studies.pue.sensing import SAMPLES_PER_SYMBOL, Observations

STATE = 20
BANDS = 8


class Features(NamedTuple):
    """Of each claim, before the claimed primary's enrolment is taken off."""

    cost: NDArray
    """A [claims, cells, sensors]"""
    surprise: NDArray
    """B [claims, cells, sensors]"""
    cumulants: NDArray
    """C4 [claims, cells, 4]"""
    energy_db: NDArray
    """P [claims, cells, sensors, slots]"""
    spectrum_db: NDArray
    """[claims, bands], at the claimed primary's base station"""


def assignment_cost(interference_db: NDArray, channels: int) -> NDArray:
    """Eq. 2 and 3: max(0, I − d) for a channel at the distance d from the claimed one, averaged over the channels."""
    return np.maximum(interference_db[..., None] - np.arange(channels), 0).mean(-1)


def prediction_errors(bandwidth: NDArray) -> NDArray:
    """Eq. 4 and 5: each slot's bandwidth minus the parabola through the three before it, 3B₂ − 3B₁ + B₀."""
    return np.diff(bandwidth, 3)


def cyclic_cumulants(samples: Tensor, period: int = SAMPLES_PER_SYMBOL) -> Tensor:
    """Eq. 6–8 at lag 0: [..., (C40, C42), (cyclic frequency 0, the symbol rate)], over the squared power."""
    real, imaginary = (part.unflatten(-1, (-1, period)).mT.contiguous() for part in (samples.real, samples.imag))
    a, b, c = real * real, imaginary * imaginary, real * imaginary
    aa, bb, ab, ac, bc = (torch.linalg.vecdot(*pair) / a.shape[-1] for pair in ((a, a), (b, b), (a, b), (a, c), (b, c)))
    a, b, c = a.mean(-1), b.mean(-1), c.mean(-1)
    m20, m21 = torch.complex(a - b, 2 * c), a + b
    c40 = torch.complex(aa + bb - 6 * ab, 4 * (ac - bc)) - 3 * m20**2
    c42 = aa + bb + 2 * ab - m20.abs() ** 2 - 2 * m21**2
    series = torch.fft.fft(torch.stack([c40, c42], -2), norm="forward")[..., :2]
    return series / m21.mean(-1)[..., None, None] ** 2


def features(seen: Observations, homes: NDArray, channels: int) -> Features:
    bandwidth = np.log2(np.maximum(seen.energy, 1))  # 1 + SINR, over the nominal floor
    spectrum = torch.view_as_real(torch.fft.fft(seen.samples[range(len(homes)), homes])).square()
    return Features(
        assignment_cost(10 * np.log10(seen.energy.mean(-1)), channels),
        np.abs(prediction_errors(bandwidth)).mean(-1),
        cyclic_cumulants(seen.samples).abs().flatten(2).numpy(),
        10 * np.log10(seen.energy),
        10 * np.log10(spectrum.view(len(spectrum), BANDS, -1).mean(2).numpy()),
    )


def stat(values: NDArray) -> NDArray:
    """[..., 5]: the minimum, maximum, mean, deviation and variance along the last axis, of what is not NaN."""
    variance = np.nanvar(values, -1)
    return np.stack([np.nanmin(values, -1), np.nanmax(values, -1), np.nanmean(values, -1), variance**0.5, variance], -1)


def states(residuals: Features, delivered: NDArray) -> NDArray:
    """[claims, cells, 20], from features minus the claimed primary's enrolled means."""
    by_slot = (residuals.energy_db * delivered).sum(2) / delivered.sum(2)
    return np.concatenate([stat(family) for family in (*residuals[:3], by_slot)], -1)
