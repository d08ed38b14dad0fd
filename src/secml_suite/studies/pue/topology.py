"""Where everyone stands in the six cells, and the lasting gain of each link."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.spatial.distance import cdist

from secml_suite.settings import Fraction, Settings

CELLS, USERS = 6, 10
"""Each cell has a base station and this many primary and secondary users."""
MODULATIONS = ("BPSK", "QPSK", "8PSK", "16QAM")
Level = Literal["naive", "power", "mimic", "collude", "near", "identical"]
_NEAR_M = 20.0
_CLOSEST_M = 10.0


class Network(Settings):
    snr_db: Annotated[float, Field(ge=-40, le=40)]
    load: Annotated[float, Field(gt=0, le=1)]
    cell_radius_m: PositiveFloat
    path_loss_exponent: Annotated[float, Field(ge=2, le=6)]
    shadowing_db: NonNegativeFloat
    shadowing_distance_m: PositiveFloat
    rician_k: NonNegativeFloat
    fading: Literal["slot", "claim"]
    link_jitter_db: NonNegativeFloat
    power_jitter_db: NonNegativeFloat
    noise_jitter_db: NonNegativeFloat
    interferer_activity: Fraction
    mini_slots: PositiveInt
    control_channel_free: Fraction
    channels: Annotated[int, Field(ge=1, le=100)]


class Attacker(Settings):
    level: Level
    share: Annotated[float, Field(gt=0, le=1)]


@dataclass(frozen=True)
class Transmitters:
    """`gain_db` [n, cells, sensors] is the mean received power over the noise floor. Sensor 0 is the base station."""

    gain_db: NDArray
    modulation: NDArray
    duty: NDArray

    def __getitem__(self, index: NDArray) -> "Transmitters":
        return Transmitters(self.gain_db[index], self.modulation[index], self.duty[index])


@dataclass(frozen=True)
class Topology:
    """Attacker i is the secondary user `attackers[i]`, and emulates the primary `victims[i]`."""

    stations: NDArray
    primary_places: NDArray
    secondary_places: NDArray
    attackers: NDArray
    victims: NDArray
    primaries: Transmitters
    own_gain_db: NDArray
    near_gain_db: NDArray

    @classmethod
    def draw(cls, network: Network, share: float, rng: np.random.Generator) -> Self:
        column, row = np.divmod(np.arange(CELLS), 2)
        stations = network.cell_radius_m * np.column_stack([3**0.5 * (column + row / 2), 1.5 * row])

        def offsets(radius: NDArray) -> NDArray:
            angle = rng.uniform(0, 2 * np.pi, len(radius))
            return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])

        count = CELLS * USERS
        primaries, secondaries = (
            stations.repeat(USERS, 0) + offsets(network.cell_radius_m * rng.random(count) ** 0.5) for _ in range(2)
        )
        sensors = np.concatenate([stations[:, None], secondaries.reshape(CELLS, USERS, 2)], 1).reshape(-1, 2)
        nearest = cdist(secondaries, primaries).argmin(1)
        senders = np.vstack([primaries, secondaries, primaries[nearest] + offsets(np.full(count, _NEAR_M))])
        correlation = np.exp(-cdist(senders, senders) / network.shadowing_distance_m) + 1e-9 * np.eye(len(senders))
        shadowing = np.linalg.cholesky(correlation) @ rng.normal(0, network.shadowing_db, (len(senders), len(sensors)))
        gain_db = shadowing - 10 * network.path_loss_exponent * np.log10(cdist(senders, sensors).clip(_CLOSEST_M))
        gain_db = gain_db.reshape(3, count, CELLS, USERS + 1)
        gain_db += network.snr_db - np.median(gain_db[0, range(count), np.arange(count) // USERS])
        spread = min(0.15, network.load / 2, 1 - network.load)
        duty = rng.uniform(network.load - spread, network.load + spread, count)
        licensed = Transmitters(gain_db[0], rng.integers(len(MODULATIONS), size=count), duty)
        attackers = rng.permutation(count)[: max(round(share * count), 1)]
        return cls(stations, primaries, secondaries, attackers, nearest[attackers], licensed, *gain_db[1:, attackers])

    @property
    def homes(self) -> NDArray:
        return self.victims // USERS

    def cells_by_distance(self) -> NDArray:
        """[victims, cells]: the home cell, then the others from the nearest to the victim."""
        distances = cdist(self.primary_places[self.victims], self.stations)
        distances[range(len(distances)), self.homes] = -1
        return distances.argsort(1)

    def emulators(self, level: Level, rng: np.random.Generator) -> Transmitters:
        """Each attacker as a transmitter. It aims at its victim's median power in the home cell."""
        victims, count = self.primaries[self.victims], len(self.victims)
        if level == "identical":
            return victims
        gain_db = self.near_gain_db if level == "near" else self.own_gain_db
        victim_db, own_db = (np.median(each[range(count), self.homes], 1) for each in (victims.gain_db, gain_db))
        error_db = rng.uniform(-10, 10, count) if level == "naive" else rng.normal(0, 1, count)
        gain_db = gain_db + (victim_db - own_db + error_db)[:, None, None]
        if level in ("naive", "power"):
            return Transmitters(gain_db, rng.integers(len(MODULATIONS), size=count), np.ones(count))
        return Transmitters(gain_db, victims.modulation, victims.duty)

    def forgers(self, level: Level) -> NDArray:
        """[attackers, cells, sensors]: who reports the victim's profile during each attacker's claims."""
        own = np.zeros((len(self.attackers), CELLS, USERS + 1), bool)
        own[range(len(own)), self.attackers // USERS, self.attackers % USERS + 1] = True
        return own | own.any(0) if level == "collude" else own
