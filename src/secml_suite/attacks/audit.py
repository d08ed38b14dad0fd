"""Robust accuracy as each example's worst case over several attacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from secml_suite import hardware, stats
from secml_suite.attacks import masking, suite
from secml_suite.attacks.search import RandomSearch, Search
from secml_suite.attacks.suite import AttackName, Effort
from secml_suite.attacks.threat import Norm, Threat
from secml_suite.attacks.victim import Victim, borrowed
from secml_suite.errors import UserError

__all__ = ["Audit", "Effort", "audit"]


@dataclass(frozen=True)
class Audit:
    curve: pd.DataFrame
    """`budget` as it was given, and `accuracy` with its 95% interval `low` to `high`."""
    examples: pd.DataFrame
    """A row an example: `correct` unperturbed, the least budget it was `broken_at` (else NaN), by which `attack`."""
    standing: np.ndarray
    """Whether each example is still classified correctly, [examples, budgets]."""
    adversarial: Tensor
    """The input that broke each example at its least budget; the example itself if none did."""
    warnings: list[str]
    """Signs of masked gradients."""

    def __repr__(self) -> str:
        return "\n".join([self.curve.to_string(index=False), *self.warnings])


def _examples(model: nn.Module, x: Any, y: Any) -> tuple[Tensor, Tensor]:
    if not isinstance(model, nn.Module):
        raise UserError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if not isinstance(y, Tensor) and np.asarray(y).dtype.kind not in "biuf":
        raise UserError("y must hold class numbers, not names")
    x, y = (value.detach() if isinstance(value, Tensor) else torch.tensor(np.array(value)) for value in (x, y))
    if not x.is_floating_point() or x.ndim < 1 or not x.numel():
        raise UserError(f"x must be a batch of real floating-point examples, not {x.dtype} {list(x.shape)}")
    if y.shape != x.shape[:1] or y.is_complex() or (y != y.long()).any():
        raise UserError(f"y must hold one whole class number for each of the {len(x)} examples")
    like = hardware.placement(model, x)
    if like.device.type not in ("cpu", "cuda"):
        raise UserError(f"the audit runs on a CPU or a CUDA GPU, not on {like.device.type}: pass model.cpu()")
    x = x.to(like.device, torch.promote_types(like.dtype, torch.float32), copy=True)
    if not x.isfinite().all():
        raise UserError("x holds NaN or infinite values")
    return x, y.to(x.device, torch.int64, copy=True)


def _budgets(budgets: ArrayLike | None, psr_db: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """The budgets as they were given, and as sizes."""
    if (budgets is None) == (psr_db is None):
        raise UserError("give either budgets or psr_db")
    given = np.asarray(budgets if psr_db is None else psr_db, dtype=np.float64).ravel()
    sizes = given if psr_db is None else 10 ** (given / 20)
    if not len(sizes) or not (np.isfinite(sizes) & (sizes >= 0)).all():
        raise UserError(f"budgets must be finite and not negative, with at least one: got {given.tolist()}")
    return given, sizes


def _unit_threat(x: Tensor, norm: Norm, relative: bool, bounds: tuple[float, float] | None, mask: Any) -> Threat:
    if norm not in get_args(Norm):
        raise UserError(f"norm must be 'l2' or 'linf', not {norm!r}")
    if bounds is not None and not bounds[0] <= x.min() <= x.max() <= bounds[1]:
        raise UserError(f"x runs from {x.min():.4g} to {x.max():.4g}, outside bounds={bounds}")
    if mask is not None:
        mask = torch.as_tensor(mask).bool()
        fits = mask.ndim < x.ndim and all(m in (1, n) for m, n in zip(mask.shape[::-1], x.shape[::-1], strict=False))
        if not fits or not mask.any():
            raise UserError(f"mask must fit one example, {list(x.shape[1:])}, and let something change")
    return Threat.around(x, norm, relative=relative, bounds=bounds, mask=mask)


@torch.inference_mode(False)
def audit(
    model: nn.Module,
    x: Tensor | np.ndarray,
    y: Tensor | ArrayLike,
    *,
    norm: Norm = "l2",
    budgets: ArrayLike | None = None,
    psr_db: ArrayLike | None = None,
    attacks: Sequence[AttackName] = suite.FULL,
    bounds: tuple[float, float] | None = None,
    mask: Tensor | ArrayLike | None = None,
    groups: ArrayLike | None = None,
    effort: Effort | None = None,
    batch_size: int | None = None,
    seed: int = 0,
) -> Audit:
    """The accuracy of `model` on examples `x` with labels `y`, under the worst of `attacks` at each budget.

    Every break is rechecked on the model itself, inside the budget, so the curve is an upper bound on the
    true robust accuracy. The model and the global random state are left as they were.

    Args:
        budgets: Radii in `norm`, in the units of `x`.
        psr_db: Instead of `budgets`: the perturbation's greatest power relative to each example's own.
        bounds: The least and greatest value that an input may take, such as (0, 1) for images.
        mask: Shaped like one example, and true where it may change.
        groups: Equal for examples that are not independent, which widens the intervals.
        batch_size: Examples a call of the model; by default chosen from the size of its activations.
    """
    x, y = _examples(model, x, y)
    given, sizes = _budgets(budgets, psr_db)
    unit = _unit_threat(x, norm, psr_db is not None, bounds, mask)
    effort = effort or Effort()
    chosen = [suite.named(entry, effort) for entry in ([attacks] if isinstance(attacks, str) else attacks)]
    if not chosen:
        raise UserError("attacks must name at least one attack")
    if batch_size is not None and batch_size < 1:
        raise UserError(f"batch_size must be at least 1, not {batch_size}")
    if groups is not None and np.shape(groups) != (len(x),):
        raise UserError(f"groups must hold one value for each of the {len(x)} examples")
    levels, first = np.unique(sizes, return_index=True)
    levels, level_budgets = levels[levels > 0], given[first][levels > 0]

    with hardware.repeatable(), borrowed(model), hardware.private_randomness("audit", seed):
        victim = Victim(model, x, draws=effort.draws, batch_size=batch_size)
        if y.min() < 0 or y.max() >= victim.classes:
            raise UserError(f"y runs from {y.min()} to {y.max()}, but the model has {victim.classes} classes")
        problem = victim, x, y, unit, torch.from_numpy(levels).to(x)
        search = RandomSearch(*problem, effort.votes) if victim.is_random else Search(*problem)
        for attack in sorted(chosen, key=lambda attack: (not attack.steps, not attack.uses_gradients)):
            search.run(attack)
        search.finish()
        flat = masking.flat_share(search.slopes)

    correct, fell_at = search.correct.cpu().numpy(), search.fell_at.cpu().numpy()
    standing = correct[:, None] & (fell_at[:, None] >= np.searchsorted(levels, sizes, side="right"))
    curve = pd.DataFrame([stats.mean(column, groups) for column in standing.T], columns=["accuracy", "low", "high"])
    curve.insert(0, "budget", given)
    broken_at = np.where(correct, np.append(level_budgets, np.nan)[fell_at], np.nan)
    blind = [attack.name for attack in chosen if not attack.uses_gradients]
    only_blind = float(np.isin(search.by, blind).mean()) if len(blind) < len(chosen) else 0.0
    return Audit(
        curve=curve,
        examples=pd.DataFrame({"correct": correct, "broken_at": broken_at, "attack": search.by}),
        standing=standing,
        adversarial=search.adversarial,
        warnings=masking.signs(victim, flat, only_blind),
    )
