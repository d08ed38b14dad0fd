"""Pictures of policies."""

import numpy as np
from numpy.typing import NDArray

from secml_suite.results import Arrow, Drawing, Heatmap, Marks
from secml_suite.studies.two_train import solver, track
from secml_suite.studies.two_train.game import Game

_PLACES = [(0, 1), (1, 2), (2.5, 2), (4, 2), (5, 1), (4, 0), (2.5, 0), (1, 0), (2.5, 1)]


def on_track(title: str, bypass: float, holds: dict[int, float] | None = None) -> Drawing:
    """The track, with the chance of each route at the switch and of holding at each point."""
    arrows = []
    for start, end in sorted(track.EDGES):
        share = bypass if 8 in (start, end) else 1 - bypass if start in (2, 3, 4, 5) else 1.0
        text = {(2, 3): f"loop\n{share:.0%}", (2, 8): f"bypass {share:.0%}"}.get((start, end), "")
        arrows.append(Arrow(start=_PLACES[start], end=_PLACES[end], weight=share, text=text))
    texts = [f"{point}\nhold {holds[point]:.0%}" if holds and point in holds else str(point) for point in range(9)]
    x, y = np.transpose(_PLACES).tolist()
    return Drawing(title=title, marks=[Marks(label="Point", x=x, y=y, texts=texts)], arrows=arrows)


def railway(game: Game, policy: NDArray) -> dict[str, Drawing | Heatmap]:
    """One agent's policy [observations, actions], averaged over where its worst adversary takes it, and in full."""
    visits = solver.visits(game, policy[None], solver.best_response(game, policy[None])[1])[0]
    played = np.zeros((9, 3))
    np.add.at(played, [first for first, _ in game.states], visits[:, None] * policy[game.seen])
    holds = {point: row[track.HOLD] / row.sum() for point, row in enumerate(played) if row.sum() > 1e-6}
    bypass = played[2, track.BYPASS] / max(played[2, : track.HOLD].sum(), 1e-12)
    points = [str(point) for point in range(9)]
    held = np.where(np.eye(9), np.nan, policy[:, track.HOLD].reshape(9, 9))
    return {
        "track": on_track("The first agent against its worst adversary", bypass, holds),
        "policy": Heatmap.of(
            "The first agent's policy", "Chance of holding", ("Train 1", points), ("Train 2", points), held
        ),
    }


def hijack(game: Game, policies: NDArray) -> Heatmap:
    chances = np.full(game.observations, np.nan)
    chances[game.seen] = policies[:, game.seen, 1].mean(0)
    alarms = ["".join(map(str, bits)) for bits in np.ndindex(game.sizes[1:])]
    axes = ("Last alarms, newest last", alarms), ("Tick", [str(tick) for tick in range(game.sizes[0])])
    return Heatmap.of("The agents' mean policy", "Chance of falling back", *axes, chances.reshape(game.sizes[0], -1).T)
