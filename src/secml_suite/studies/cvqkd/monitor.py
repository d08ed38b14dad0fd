"""A streaming monitor: chunks of pulses in, alarms out, at a stated rate of false alarms."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from secml_suite.errors import UserError
from secml_suite.stats import Estimate
from secml_suite.studies.cvqkd import estimation
from secml_suite.studies.cvqkd.link import Devices
from secml_suite.studies.cvqkd.scores import BANK, Scores

STEP = 32
"""Pulses between two decisions."""
_STEPS_IN_CACHE = 512
_LARGEST_SYMBOL = 1e6


class Alarm(NamedTuple):
    """Raised on the pulse at index `pulse`. The rest is estimated from `onset` to it, with 95% intervals."""

    pulse: int
    onset: int
    kind: str
    transmittance: Estimate
    excess_noise: Estimate
    key_rate: Estimate


def _symbols(x: ArrayLike | None, y: ArrayLike) -> tuple[NDArray, NDArray]:
    with np.errstate(over="ignore"):
        if np.iscomplexobj(x) or np.iscomplexobj(y):  # type: ignore[arg-type]
            raise UserError("x and y must be real: give one quadrature")
        bob = np.asarray(y, np.float32)
        alice = np.full_like(bob, np.nan) if x is None else np.asarray(x, np.float32)
    if bob.ndim != 1 or alice.shape != bob.shape:
        raise UserError(f"x and y must each have one value a pulse, not shapes {alice.shape} and {bob.shape}")
    if not (np.abs(bob) < _LARGEST_SYMBOL).all() or (np.abs(alice) >= _LARGEST_SYMBOL).any():
        raise UserError(f"symbols must be numbers below {_LARGEST_SYMBOL:g}; only an undisclosed x may be NaN")
    return alice, bob


def _unmasked(x: NDArray, y: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    disclosed = x == x
    return np.fmax(x, 0) + np.fmin(x, 0), y, disclosed  # several times faster than `where` on a random mask


class Monitor:
    """A bank of CUSUM tests, calibrated on the trusted stretch `x`, `y`.

    Symbols are in shot-noise units. `x` is NaN where Alice did not disclose it, or None if she never does.
    While the loss stays within `tolerance_db` of the trusted stretch's, there are at most `false_alarm_rate` alarms
    a pulse on average. An alarm waits until `repeat_after` pulses have passed since the last one.
    """

    def __init__(
        self,
        devices: Devices,
        x: ArrayLike | None,
        y: ArrayLike,
        *,
        false_alarm_rate: float = 1e-8,
        tolerance_db: float = 0.0,
        repeat_after: int = 100_000,
    ) -> None:
        if not (0 < false_alarm_rate <= 0.01 and 0 <= tolerance_db <= 3 and repeat_after >= 0):
            raise UserError("need 0 < false_alarm_rate ≤ 0.01, 0 ≤ tolerance_db ≤ 3 and repeat_after ≥ 0")
        self._devices, self._repeat_after = devices, repeat_after
        self._scores = Scores(devices, *_unmasked(*_symbols(x, y)), tolerance_db)
        # Lorden's bound: each member needs e^threshold steps on average to cross it by chance.
        self._threshold = math.log(len(BANK) / (STEP * false_alarm_rate))
        self._waiting = np.empty((2, 0), np.float32)
        # Running totals: each member's score, `pair_sums`, Σy² and the number of pulses.
        self._totals = np.zeros(len(BANK) + 6)
        self._earliest = 0.0
        self._restart()

    def _restart(self) -> None:
        self._lows = np.tile(self._totals, (len(BANK), 1))  # the totals where each member's score was lowest
        self._onset: NDArray | None = None

    def feed(self, x: ArrayLike | None, y: ArrayLike) -> list[Alarm]:
        """The alarms that the next pulses raise. Indices count from the first pulse fed, whatever the chunks."""
        alice, bob = _symbols(x, y)
        alarms, size = [], STEP * _STEPS_IN_CACHE
        for start in range(0, len(bob), size):
            pulses = np.hstack([self._waiting, (alice[start : start + size], bob[start : start + size])])
            whole = pulses.shape[1] // STEP * STEP
            self._waiting = pulses[:, whole:].copy()
            if whole:
                alarms += self._scan(self._running_totals(*_unmasked(*pulses[:, :whole].reshape(2, -1, STEP))))
        return alarms

    def _running_totals(self, x: NDArray, y: NDArray, disclosed: NDArray) -> NDArray:
        sums = estimation.pair_sums(x, y, disclosed, axis=1)
        steps = np.column_stack([self._scores(x, y, disclosed), sums, (y * y).sum(1), np.full(len(y), STEP)])
        steps[0] += self._totals  # first, so that the sums round alike however the stream is cut
        return steps.cumsum(0)

    def _scan(self, totals: NDArray) -> list[Alarm]:
        alarms, last = [], totals[-1]
        while len(totals):
            if self._onset is None:
                totals = totals[self._watch(totals) :]
            due = np.searchsorted(totals[:, -1], self._earliest)
            if self._onset is None or due == len(totals):
                break
            self._totals, totals = totals[due], totals[due + 1 :]
            alarms.append(self._alarm(self._totals - self._onset))
            self._earliest = self._totals[-1] + self._repeat_after
            self._restart()
        self._totals = last.copy()
        return alarms

    def _watch(self, totals: NDArray) -> int:
        """The first step at which a score is the threshold above its lowest, which sets the onset; or the last."""
        scores, lowest = totals[:, : len(BANK)], self._lows.diagonal()
        rises = scores - np.minimum(np.minimum.accumulate(scores), lowest)
        crossings = np.flatnonzero(rises >= self._threshold)
        step = int(crossings[0]) // len(BANK) if len(crossings) else len(totals) - 1
        places = scores[: step + 1].argmin(0)
        lower = scores[places, range(len(BANK))] < lowest
        self._lows[lower] = totals[places[lower]]
        if len(crossings):
            self._onset = self._lows[rises[step].argmax()].copy()
        return step

    def _alarm(self, stretch: NDArray) -> Alarm:
        *sums, squares, pulses = stretch[len(BANK) :]
        channel = estimation.estimate(self._devices, sums)
        if sums[0] < estimation.LEAST_PAIRS:
            channel = channel._replace(transmittance=estimation.from_variance(self._devices, squares, pulses))
        end = int(self._totals[-1])
        return Alarm(end - 1, end - int(pulses), BANK[stretch[: len(BANK)].argmax()][0], *channel)
