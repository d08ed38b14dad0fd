"""The track, and the two games on it: the paper's one decision, and the full railway."""

from collections.abc import Iterator

from secml_suite.studies.two_train.game import Game, Outcome

LOOP, BYPASS, HOLD = range(3)
ACTIONS = ("loop", "bypass", "hold")
START = (0, 7)
_SWITCH, _SIDING, _JOIN = 2, 8, 6


def advance(point: int, action: int) -> int:
    """The loop is 0-1-…-7-0, and the bypass 2-8-6."""
    if action == HOLD:
        return point
    if point == _SIDING:
        return _JOIN
    return _SIDING if (point, action) == (_SWITCH, BYPASS) else (point + 1) % 8


EDGES = {(point, advance(point, action)) for point in range(9) for action in (LOOP, BYPASS)}


def separation(action: int, reply: int) -> int:
    """The sections by which train 2 trails train 1 on the shortest way, once train 1 has gone round."""
    first, second = advance(START[0], action), advance(START[1], reply)
    while first != START[0]:
        first, second = advance(first, action), advance(second, reply)
    sections = 0
    while second != first:
        second, sections = advance(second, BYPASS), sections + 1
    return sections


def two_train(gamma: float = 0.9, loop_reward: float = 4.0, bypass_reward: float = 2.0) -> Game:
    """One round after another, until train 2 takes the other route. While it follows, the trains are too close."""

    def rules(state: tuple[int], action: int, reply: int) -> list[Outcome]:
        return [
            Outcome(1, state, 0, True) if action == reply else Outcome(1, None, (loop_reward, bypass_reward)[action])
        ]

    return Game.from_rules(rules, {(0,): 1}, actions=ACTIONS[:2], replies=2, gamma=gamma)


def railway(kappa: float = 0.3, gamma: float = 0.95) -> Game:
    """The state is both trains' points. The adversary's choice for train 2 takes effect with the chance `kappa`."""

    def rules(state: tuple[int, int], action: int, reply: int) -> Iterator[Outcome]:
        first = advance(state[0], action)
        progress = 0 if action == HOLD else 0.5 if first == _SIDING else 1
        for chance, move in ((kappa, reply), (1 - kappa, LOOP)):
            second = advance(state[1], move)
            close = (first, second) in EDGES or (second, first) in EDGES
            crash = Outcome(chance, None, -20, True)
            yield crash if first == second else Outcome(chance, (first, second), progress - 2 * close)

    return Game.from_rules(rules, {START: 1}, actions=ACTIONS, replies=3, gamma=gamma)
