"""A trained block classifier and the monitor on a recording of Alice's and Bob's symbols."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from secml_suite import prediction, progress
from secml_suite.errors import UserError
from secml_suite.prediction import Predictor
from secml_suite.settings import parse
from secml_suite.studies.cvqkd import symbols
from secml_suite.studies.cvqkd.link import Eve, Link, generator
from secml_suite.studies.cvqkd.monitor import Alarm, Monitor
from secml_suite.studies.cvqkd.study import SURFACE
from secml_suite.studies.cvqkd.trials import Bench, MonitorSettings, Rate, Tolerance

_PULSES_AT_ONCE = 2**18
_ALARM_COLUMNS = ["onset", "transmittance", "excess_noise", "key_rate", "key_rate_low", "key_rate_high"]
_MISMATCH_DB = 0.1  # of the 0.46 dB that make a uniform attack


class Options(prediction.Options):
    """`shot_noise` and `alice_shot_noise` are the variance of one shot-noise unit, in y's and in x's own units."""

    shot_noise: PositiveFloat | None = None
    alice_shot_noise: PositiveFloat | None = None
    trusted_pulses: Annotated[int, Field(ge=0, le=20_000_000)] = 0
    false_alarm_rate: Rate | None = None
    tolerance_db: Tolerance | None = None


def _in_shot_noise_units(path: Path, size: int, options: Options) -> Iterator[NDArray[np.float32]]:
    for chunk in symbols.read(path, size):
        if options.shot_noise is None or (options.alice_shot_noise is None and not np.isnan(chunk[0]).all()):
            raise UserError(
                "state the units: shot_noise=N is the vacuum's variance in y's units, without electronic noise, and "
                "alice_shot_noise=N the same in x's; both are 1 if the file is in shot-noise units"
            )
        yield (chunk / np.sqrt([[options.alice_shot_noise or 1.0], [options.shot_noise], [1.0]])).astype(np.float32)


def _check_fit(path: Path, link: Link, start: NDArray, trusted: bool) -> float:
    """Refuses a recording of another link. Returns the share of its disclosed values that the classifier may see."""
    x, y = start[0][~np.isnan(start[0])].astype(float), start[1].astype(float)
    for name, values in (("x", x), ("y", y)):
        if len(values) >= 100 and abs(values.mean()) > (0.02 + 5 / len(values) ** 0.5) * values.std():
            raise UserError(
                f"{path}: {name} has a mean of {values.mean():.3g} in shot-noise units; subtract its offset"
            )
    if len(x) >= 100 and abs(np.log(max(x.var(), 1e-30) / link.modulation_variance)) > 0.02 + 5 * (2 / len(x)) ** 0.5:
        raise UserError(
            f"{path}: x has a variance of {x.var():.4g} shot-noise units, but the model's link has "
            f"{link.modulation_variance:g}; check alice_shot_noise, or train with that link.modulation_variance"
        )
    error, per_transmittance = (
        5 * (2 / len(y)) ** 0.5 * y.var(),
        link.gain * (link.modulation_variance + link.excess_noise),
    )
    signal, slack = y.var() - link.vacuum, 10 ** ((_MISMATCH_DB + link.drift_db) / 10)
    expected = per_transmittance * link.transmittance
    if signal < -error:
        raise UserError(
            f"{path}: y has a variance of {y.var():.4g} shot-noise units, below the vacuum's; check shot_noise"
        )
    # Every attack dims the signal, so only a trusted stretch can be too dim.
    if signal > expected * slack + error or (trusted and signal < expected / slack - error):
        distance_km = -10 * np.log10(max(signal, 1e-9) / per_transmittance) / link.loss_db_per_km
        raise UserError(
            f"{path}: y's variance is that of {distance_km:.1f} km, but the model's link has {link.distance_km:g}; "
            "check shot_noise, or train with that link.distance_km"
        )
    share, error = len(x) / len(y), 5 * (link.disclosed * (1 - link.disclosed) / len(y)) ** 0.5
    if share < link.disclosed - error:
        raise UserError(
            f"{path} discloses {share:.3g} of x, but the model needs {link.disclosed:g}; train with that link.disclosed"
        )
    return link.disclosed / share if share > link.disclosed + error else 1.0


def _alarm_row(alarm: Alarm, offset: int, quiet_pulses: int, rate: float) -> dict:
    """Its confidence is at most the chance that a steady channel would have stayed quiet for so long."""
    estimates = alarm.onset + offset, alarm.transmittance.value, alarm.excess_noise.value, *alarm.key_rate
    row = {"position": alarm.pulse + offset, "detector": "monitor", "class": alarm.kind}
    return row | {"confidence": max(1 - rate * quiet_pulses, 0)} | dict(zip(_ALARM_COLUMNS, estimates, strict=True))


def predict(options: Options, trained: Predictor, path: Path) -> Iterator[pd.DataFrame]:
    """A row for each block and each alarm, by `position`: the block's first pulse, or the one that raised the alarm.

    The monitor calibrates on the file's first `trusted_pulses`, or else on the run's simulated link.
    """
    link, eve = parse(Link, trained.config["link"]), parse(Eve, trained.config["eve"])
    settings = parse(
        MonitorSettings,
        trained.config["monitor"] | options.model_dump(include={"false_alarm_rate", "tolerance_db"}, exclude_none=True),
    )
    side, trusted = trained.input_shape[1], options.trusted_pulses
    size = max(_PULSES_AT_ONCE // side**2, 1) * side**2
    chunks = _in_shot_noise_units(path, size, options)
    first = list(itertools.islice(chunks, trusted // size + 1))
    start = np.hstack(first)
    if start.shape[1] < max(side**2, trusted):
        raise UserError(
            f"{path} has {start.shape[1]:,} pulses; it needs a block of {side**2:,}, and all trusted_pulses"
        )
    kept = _check_fit(path, link, start[:, : trusted or None], bool(trusted))
    if not trusted:
        bench = Bench(link.model_copy(update={"disclosed": 1.0}), eve, generator(0))
        start = np.hstack(list(bench.stream("normal", settings.trusted_pulses)))
    x, y = start[:2, : trusted or None]
    monitor = Monitor(link, x, y, false_alarm_rate=settings.false_alarm_rate, tolerance_db=settings.tolerance_db)

    done, last_alarm, rng = 0, -1, generator(1)
    for chunk in itertools.chain(first, chunks):
        alarms = []
        for alarm in monitor.feed(*chunk[:2, max(trusted - done, 0) :]):
            alarms.append(_alarm_row(alarm, trusted, alarm.pulse - last_alarm, settings.false_alarm_rate))
            last_alarm = alarm.pulse
        parts = [pd.DataFrame(alarms)] if alarms else []
        x, y, oscillator = chunk[:, : chunk.shape[1] // side**2 * side**2]
        if len(y):
            mask = ~np.isnan(x) & (rng.random(len(y), np.float32) < kept)
            blocks = np.stack([y, np.where(mask, x, 0), mask, oscillator]).reshape(4, -1, side, side).swapaxes(0, 1)
            rows = trained.classify(torch.from_numpy(np.ascontiguousarray(blocks)), SURFACE, options)
            parts.append(rows.assign(position=done + side**2 * np.arange(len(rows)), detector="block"))
            columns = ["position", "detector", *rows.columns, *_ALARM_COLUMNS]
        if parts:
            table = pd.concat(parts).sort_values("position", kind="stable").reindex(columns=columns)
            yield table.astype({"onset": "Int64"})
        done += chunk.shape[1]
    if rest := done % side**2:
        progress.say(f"The last {rest:,} pulses make no whole block; only the monitor saw them.")
