"""The monitor's evidence: a table of each pulse's log-likelihood ratio under a bank of attacks.

A pulse falls into a cell by |x| and by its residual, or by y alone if Alice kept x secret. The table holds the
ratios of the cells' exact probabilities, scaled so that their mean is at most 1 on every channel that the trusted
stretch leaves plausible. That is all that the bound on false alarms needs.
"""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy import special

from secml_suite.errors import UserError
from secml_suite.studies.cvqkd import estimation
from secml_suite.studies.cvqkd.link import Devices, uniform_nodes

BANK: list[tuple[str, tuple[NDArray, NDArray]]] = [
    *(("two_point", (np.array([1.0, 0.0]), np.array([p, 1 - p]))) for p in (0.5, 0.9, 0.97, 0.99, 0.997)),
    *(("uniform_or_loss", uniform_nodes(lam, 8)) for lam in (0.95, 0.9, 0.8, 0.5)),
    *(("uniform_or_loss", (np.array([share]), np.ones(1))) for share in (0.5, 0.15)),
]
"""Each member's kind, values of T/T₀ and their probabilities."""

LEAST_PULSES = 10_000
_LEAST_PAIRS = 1_000
_DOUBT = 0.002  # the chance that one calibrated value is outside its interval
_ROWS, _ROWS_PER_DEVIATION = 48, 10
_COLUMNS, _COLUMNS_PER_DEVIATION = 128, 8


def _column_chances(mean: NDArray, variance: NDArray) -> NDArray:
    """[..., columns] for a normal residual, in units of the assumed deviation."""
    edges = np.r_[-np.inf, (np.arange(1, _COLUMNS) - _COLUMNS / 2) / _COLUMNS_PER_DEVIATION, np.inf]
    z = (edges - mean[..., None]) / np.sqrt(variance)[..., None]
    return np.where(z[..., 1:] < 0, np.diff(special.ndtr(z)), -np.diff(special.ndtr(-z)))  # exact in both tails


def _log_ratios(means: list[NDArray], variances: NDArray, vacuum: float) -> NDArray:
    """[rows, columns, bank], given the plausible `means` [rows] and `variances`, of which the first are assumed."""

    def chances(share: float) -> NDArray:
        variance = (vacuum + share * (variances[0] - vacuum)) / variances[0]
        return _column_chances((share**0.5 - 1) * means[0] / variances[0] ** 0.5, np.array(variance))

    mixtures = [sum(chance * chances(share) for share, chance in zip(*law, strict=True)) for _, law in BANK]
    ratios = np.stack(mixtures, -1) / chances(1)[..., None]
    plausible = [
        _column_chances((mean - means[0]) / variances[0] ** 0.5, np.array(variance / variances[0]))
        for mean, variance in itertools.product(means, variances)
    ]
    largest = np.einsum("prc,rcb->prb", plausible, ratios).max(0)
    return np.log(np.maximum(ratios / largest[:, None], 1e-30))


class Scores:
    """Calibrated on a trusted stretch, where `x` is 0 unless `disclosed`."""

    def __init__(self, devices: Devices, x: NDArray, y: NDArray, disclosed: NDArray, tolerance_db: float) -> None:
        if len(y) < LEAST_PULSES:
            raise UserError(f"the trusted stretch has {len(y):,} pulses; calibration needs {LEAST_PULSES:,}")
        vacuum, slack = devices.vacuum, 10 ** (np.array([-tolerance_db, tolerance_db]) / 10)
        totals = np.square(y, dtype=np.float64).sum() / special.chdtri(len(y), [_DOUBT / 2, 1 - _DOUBT / 2])
        if totals[0] <= vacuum:
            raise UserError(
                f"y's variance in the trusted stretch is {totals.mean():.4g}, not clearly above the vacuum's "
                f"{vacuum:.4g}: give y in shot-noise units, or a longer stretch"
            )
        # Every attack dims the signal, so the dimmest plausible channel is the one to tell them from.
        totals = vacuum + (totals - vacuum) * slack
        self._total_deviation = float(totals[0] ** 0.5)
        tables = [_log_ratios([np.zeros(1)], totals, vacuum)]

        sums = estimation.pair_sums(x, y, disclosed)
        self.uses_pairs = bool(sums[0] >= _LEAST_PAIRS)
        if self.uses_pairs:
            slope, noise = estimation.regress(sums, _DOUBT) if sums[1] else (estimation.UNKNOWN,) * 2
            if not slope.low > 0:
                raise UserError("y does not rise with x in the trusted stretch: check the symbols' alignment and sign")
            slopes = np.array([slope.low, slope.high]) * slack**0.5
            self._slope, self._deviation = float(slopes[0]), float(noise.high**0.5)
            self._row_width = float(sums[1] / sums[0]) ** 0.5 / _ROWS_PER_DEVIATION
            centres = (np.arange(_ROWS) + 0.5) * self._row_width
            variances = np.array([noise.high, noise.low])
            tables.append(_log_ratios([each * centres for each in slopes], variances, min(vacuum, noise.high)))
        self._table = np.concatenate(tables).reshape(-1, len(BANK)).astype(np.float32)

    def __call__(self, x: NDArray, y: NDArray, disclosed: NDArray) -> NDArray[np.float32]:
        """[steps, bank]: the summed scores of pulses [steps, pulses of a step]."""
        residual, rows = y / self._total_deviation, np.int32(0)
        if self.uses_pairs:
            size = np.abs(x)
            residual = np.where(disclosed, (np.copysign(1, x) * y - self._slope * size) / self._deviation, residual)
            rows = (np.minimum(size / self._row_width, _ROWS - 1).astype(np.int32) + 1) * disclosed
        columns = np.clip(residual * _COLUMNS_PER_DEVIATION + _COLUMNS / 2, 0, _COLUMNS - 1).astype(np.int32)
        return self._table.take((rows * _COLUMNS + columns).T, axis=0).sum(0)
