"""The channel as Alice and Bob see it: estimated from disclosed pairs, and in closed form under each attack."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from secml_suite.stats import Estimate
from secml_suite.studies.cvqkd.key_rate import key_rate
from secml_suite.studies.cvqkd.link import Devices, Eve, Kind, Link

LEAST_PAIRS = 10
UNKNOWN = Estimate(np.nan, np.nan, np.nan)


class Channel(NamedTuple):
    transmittance: Estimate
    excess_noise: Estimate
    key_rate: Estimate


def apparent(link: Link, eve: Eve, kind: Kind) -> tuple[float, float]:
    """The transmittance and excess noise that endless estimation finds (eq. 13, and with it 15 and 18)."""
    root, mean = eve.moments(kind)
    if root == 0:
        return 0.0, link.excess_noise
    variance = link.modulation_variance
    return root**2 * link.transmittance, mean / root**2 * (variance + link.excess_noise) - variance


def pair_sums(x: NDArray, y: NDArray, disclosed: NDArray, axis: int | None = None) -> NDArray[np.float64]:
    """m, Σx², Σxy and Σy² over the disclosed pairs, on the last axis. `x` is 0 elsewhere."""
    return np.stack([terms.sum(axis, dtype=np.float64) for terms in (disclosed, x * x, x * y, disclosed * y * y)], -1)


def regress(sums: ArrayLike, failure: float) -> tuple[Estimate, Estimate]:
    """t and σ² of y = t·x + N(0, σ²) from `pair_sums`, each interval wrong with a chance `failure` (eq. 3–5)."""
    m, xx, xy, yy = np.asarray(sums).tolist()
    slope = xy / xx
    squares = max(yy - slope * xy, 0.0)
    half = -special.stdtrit(m - 1, failure / 2) * (squares / (m - 1) / xx) ** 0.5
    low, high = squares / special.chdtri(m - 1, [failure / 2, 1 - failure / 2])
    return Estimate(slope, slope - half, slope + half), Estimate(squares / m, low, high)


def estimate(devices: Devices, sums: ArrayLike, failure: float = 0.05) -> Channel:
    """The channel from `pair_sums` (eq. 12), and its key rate from the worst to the best ends of the intervals."""
    m, xx, _, _ = np.asarray(sums)
    if m < LEAST_PAIRS or xx == 0:
        return Channel(UNKNOWN, UNKNOWN, UNKNOWN)
    slope, noise = regress(sums, failure)
    power = np.maximum(np.square(np.maximum(slope, 0)), 1e-12)  # value, low, high
    transmittance = power / devices.gain
    corners = np.subtract(noise, devices.vacuum)[:, None] / power
    excess = np.array([corners[0, 0], corners.min(), corners.max()])
    # Sampling error can put an estimate where no channel is.
    keys = key_rate(devices, np.minimum(transmittance, 1), np.maximum(excess[[0, 2, 1]], 0)).key
    key = Estimate(*np.array([keys[0], keys.min(), keys.max()]).tolist())
    return Channel(Estimate(*transmittance.tolist()), Estimate(*excess.tolist()), key)


def from_variance(devices: Devices, squares: float, pulses: float) -> Estimate:
    """The mean transmittance from Σy² alone, which cannot tell excess noise from signal."""
    variances = squares / np.array([pulses, *special.chdtri(pulses, [0.025, 0.975])])
    return Estimate(*(np.maximum(variances - devices.vacuum, 0) / devices.gain / devices.modulation_variance).tolist())
