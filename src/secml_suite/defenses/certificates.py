"""Radii within which a majority vote over noise cannot change.

`top` is a lower bound on the winning class's share of the votes and `rest` an upper bound on any other's.
`scale` is the noise's (σ, or Laplace's b) divided by the sensitivity of what comes before it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from secml_suite import stats


def vote_bounds(votes: NDArray, alpha: float) -> tuple[NDArray, NDArray]:
    """`top` and `rest` from votes [examples, classes]; wrong for an example with a chance of at most `alpha`.

    The same votes pick the winner, so `alpha` is shared between both bounds of every class.
    """
    ranked = np.sort(votes, axis=1)
    low, high = stats.clopper_pearson(ranked[:, -2:], int(votes[0].sum()), alpha / (2 * votes.shape[1]))
    return low[:, 1], np.minimum(high[:, 0], 1 - low[:, 1])


def laplace(top: NDArray, rest: NDArray, scale: float) -> NDArray:
    """PixelDP's radius in L1."""
    return scale / 2 * np.log(np.maximum(top / rest, 1))


def gaussian(top: NDArray, rest: NDArray, scale: float) -> NDArray:
    """PixelDP's radius in L2: the best over all (ε ≤ 1, δ) with top > e^2ε·rest + (1 + e^ε)·δ."""
    radius = np.zeros(np.shape(top))
    for epsilon in np.linspace(0, 1, 1001)[1:]:
        delta = np.maximum((top - np.exp(2 * epsilon) * rest) / (1 + np.exp(epsilon)), 0)
        with np.errstate(divide="ignore"):
            radius = np.maximum(radius, scale * epsilon / np.sqrt(2 * np.log(1.25 / delta)))
    return radius


def cohen(top: NDArray, rest: NDArray, scale: float) -> NDArray:
    """The tight L2 radius of "Certified Adversarial Robustness via Randomized Smoothing"."""
    return np.maximum(scale / 2 * (special.ndtri(top) - special.ndtri(rest)), 0)


def before_scaling(radius: NDArray, size: int) -> NDArray:
    """An L2 radius around `size` values of unit RMS, as a share of the unscaled example's norm.

    A perturbation of relative size r turns the example by at most arcsin r, a chord of 2·sin(½·arcsin r).
    """
    return np.sin(2 * np.arcsin(np.minimum(radius / size**0.5, 2**0.5) / 2))
