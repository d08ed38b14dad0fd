"""Which example each attack meets at which budget, and who decides that it fell."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from secml_suite import hardware, progress
from secml_suite.attacks import gradient
from secml_suite.attacks.suite import Attack
from secml_suite.attacks.threat import Threat
from secml_suite.attacks.victim import Victim

_HOPELESS = 0.02


class Search:
    """Keeps, for each example, the lowest level of the ascending `sizes` at which it has fallen."""

    def __init__(self, victim: Victim, x: Tensor, y: Tensor, unit: Threat, sizes: Tensor) -> None:
        self.victim, self.x, self.y, self.unit, self.sizes = victim, x, y, unit, sizes
        self.correct = victim.predict(x) == y
        self.fell_at = torch.where(self.correct, len(sizes), 0)
        self.adversarial = x.clone()
        self.by = np.full(len(x), None, dtype=object)

    def _judge(self, name: str, rows: Tensor, levels: Tensor, attacked: Tensor) -> Tensor:
        fell = self.victim.predict(attacked) != self.y[rows]
        self.adversarial[rows[fell]] = attacked[fell]
        self.by[rows[fell].cpu().numpy()] = name
        return fell

    def _try(self, attack: Attack, rows: Tensor, levels: Tensor) -> Tensor:
        """Attack `rows`, each at its own level, and return those that fell."""
        x, threat = self.x[rows], self.unit[rows].scaled(self.sizes[levels])
        return self._offer(attack.name, rows, levels, attack.run(self.victim, x, self.y[rows], threat) - x)

    def _offer(self, name: str, rows: Tensor, levels: Tensor, delta: Tensor) -> Tensor:
        """The attack's word counts for nothing: budget and success are checked here."""
        attacked = self.unit[rows].scaled(self.sizes[levels]).apply(self.x[rows], delta.nan_to_num())
        fell = self._judge(name, rows, levels, attacked)
        self.fell_at[rows[fell]] = torch.minimum(self.fell_at[rows[fell]], levels[fell])
        return rows[fell]

    def _upwards(self, attack: Attack, rows: Tensor) -> None:
        """FGSM at each budget, all from one gradient. A break at one budget holds at all larger ones."""
        if not len(rows := rows[self.fell_at[rows] > 0]):
            return

        def slope(x: Tensor, y: Tensor) -> Tensor:
            return gradient.slope(self.victim.quick_logits, x, y, gradient.log_odds)[1]

        steps = self.unit[rows].step(
            hardware.in_batches(slope, self.victim.attack_batch_size, self.x[rows], self.y[rows])
        )
        for level, size in enumerate(self.sizes):
            if (standing := self.fell_at[rows] > level).any():
                own = rows[standing]
                self._offer(attack.name, own, torch.full_like(own, level), size * steps[standing])

    def _downwards(self, attack: Attack, size: int) -> None:
        """From the largest budget that each example has withstood, for as long as it keeps falling."""
        rows = torch.arange(len(self.x), device=self.x.device)
        with progress.bar(f"Attacking ({attack.name})", len(rows)) as bar:
            while len(rows := rows[self.fell_at[rows] > 0]):
                bar.total = bar.n + len(rows)
                fallen = []
                for batch in rows.split(size):
                    fallen.append(self._try(attack, batch, self.fell_at[batch] - 1))
                    bar.update(len(batch))
                rows = torch.cat(fallen)

    def _batch_size(self, attack: Attack) -> int:
        # torchattacks keeps a whole batch's activations; our loop and the searches hold one slice at a time.
        return self.victim.attack_batch_size * (1 if attack.uses_gradients and not attack.is_own else 8)

    def run(self, attack: Attack) -> None:
        """A failure costs all of an attack's steps and a break few, so each example should meet one failure only."""
        if attack.is_own:
            for rows in torch.arange(len(self.x), device=self.x.device).split(self._batch_size(attack)):
                self._upwards(attack, rows)
        if attack.name != "fgsm":
            self._downwards(attack, self._batch_size(attack))

    def finish(self) -> None:
        """Makes `correct`, `fell_at`, `adversarial` and `by` final."""


class RandomSearch(Search):
    """For a random model, where any verdict that steers the search would let noise count as a break.

    Votes only pick each example's most harmful input at each level. The verdict is one fresh call of the model on
    that input, so the curve estimates the accuracy of the model as it is deployed.
    """

    def __init__(self, victim: Victim, x: Tensor, y: Tensor, unit: Threat, sizes: Tensor, votes: int) -> None:
        super().__init__(victim, x, y, unit, sizes)
        self.votes = votes
        clean = victim.chance(x, y, votes)
        self.fell_at = torch.where(clean >= 0.5, len(sizes), 0)
        self.chances = clean.repeat(len(sizes), 1)  # these three have a row a level
        self.inputs = x.expand(len(sizes), *x.shape).clone()
        self.names = np.full(self.chances.shape, None, dtype=object)

    def run(self, attack: Attack) -> None:
        if not attack.is_own:
            return self._downwards(attack, self._batch_size(attack))
        # Each level needs its own most harmful input, since a vote can be lowered without being turned.
        with progress.bar(f"Attacking ({attack.name})", len(self.x)) as bar:
            for batch in torch.arange(len(self.x), device=self.x.device).split(self._batch_size(attack)):
                for level in range(len(self.sizes)):
                    if len(rows := batch[self.chances[: level + 1, batch].amin(0) > _HOPELESS]):
                        self._try(attack, rows, torch.full_like(rows, level))
                bar.update(len(batch))
        return None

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
