"""The paper's figure 1: an attack's chance of success against the attacker's investment."""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

RATES = {"quantum": (1, 5), "balanced": (1, 10), "classical": (2, 8)}
_TERMS = 7


def success_chances(first_rate: float, second_rate: float, budgets: int) -> NDArray:
    """For each budget from 0, the chance that it exceeds the cost: a sum of 7 products of two Poisson counts."""
    counts = np.arange(budgets + 100)
    joint = np.outer(stats.poisson.pmf(counts, first_rate), stats.poisson.pmf(counts, second_rate))
    term = np.bincount(np.outer(counts, counts).ravel(), joint.ravel())[:budgets]
    cost = np.ones(1)
    for _ in range(_TERMS):
        cost = np.convolve(cost, term)[:budgets]
    return np.r_[0, cost.cumsum()[:-1]]
