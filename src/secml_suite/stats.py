"""95% intervals: of a mean, of a mean over seeds, and of a paired difference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Z = float(special.ndtri(0.975))


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def _t(degrees: float) -> float:
    return float(special.stdtrit(degrees, 0.975))


def _codes(labels: ArrayLike) -> NDArray[np.intp]:
    return np.unique(np.asarray(labels), return_inverse=True)[1]


def _effective_size(
    values: NDArray[np.float64], groups: ArrayLike | None, strata: ArrayLike | None
) -> tuple[float, int | None]:
    """The number of independent examples that `values` are worth, and the groups' degrees of freedom.

    This is the closed form of resampling whole groups within each stratum (Kish's design effect).
    Strata are cells whose sizes the design fixes, so differences between them are not correlation.
    """
    n = len(values)
    if groups is None or (group_count := (group := _codes(groups)).max() + 1) == n:
        return n, None
    stratum = np.zeros(n, np.intp) if strata is None else _codes(strata)
    if group_count < 2 * (stratum.max() + 1):
        stratum = np.zeros(n, np.intp)
    sizes = np.bincount(stratum)
    residual = values - (np.bincount(stratum, values) / sizes)[stratum]
    degrees = int(group_count - len(sizes))
    if degrees < 1 or np.allclose(residual, 0):  # the correlation cannot be measured: assume the worst
        return float(group_count), None
    between = np.square(np.bincount(group, residual)).sum() * group_count / degrees
    within = np.square(residual).sum() * n / (n - len(sizes))
    return n / max(between / within, 1.0), degrees


def mean(values: ArrayLike, groups: ArrayLike | None = None, strata: ArrayLike | None = None) -> Estimate:
    """The mean with Wilson's interval for booleans, else Student's. Examples may correlate within a group."""
    x = np.asarray(values, dtype=np.float64)
    p = float(x.mean())
    n, degrees = _effective_size(x, groups, strata)
    if np.asarray(values).dtype == bool:
        z = Z if degrees is None else _t(degrees)
        centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
        half = z * (p * (1 - p) / n + z**2 / (4 * n**2)) ** 0.5 / (1 + z**2 / n)
        return Estimate(p, min(p, max(centre - half, 0.0)), max(p, min(centre + half, 1.0)))
    half = _t(degrees or len(x) - 1) * float(x.std(ddof=1)) / n**0.5 if len(x) > 1 else 0.0
    return Estimate(p, p - half, p + half)


def median(values: ArrayLike) -> Estimate:
    """The median between two order statistics. Five values or fewer give their range, which covers less than 95%."""
    x = np.sort(np.asarray(values, dtype=np.float64))
    rank = max(int((special.bdtr(np.arange(len(x)), len(x), 0.5) <= 0.025).sum()) - 1, 0)
    return Estimate(float(np.median(x)), float(x[rank]), float(x[-1 - rank]))


def _seed_spread(values: ArrayLike) -> float:
    x = np.asarray(values, dtype=np.float64)
    return _t(len(x) - 1) * float(x.std(ddof=1)) / len(x) ** 0.5 if len(x) > 1 else 0.0


def pool(seeds: Sequence[Estimate], *, fraction: bool) -> Estimate:
    """The mean over seeds. Their spread adds to the test set's own error, which more seeds do not shrink."""
    if len(set(seeds)) == 1:
        return seeds[0]
    table = np.array(seeds)
    value, low, high = table.mean(axis=0).tolist()
    spread = _seed_spread(table[:, 0])
    low, high = value - float(np.hypot(value - low, spread)), value + float(np.hypot(high - value, spread))
    return Estimate(value, max(low, 0.0), min(high, 1.0)) if fraction else Estimate(value, low, high)


def paired(
    differences: ArrayLike, groups: ArrayLike | None = None, strata: ArrayLike | None = None, *, fraction: bool
) -> Estimate:
    """The mean of differences [seeds, examples] between two models that were scored on the same examples."""
    table = np.atleast_2d(np.asarray(differences, dtype=np.float64))
    x = table.mean(axis=0)
    value = float(x.mean())
    n, degrees = _effective_size(x, groups, strata)
    half = 0.0
    if len(x) > 1:
        # Half a disagreement each way (Agresti and Min), so that full agreement does not read as certainty.
        variance = (np.square(x - value).sum() + fraction) / (len(x) - 1)
        half = _t(degrees or len(x) - 1) * float(variance / n) ** 0.5
    half = float(np.hypot(half, _seed_spread(table.mean(axis=1))))
    limit = 1.0 if fraction else np.inf
    return Estimate(value, max(value - half, -limit), min(value + half, limit))


def unpaired(first: Estimate, second: Estimate) -> Estimate:
    """The difference of two independent estimates, by Newcombe's rule."""
    value = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Estimate(value, value - float(below), value + float(above))


def clopper_pearson(count: ArrayLike, total: int, alpha: float) -> tuple[NDArray, NDArray]:
    """Exact lower and upper bounds on a probability, each wrong with a chance of at most `alpha`."""
    k = np.asarray(count, dtype=np.float64)
    low = np.where(k > 0, special.betaincinv(np.maximum(k, 1), total - k + 1, alpha), 0.0)
    high = np.where(k < total, special.betaincinv(k + 1, np.maximum(total - k, 1), 1 - alpha), 1.0)
    return low, high
