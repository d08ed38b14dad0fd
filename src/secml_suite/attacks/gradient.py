"""The one gradient loop. FGSM, PGD and the inner loop of adversarial training are step sizes for it."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from secml_suite.attacks.threat import Threat
from secml_suite.hardware import in_batches

Model = Callable[[Tensor], Tensor]
Loss = Callable[[Tensor, Tensor], Tensor]


def cross_entropy(logits: Tensor, y: Tensor) -> Tensor:
    """The papers' loss. Its gradient rounds to zero on a confident model."""
    return functional.cross_entropy(logits, y, reduction="none")


def log_odds(logits: Tensor, y: Tensor) -> Tensor:
    """The log odds against the label. Its gradient points where cross-entropy's does, but never vanishes."""
    label = y[:, None]
    return logits.scatter(1, label, -math.inf).logsumexp(1) - logits.gather(1, label)[:, 0]


def falling_steps(count: int) -> list[float]:
    """Step sizes that start at 1, which in an attack is FGSM's whole budget, and fall along a cosine."""
    return [(1 + math.cos(math.pi * step / count)) / 2 for step in range(count)]


def slope(model: Model, x: Tensor, y: Tensor, loss: Loss) -> tuple[Tensor, Tensor]:
    """The logits, and the loss's gradient at `x`: zero if the model cuts it off. Parameters get none."""
    x = x.detach().requires_grad_()
    with torch.enable_grad():
        logits = model(x).float()
        total = loss(logits, y).sum()
    if not total.requires_grad:
        return logits, torch.zeros_like(x)
    return logits.detach(), torch.autograd.grad(total, x, materialize_grads=True)[0]


def ascend(
    model: Model,
    x: Tensor,
    y: Tensor,
    threat: Threat,
    steps: Sequence[float],
    *,
    loss: Loss = cross_entropy,
    start: Tensor | None = None,
    judge: Callable[[Tensor], Tensor] | None = None,
    batch_size: int | None = None,
) -> Tensor:
    """Projected gradient ascent on `loss` from the perturbation `start`; each step is a share of the budget.

    With a `judge` (inputs to predicted labels), an example leaves the loop once the judge confirms that it is
    misclassified. Without one the loop never waits for the device, and returns its last iterate.
    """
    delta = torch.zeros_like(x) if start is None else threat.project(x, start)
    result, rows = x.clone(), torch.arange(len(x), device=x.device)
    size = batch_size or len(x)
    for step in steps:
        parts = [slope(model, *batch, loss) for batch in zip((x + delta).split(size), y.split(size), strict=True)]
        logits, gradient = map(torch.cat, zip(*parts, strict=True))
        if judge is not None and len(suspects := (logits.argmax(1) != y).nonzero()[:, 0]):
            attacked = threat[suspects].apply(x[suspects], delta[suspects])
            result[rows[suspects]] = attacked
            standing = torch.ones_like(y, dtype=torch.bool)
            standing[suspects] = in_batches(judge, size, attacked) == y[suspects]
            x, y, delta, gradient, rows = (each[standing] for each in (x, y, delta, gradient, rows))
            threat = threat[standing]
            if not len(rows):
                return result
        delta = threat.project(x, delta + step * threat.step(gradient))
    return result.index_copy_(0, rows, threat.apply(x, delta))


def fgsm(model: Model, x: Tensor, y: Tensor, threat: Threat) -> Tensor:
    return ascend(model, x, y, threat, [1.0])


def pgd(model: Model, x: Tensor, y: Tensor, threat: Threat, *, steps: int, step_size: float) -> Tensor:
    """Textbook PGD: equal steps on the cross-entropy, with no random start."""
    return ascend(model, x, y, threat, [step_size] * steps)
