"""Which example each attack meets at which budget, and who decides that it fell."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from secml_suite import hardware, progress
from secml_suite.attacks import gradient
from secml_suite.attacks.suite import Attack, climb
from secml_suite.attacks.threat import Threat
from secml_suite.attacks.victim import Victim

_HOPELESS = 0.02

Part = Callable[[Attack, Tensor, Threat], Tensor]
"""Some or all of an attack: from rows and their threat to perturbations."""


class Search:
    """Keeps, for each example, the lowest level of the ascending `sizes` at which it has fallen."""

    def __init__(self, victim: Victim, x: Tensor, y: Tensor, unit: Threat, sizes: Tensor) -> None:
        self.victim, self.x, self.y, self.unit, self.sizes = victim, x, y, unit, sizes
        self.rows = torch.arange(len(x), device=x.device)
        self.correct = self._unperturbed()
        self.fell_at = torch.where(self.correct, len(sizes), 0)
        self.adversarial = x.clone()
        self.by = np.full(len(x), None, dtype=object)

    def _unperturbed(self) -> Tensor:
        return self.victim.predict(self.x) == self.y

    @cached_property
    def slopes(self) -> Tensor:
        """The loss's gradient at each unperturbed example."""

        def slope(x: Tensor, y: Tensor) -> Tensor:
            return gradient.slope(self.victim.quick_logits, x, y, gradient.log_odds)[1]

        return hardware.in_batches(slope, self.victim.attack_batch_size, self.x, self.y)

    def _judge(self, name: str, rows: Tensor, levels: Tensor, attacked: Tensor) -> Tensor:
        fell = self.victim.predict(attacked) != self.y[rows]
        self.adversarial[rows[fell]] = attacked[fell]
        self.by[rows[fell].cpu().numpy()] = name
        return fell

    def _whole(self, attack: Attack, rows: Tensor, threat: Threat) -> Tensor:
        return attack.run(self.victim, self.x[rows], self.y[rows], threat) - self.x[rows]

    def _first_step(self, attack: Attack, rows: Tensor, threat: Threat) -> Tensor:
        return threat.step(self.slopes[rows])

    def _later_steps(self, attack: Attack, rows: Tensor, threat: Threat) -> Tensor:
        x, start = self.x[rows], self._first_step(attack, rows, threat)
        return climb(attack.steps[1:], self.victim, x, self.y[rows], threat, start) - x

    def _try(self, attack: Attack, part: Part, rows: Tensor, levels: Tensor) -> Tensor:
        """Attack `rows`, each at its own level, and return those that fell. Budget and success are checked here."""
        threat = self.unit[rows].scaled(self.sizes[levels])
        attacked = threat.apply(self.x[rows], part(attack, rows, threat).nan_to_num())
        fell = self._judge(attack.name, rows, levels, attacked)
        self.fell_at[rows[fell]] = torch.minimum(self.fell_at[rows[fell]], levels[fell])
        return rows[fell]

    def _is_open(self, rows: Tensor, level: int) -> Tensor:
        """A break at one budget holds at all larger ones."""
        return self.fell_at[rows] > level

    def _upwards(self, attack: Attack, part: Part) -> None:
        with progress.bar(f"Attacking ({attack.name})", len(self.x)) as bar:
            for batch in self.rows.split(self._batch_size(attack)):
                for level in range(len(self.sizes)):
                    if len(rows := batch[self._is_open(batch, level)]):
                        self._try(attack, part, rows, torch.full_like(rows, level))
                bar.update(len(batch))

    def _downwards(self, attack: Attack, part: Part) -> None:
        """From the largest budget that each example has withstood, for as long as it keeps falling."""
        rows = self.rows
        with progress.bar(f"Attacking ({attack.name})", len(rows)) as bar:
            while len(rows := rows[self.fell_at[rows] > 0]):
                bar.total = bar.n + len(rows)
                fallen = []
                for batch in rows.split(self._batch_size(attack)):
                    fallen.append(self._try(attack, part, batch, self.fell_at[batch] - 1))
                    bar.update(len(batch))
                rows = torch.cat(fallen)

    def _batch_size(self, attack: Attack) -> int:
        # torchattacks keeps a whole batch's activations; our loop and the searches hold one slice at a time.
        return self.victim.attack_batch_size * (1 if attack.uses_gradients and not attack.steps else 8)

    def _own(self, attack: Attack) -> None:
        """A failure costs all of an attack's steps and a break few, so each example should meet one failure only."""
        self._upwards(attack, self._first_step)
        if attack.steps[1:]:
            self._downwards(attack, self._later_steps)

    def run(self, attack: Attack) -> None:
        if attack.steps:
            self._own(attack)
        else:
            self._downwards(attack, self._whole)

    def finish(self) -> None:
        """Makes `correct`, `fell_at`, `adversarial` and `by` final."""


class RandomSearch(Search):
    """For a random model, where any verdict that steers the search would let noise count as a break.

    Votes only pick each example's most harmful input at each level. The verdict is one fresh call of the model on
    that input, so the curve estimates the accuracy of the model as it is deployed.
    """

    def __init__(self, victim: Victim, x: Tensor, y: Tensor, unit: Threat, sizes: Tensor, votes: int) -> None:
        self.votes, self.clean = votes, victim.chance(x, y, votes)
        super().__init__(victim, x, y, unit, sizes)
        self.chances = self.clean.repeat(len(sizes), 1)  # these three have a row a level
        self.inputs = x.expand(len(sizes), *x.shape).clone()
        self.names = np.full(self.chances.shape, None, dtype=object)

    def _unperturbed(self) -> Tensor:
        return self.clean >= 0.5

    def _is_open(self, rows: Tensor, level: int) -> Tensor:
        return self.chances[: level + 1, rows].amin(0) > _HOPELESS

    def _own(self, attack: Attack) -> None:
        """Each level needs its own most harmful input, since a vote can be lowered without being turned."""
        self._upwards(attack, self._whole)

    def _judge(self, name: str, rows: Tensor, levels: Tensor, attacked: Tensor) -> Tensor:
        held, chance = _on_the_same_noise(
            lambda x: self.victim.chance(x, self.y[rows], self.votes), [self.inputs[levels, rows], attacked]
        )
        harmful = chance <= held
        better = levels[harmful], rows[harmful]
        self.chances[better], self.inputs[better] = chance[harmful], attacked[harmful]
        self.names[better[0].cpu().numpy(), better[1].cpu().numpy()] = name
        return chance < 0.5

    def finish(self) -> None:
        self.correct, *right = _on_the_same_noise(lambda x: self.victim.predict(x) == self.y, [self.x, *self.inputs])
        self.fell_at = torch.where(self.correct, len(self.sizes), 0)
        for level, inputs in enumerate(self.inputs):
            fell = (self.fell_at > level) & ~right[level]
            self.fell_at[fell], self.adversarial[fell] = level, inputs[fell]
            self.by[fell.cpu().numpy()] = self.names[level, fell.cpu().numpy()]


def _on_the_same_noise(function: Callable[[Tensor], Tensor], batches: list[Tensor]) -> list[Tensor]:
    """Fresh noise, but the same for each batch, so that only the inputs make a difference."""
    seed, results = int(torch.randint(2**62, ())), []
    for batch in batches:
        hardware.seed_everything(seed)
        results.append(function(batch))
    return results
