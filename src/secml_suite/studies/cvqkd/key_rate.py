"""The asymptotic secret key rate of Gaussian-modulated coherent states under collective attacks.

Reconciliation is reverse, the detector is trusted, and the excess noise is referred to the channel's input.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy

from secml_suite.studies.cvqkd.link import Devices


class Rates(NamedTuple):
    """In bits a pulse. A `key` below 0 means that none is left."""

    mutual_information: NDArray
    holevo_bound: NDArray
    key: NDArray


def _entropy(total: NDArray, gap: NDArray) -> NDArray:
    """Of two modes, from the sum and the difference of their symplectic eigenvalues."""
    photons = np.maximum(np.stack([total + gap, total - gap]) / 4 - 0.5, 0)
    return (xlogy(photons + 1, photons + 1) - xlogy(photons, photons)).sum(0) / np.log(2)


def key_rate(devices: Devices, transmittance: ArrayLike, excess_noise: ArrayLike) -> Rates:
    """For channels of any shapes that broadcast."""
    t, v = np.asarray(transmittance, dtype=float), devices.modulation_variance + 1
    line = 1 - t + t * np.asarray(excess_noise, dtype=float)  # T·χ_line, which stays finite at T = 0
    detector = devices.vacuum / devices.gain - 1
    bob, seen = t * v + line, t * v + line + detector
    information = np.log2(seen / (t + line + detector)) / 2

    root_b = v * line + t
    a = (v - bob) ** 2 + 2 * root_b
    root_d = (v + root_b * detector) / seen
    if devices.detection == "homodyne":
        c, root_d = (a * detector + v * root_b + bob) / seen, np.sqrt(root_b * root_d)
    else:
        information = 2 * information
        c = (a * detector**2 + root_b**2 + 1 + 2 * detector * (v * root_b + bob) + 2 * t * (v**2 - 1)) / seen**2
    before = _entropy(np.sqrt(a + 2 * root_b), v - bob)
    after = _entropy(np.sqrt(c + 2 * root_d), np.sqrt(np.maximum(c - 2 * root_d, 0)))
    return Rates(information, before - after, devices.reconciliation * information - (before - after))
