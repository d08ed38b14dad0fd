"""Labelled claims from simulated topologies. True and false claims name the same primaries, equally often."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from secml_suite import progress
from secml_suite.studies.pue import sensing, state
from secml_suite.studies.pue.state import Features
from secml_suite.studies.pue.topology import USERS, Attacker, Network, Topology, Transmitters

ENROLMENT_CLAIMS = 12
_CLAIMS_IN_CACHE = 48


@dataclass(frozen=True)
class Claims:
    """`states` is [claims, cells, 21]: each cell's state and then its number, with the home cell first.

    `examples` has each claim's `label` (1 is an attack), its `group` and its `source`, in the order of time.
    """

    examples: pd.DataFrame
    states: NDArray[np.float32]
    spectra: NDArray[np.float32] | None = None

    def __getitem__(self, rows: NDArray) -> Self:
        spectra = None if self.spectra is None else self.spectra[rows]
        examples = self.examples.iloc[rows].reset_index(drop=True)
        return replace(self, examples=examples, states=self.states[rows], spectra=spectra)


def _observe(
    network: Network, place: Topology, senders: Transmitters, repeats: int, rng: np.random.Generator
) -> tuple[Features, NDArray]:
    interferers = place.primaries[place.cells_by_distance()[:, -1] * USERS + place.victims % USERS]
    rows = np.arange(len(senders.duty)).repeat(repeats)
    parts = []
    for part in np.array_split(rows, -(-len(rows) // _CLAIMS_IN_CACHE)):
        seen = sensing.observe(network, senders[part], interferers[part], rng)
        parts.append((*state.features(seen, place.homes[part], network.channels), seen.delivered))
    *found, delivered = map(np.concatenate, zip(*parts, strict=True))
    return Features(*found), delivered


def topology(network: Network, attacker: Attacker, *keys: int) -> Topology:
    return Topology.draw(network, attacker.share, np.random.default_rng([*keys, 0]))


def _in_topology(
    network: Network, attacker: Attacker, repeats: int, drift_db: float, keys: tuple[int, ...]
) -> tuple[NDArray, NDArray]:
    """States and spectra, ordered by label, attacker and time."""
    place, rng = topology(network, attacker, *keys), np.random.default_rng([*keys, 1])
    victims, cells = place.primaries[place.victims], place.cells_by_distance()
    enrolment = _observe(network, place, victims, ENROLMENT_CLAIMS, rng)[0]
    means = Features(*(each.reshape(len(cells), ENROLMENT_CLAIMS, *each.shape[1:]).mean(1) for each in enrolment))
    means = means._replace(energy_db=means.energy_db.mean(-1, keepdims=True))

    drift = drift_db * rng.standard_normal(victims.gain_db.shape)
    emulators = place.emulators(attacker.level, rng)
    forged = np.where(place.forgers(attacker.level), victims.gain_db, emulators.gain_db)
    rows = np.arange(len(cells)).repeat(repeats)
    states, spectra = [], []
    for senders in (replace(victims, gain_db=victims.gain_db + drift), replace(emulators, gain_db=forged + drift)):
        found, delivered = _observe(network, place, senders, repeats, rng)
        residuals = Features(*(values - mean[rows] for values, mean in zip(found, means, strict=True)))
        order = cells[rows, :, None]
        states.append(np.concatenate([np.take_along_axis(state.states(residuals, delivered), order, 1), order], -1))
        spectra.append(residuals.spectrum_db)
    return np.concatenate(states, dtype=np.float32), np.concatenate(spectra, dtype=np.float32)


@lru_cache(maxsize=6)  # a sweep over detectors meets the same claims again
def simulate(
    network: Network, attacker: Attacker, topologies: int, repeats: int, *keys: int, drift_db: float = 0.0
) -> Claims:
    """`repeats` claims from each attacker and from its victim, after each link has drifted from its enrolment."""
    parts = []
    with progress.bar("Simulating", topologies) as bar:
        for number in range(topologies):
            parts.append(_in_topology(network, attacker, repeats, drift_db, (*keys, number)))
            bar.update()
    states, spectra = map(np.concatenate, zip(*parts, strict=True))
    row, each = np.arange(len(states)), len(parts[0][0])
    examples = pd.DataFrame({"label": row // (each // 2) % 2, "group": row // each, "source": row // repeats})
    return Claims(examples, states, spectra)
