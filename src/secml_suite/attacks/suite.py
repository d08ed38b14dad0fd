"""The attacks that an audit can name, and how hard they try."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import PositiveInt
from torch import Tensor

from secml_suite.attacks import adapter, gradient
from secml_suite.attacks.threat import Threat
from secml_suite.attacks.victim import Victim
from secml_suite.settings import Settings

FULL = ("pgd", "apgd", "apgd_targeted", "square")

AttackName = str | dict[str, Any]
"""One of FULL, `fgsm`, a class of torchattacks, or such a class with options: {"name": "FAB", "steps": 20}."""


class Effort(Settings):
    pgd_steps: PositiveInt = 20
    apgd_steps: PositiveInt = 50
    targets: PositiveInt = 9
    target_steps: PositiveInt = 20
    queries: PositiveInt = 500
    draws: PositiveInt = 8
    votes: PositiveInt = 64


@dataclass(frozen=True)
class Attack:
    name: str
    run: Callable[[Victim, Tensor, Tensor, Threat], Tensor]
    uses_gradients: bool = True
    steps: Sequence[float] = ()
    """Those of our own gradient loop, of which the first is FGSM's."""


def climb(
    steps: Sequence[float], victim: Victim, x: Tensor, y: Tensor, threat: Threat, start: Tensor | None = None
) -> Tensor:
    return gradient.ascend(
        victim.quick_logits,
        x,
        y,
        threat,
        steps,
        loss=gradient.log_odds,
        start=start,
        # Stopping just past a random model's boundary would leave a break that fresh draws undo.
        judge=None if victim.is_random else victim.predict,
        batch_size=victim.attack_batch_size,
    )


def _targeted(effort: Effort, victim: Victim, x: Tensor, y: Tensor, threat: Threat) -> Tensor:
    options = {"steps": effort.target_steps, "n_classes": min(effort.targets + 1, victim.classes)}
    return adapter.run("APGDT", options, victim, x, y, threat)


def _square(effort: Effort, victim: Victim, x: Tensor, y: Tensor, threat: Threat) -> Tensor:
    return adapter.run("Square", {"n_queries": max(effort.queries // victim.draws, 1)}, victim, x, y, threat)


def named(entry: AttackName, effort: Effort) -> Attack:
    match entry:
        case "fgsm" | "pgd":
            steps = gradient.falling_steps(effort.pgd_steps if entry == "pgd" else 1)
            return Attack(entry, partial(climb, steps), steps=steps)
        case "apgd":
            return Attack(entry, partial(adapter.run, "APGD", {"steps": effort.apgd_steps}))
        case "apgd_targeted":
            return Attack(entry, partial(_targeted, effort))
        case "square":
            return Attack(entry, partial(_square, effort), uses_gradients=False)
    options = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
    name = str(options.pop("name", None))
    adapter.attack_class(name, options)
    return Attack(name, partial(adapter.run, name, options), uses_gradients=name not in ("Square", "OnePixel"))
