"""Claims from measured signal strength. There is one cell, and only family A of its state."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from secml_suite.errors import UserError
from secml_suite.studies.pue import state
from secml_suite.studies.pue.claims import Claims
from secml_suite.studies.pue.reports import Reports

LEAST_RECEIVERS = 3
LEAST_ENROLMENT = 6
_CONTROLLED_DB = (3, 9)  # the deviation of a controlled attack's links from its victim's
_AGEING = (1, 2)  # a profile fits later claims less well than those that it was made from
_NEIGHBOURS = 10


def states_of(residuals: NDArray) -> NDArray[np.float32]:
    """[claims, 1, 21] from each receiver's dB minus the claimed transmitter's profile."""
    return np.pad(state.stat(residuals), ((0, 0), (0, state.STATE - 4)))[:, None].astype(np.float32)


def heard(residuals: NDArray) -> NDArray:
    return np.isfinite(residuals).sum(1) >= LEAST_RECEIVERS


def thinned(residuals: NDArray, counts: NDArray | int, rng: np.random.Generator) -> NDArray:
    """Each claim with only that many of its reports, picked at random."""
    ranks = (rng.random(residuals.shape) + np.isnan(residuals)).argsort(1).argsort(1)
    return np.where(ranks < np.reshape(counts, (-1, 1)), residuals, np.nan)


def _matched(residuals: NDArray, rng: np.random.Generator) -> NDArray:
    """As an emulator would send them, who matches the median power to 1 dB."""
    return residuals - np.nanmedian(residuals, 1, keepdims=True) + rng.normal(0, 1, (len(residuals), 1))


@dataclass(frozen=True)
class Enrolled:
    """`profiles` has each transmitter's mean dB at each receiver, over the `trusted` claims."""

    reports: Reports
    profiles: pd.DataFrame
    trusted: pd.Series
    later: pd.Series
    progress: pd.Series

    @classmethod
    def of(cls, reports: Reports, share: float) -> Self:
        """The first `share` of each transmitter's claims is trusted, unless labelled as attacks."""
        names = reports.claims["transmitter"]
        by_name = names.groupby(names)
        progress = (by_name.cumcount() + 1) / (share * by_name.transform("size"))
        trusted = (progress <= 1 + 1e-9) & (reports.claims["label"] != 1) & heard(reports.db.to_numpy())
        counts = trusted.groupby(names).transform("sum")
        if counts.max() < LEAST_ENROLMENT:
            raise UserError(
                f"no transmitter has {LEAST_ENROLMENT} claims to enrol on, each with {LEAST_RECEIVERS} receivers: the "
                "reports of one claim need the same time; or raise data.enrolment"
            )
        trusted &= counts >= LEAST_ENROLMENT
        return cls(reports, reports.db[trusted].groupby(names).mean(), trusted, progress > 1 + 1e-9, progress)

    def controlled(self, count: int, validation: bool, rng: np.random.Generator) -> Claims:
        """Trusted claims, half of them turned into attacks by a new offset on each link.

        Training takes the first 70% of them, each against the mean of the others. Validation takes the rest.
        """
        names, db = self.reports.claims["transmitter"], self.reports.db
        early = self.trusted & (
            self.progress <= self.progress[self.trusted].groupby(names).quantile(0.7).reindex(names).values
        )
        by_name = db.where(early, axis=0).groupby(names)
        residuals, sizes = db - by_name.transform("mean"), by_name.transform("count")
        residuals = residuals[self.trusted & ~early] if validation else (residuals * sizes / (sizes - 1))[early]
        residuals = residuals[heard(residuals.to_numpy())]
        if residuals.empty:
            raise UserError(f"too few trusted claims share {LEAST_RECEIVERS} receivers to train on")
        picks, attack = rng.integers(len(residuals), size=count), np.arange(count) % 2 == 1
        drawn = residuals.to_numpy()[picks] * (1 if validation else rng.uniform(*_AGEING, (count, 1)))
        offsets = rng.uniform(*_CONTROLLED_DB, (count, 1)) * rng.standard_normal(drawn.shape)
        drawn[attack] = _matched(drawn + offsets, rng)[attack]
        if not validation:
            drawn = thinned(drawn, rng.integers(LEAST_RECEIVERS, 2 * drawn.shape[1], count), rng)
        return Claims(pd.DataFrame({"label": attack * 1, "group": picks}), states_of(drawn))

    def residuals(self, rng: np.random.Generator) -> tuple[pd.DataFrame, NDArray]:
        """The later claims. Where sites are known, each one's nearest neighbour also emulates it."""
        claims, db = self.reports.claims[self.later], self.reports.db[self.later]
        rows = claims.assign(source=claims["transmitter"])
        if self.reports.nearest:
            sites = pd.DataFrame(self.reports.nearest.items(), columns=["transmitter", "source"])
            emulated = rows.drop(columns="transmitter").reset_index().merge(sites).set_index("index")
            rows = pd.concat([rows.assign(label=0.0), emulated.assign(label=1.0)])
        residuals = db.loc[rows.index].to_numpy() - self.profiles.reindex(rows["transmitter"]).to_numpy()
        rows, residuals = rows[heard(residuals)].reset_index(drop=True), residuals[heard(residuals)]
        if rows.empty:
            raise UserError("no claim is left to score after the enrolment: lower data.enrolment")
        false = (rows["source"] != rows["transmitter"]).to_numpy()
        residuals[false] = _matched(residuals[false], rng)
        # A transmitter's claims are alike. With few transmitters, runs of claims are the groups instead.
        runs = rows.groupby("transmitter").cumcount() // _NEIGHBOURS * (rows["transmitter"].nunique() < 5)
        return rows.assign(group=rows.groupby(["transmitter", runs]).ngroup()), residuals
