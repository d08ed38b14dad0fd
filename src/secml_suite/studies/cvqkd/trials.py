"""The monitor on simulated streams: its delay, its false alarms, and what an honest change of loss does to it."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from secml_suite import stats
from secml_suite.errors import UserError
from secml_suite.results import Plot, Results, Series
from secml_suite.settings import Settings
from secml_suite.studies.cvqkd.link import KINDS, Eve, Kind, Link, generator, transmit
from secml_suite.studies.cvqkd.monitor import Alarm, Monitor
from secml_suite.studies.cvqkd.scores import LEAST_PULSES

Rate = Annotated[float, Field(gt=0, le=0.01)]
Tolerance = Annotated[float, Field(ge=0, le=3)]
HONEST_LOSSES_DB = (-0.2, 0.0, 0.05, 0.1, 0.2, 0.3, 0.46, 1.0)
_CHUNK = 16_384
_TRIALS_PER_CALIBRATION = 10
_NAMES = {"two_point": "two_point", "uniform": "uniform_or_loss"}


class MonitorSettings(Settings):
    false_alarm_rate: Rate
    tolerance_db: Tolerance
    trusted_pulses: Annotated[int, Field(ge=LEAST_PULSES, le=20_000_000)]
    calibrations: PositiveInt
    patience: PositiveInt
    checked_rate: Rate


@dataclass
class Bench:
    link: Link
    eve: Eve
    rng: np.random.Generator

    def stream(self, kind: Kind, pulses: int, loss_db: float = 0.0) -> Iterator[NDArray]:
        """Chunks of [x, y], with x NaN where it is not disclosed."""
        size = self.eve.burst * max(_CHUNK // self.eve.burst, 1)  # whole bursts
        for start in range(0, pulses, size):
            count = min(size, pulses - start)
            shares = self.eve.shares(kind, count, self.rng) * 10 ** (-loss_db / 10)
            y, x, mask, _ = transmit(self.link, shares, count, self.rng)
            with np.errstate(invalid="ignore"):
                yield np.stack([x / mask, y])

    def first_alarm(self, calibrated: Monitor, kind: Kind, patience: int, loss_db: float = 0.0) -> Alarm | None:
        monitor = copy.deepcopy(calibrated)
        return next((alarm for chunk in self.stream(kind, patience, loss_db) for alarm in monitor.feed(*chunk)), None)


def _trials(bench: Bench, settings: MonitorSettings) -> Iterator[dict]:
    """After one calibration: attacks and honest losses that start at the first pulse, then a steady channel."""
    trusted = np.hstack(list(bench.stream("normal", settings.trusted_pulses)))
    calibrated = partial(
        Monitor, bench.link, trusted[0], trusted[1], tolerance_db=settings.tolerance_db, repeat_after=0
    )
    monitor = calibrated(false_alarm_rate=settings.false_alarm_rate)
    cases = [(kind, 0.0) for kind in KINDS[1:]] * _TRIALS_PER_CALIBRATION
    for kind, loss_db in [*cases, *((KINDS[0], loss_db) for loss_db in HONEST_LOSSES_DB)]:
        alarm = bench.first_alarm(monitor, kind, settings.patience, loss_db)
        row = {"kind": kind, "loss_db": loss_db, "alarmed": alarm is not None, "delay": settings.patience}
        yield row | ({"delay": alarm.pulse + 1, "named": alarm.kind, "key_rate": alarm.key_rate.value} if alarm else {})
    eager = calibrated(false_alarm_rate=settings.checked_rate)
    alarms = sum(len(eager.feed(*chunk)) for chunk in bench.stream("normal", settings.patience))
    yield {"kind": "steady", "alarms": alarms}


def add_monitor(results: Results, link: Link, eve: Eve, settings: MonitorSettings, seed: int) -> None:
    """Trials that share a calibration are one group in the intervals."""
    try:
        table = pd.DataFrame(
            {"group": group, "named": None} | row
            for group in range(settings.calibrations)
            for row in _trials(Bench(link, eve, generator(seed, 3, group)), settings)
        )
    except UserError as error:  # so far away that the trusted stretch shows no signal
        results.summary.notes.append(f"The monitor could not calibrate: {error}.")
        return
    results.tables["monitor"] = table
    trials = table[table["kind"] != "steady"].astype({"alarmed": bool})
    for kind, name in _NAMES.items():
        rows = trials[trials["kind"] == kind].assign(right=trials["named"] == name)
        results.add_mean(f"monitor/delay_{kind}", rows, "delay")
        results.add_mean(f"monitor/caught_{kind}", rows, "alarmed")
        results.add_mean(f"monitor/named_{kind}", rows, "right")
        if not rows["alarmed"].all():
            results.summary.notes.append(
                f"monitor/delay_{kind} is a lower bound: an attack that raised no alarm counts as monitor.patience."
            )
    pulses = settings.calibrations * settings.patience
    alarms = int(table["alarms"].sum())
    bounds = [float(end) for end in stats.clopper_pearson(alarms, pulses, 0.025)]
    share = [rate / settings.checked_rate for rate in (alarms / pulses, *bounds)]
    results.add("monitor/false_alarms_over_bound", stats.Estimate(*share))
    results.summary.figures["honest_loss"] = Plot(
        title=f"Chance that an honest change of loss trips the monitor within {settings.patience:,} pulses",
        xlabel="Added loss (dB)",
        ylabel="Chance of an alarm",
        series=[Series.by("Alarm", trials[trials["kind"] == "normal"], "loss_db", "alarmed")],
    )
