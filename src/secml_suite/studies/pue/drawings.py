"""Pictures of the network and of a map."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from secml_suite.results import Arrow, Drawing, Heatmap, Marks
from secml_suite.studies.pue.som import Maps
from secml_suite.studies.pue.topology import Topology


def network(place: Topology, radius_m: float) -> Drawing:
    def marks(label: str, places: NDArray, radius: float | None = None) -> Marks:
        return Marks(label=label, x=places[:, 0].tolist(), y=places[:, 1].tolist(), radius=radius)

    attackers, victims = place.secondary_places[place.attackers], place.primary_places[place.victims]
    return Drawing(
        title="The first test topology; arrows point to the emulated primaries",
        marks=[
            marks("Secondary user", np.delete(place.secondary_places, place.attackers, 0)),
            marks("Attacker", attackers),
            marks("Primary user", place.primary_places),
            marks("Base station", place.stations, radius_m),
        ],
        arrows=[
            Arrow(start=start, end=end, weight=0.2)
            for start, end in zip(attackers.tolist(), victims.tolist(), strict=True)
        ],
    )


def som(maps: Maps, x: Tensor, labels: NDArray) -> Heatmap:
    """The share of attacks among the scaled claims `x` that land on each unit. The cells' maps align, so all count."""
    units = maps.units.shape[1]
    landed = maps(x.cpu())[:, :units].argmin(1).numpy()
    hits = np.bincount(landed, minlength=units)
    shares = np.bincount(landed, labels, units) / np.where(hits, hits, np.nan)
    ticks = [str(place) for place in range(round(units**0.5))]
    title = "Where claims land on the maps"
    return Heatmap.of(title, "Share of attacks", ("Row", ticks), ("Column", ticks), shares.reshape(len(ticks), -1))
