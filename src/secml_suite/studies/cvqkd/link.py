"""The link from Alice to Bob, pulse by pulse, and what Eve does to its transmittance."""

from typing import Annotated, Literal

import numpy as np
import torch
from numpy.polynomial.legendre import leggauss
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from secml_suite.settings import Fraction, Settings

Kind = Literal["normal", "two_point", "uniform"]
KINDS: tuple[Kind, ...] = ("normal", "two_point", "uniform")


class Devices(Settings):
    """What Alice and Bob know of their own equipment, which Eve cannot touch."""

    modulation_variance: Annotated[float, Field(gt=0, le=1000)]
    efficiency: Annotated[float, Field(gt=0, le=1)]
    electronic_noise: NonNegativeFloat
    reconciliation: Fraction
    detection: Literal["homodyne", "heterodyne"]

    @property
    def gain(self) -> float:
        """The share of the arriving power in the quadrature that Bob records. A heterodyne splits it in two."""
        return self.efficiency / (2 if self.detection == "heterodyne" else 1)

    @property
    def vacuum(self) -> float:
        """Bob's variance when nothing arrives."""
        return 1 + self.electronic_noise


class Link(Devices):
    distance_km: NonNegativeFloat
    loss_db_per_km: PositiveFloat
    excess_noise: NonNegativeFloat
    oscillator_jitter: Annotated[float, Field(ge=0, le=0.1)]
    disclosed: Fraction
    drift_db: Annotated[float, Field(ge=0, le=3)]

    @property
    def transmittance(self) -> float:
        return 10 ** (-self.loss_db_per_km * self.distance_km / 10)


class Eve(Settings):
    p: Fraction
    lam: Fraction
    burst: PositiveInt

    def shares(self, kind: Kind, pulses: int, rng: np.random.Generator) -> NDArray[np.float32]:
        """T/T₀ of each pulse, or one value for all. It is drawn anew every `burst` pulses, from the first."""
        if kind == "normal":
            return np.ones(1, np.float32)
        draws = rng.random(-(-pulses // self.burst), np.float32)
        shares = (draws < self.p).astype(np.float32) if kind == "two_point" else self.lam + (1 - self.lam) * draws
        return shares if self.burst == 1 else shares[np.arange(pulses) // self.burst]

    def moments(self, kind: Kind) -> tuple[float, float]:
        """E[√(T/T₀)] and E[T/T₀] (eq. 17), in a form that also holds at λ = 1."""
        root = self.lam**0.5
        uniform = 2 * (1 + root + self.lam) / (3 * (1 + root)), (1 + self.lam) / 2
        return {"normal": (1.0, 1.0), "two_point": (self.p, self.p), "uniform": uniform}[kind]


def uniform_nodes(lam: float, count: int) -> tuple[NDArray, NDArray]:
    """Values of T/T₀ and weights that integrate over U(λ, 1). They are Gauss's in √T, where a likelihood is smooth."""
    nodes, weights = leggauss(count)
    roots = lam**0.5 + (1 - lam**0.5) * (nodes + 1) / 2
    return roots**2, weights * roots / (weights @ roots)


def generator(*keys: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(keys))


def transmit(link: Link, shares: NDArray[np.float32], pulses: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """[4, pulses]: Bob's y, Alice's x where she disclosed it and else 0, that mask, and the oscillator's intensity g.

    y = √g·(√(ηT)·x + N(0, 1 + ηTξ)) + N(0, v_el), with T = `shares`·T₀. The two noises are drawn as their sum.
    """
    normals = torch.Generator().manual_seed(int(rng.integers(2**32)))  # PyTorch's are twice as fast as NumPy's
    channels = np.empty((4, pulses), np.float32)
    y, x, mask, g = channels
    for channel in (y, x, g):
        torch.from_numpy(channel).normal_(generator=normals)
    x *= link.modulation_variance**0.5
    g *= link.oscillator_jitter
    g += 1
    gain = g * (shares * (link.gain * link.transmittance))
    y *= np.sqrt(g + gain * link.excess_noise + link.electronic_noise)
    y += np.sqrt(gain) * x
    mask[:] = rng.random(pulses, np.float32) < link.disclosed
    x *= mask
    return channels
