"""What an attacker may do to an input."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor

Norm = Literal["l2", "linf"]


def per_example(values: Tensor, like: Tensor) -> Tensor:
    """[n] values, shaped to multiply the batch `like`."""
    return values.reshape(-1, *[1] * (like.ndim - 1))


def _length(x: Tensor) -> Tensor:
    """L2 norms [n], summed in double precision so that no gain underflows or overflows them."""
    return torch.linalg.vector_norm(x.reshape(len(x), -1), dim=1, dtype=torch.float64)


@dataclass(frozen=True)
class Threat:
    """A ball of radius `budget` [n] around each input. Only this class knows the norms' geometry.

    `bounds` limit the perturbed values, and `mask`, shaped like one example, is true where they may change.
    """

    norm: Norm
    budget: Tensor
    bounds: tuple[float, float] | None = None
    mask: Tensor | None = None

    @classmethod
    def around(
        cls,
        x: Tensor,
        norm: Norm,
        budget: float = 1.0,
        *,
        relative: bool = False,
        bounds: tuple[float, float] | None = None,
        mask: Tensor | None = None,
    ) -> Self:
        """A `relative` budget b allows each example a perturbation of at most b² times its own power.

        That is a radius of b·‖x‖₂ in L2 and of b·RMS(x) in L∞, both taken over the values that may change.
        """
        if mask is not None:
            mask = mask.to(x.device).expand(x.shape[1:])
        if not relative:
            return cls(norm, x.new_full((len(x),), budget), bounds, mask)
        radius = _length(x.detach() if mask is None else x.detach() * mask)
        if norm == "linf":
            radius = radius / (x[0].numel() if mask is None else mask.sum()) ** 0.5
        return cls(norm, (budget * radius).to(x.dtype), bounds, mask)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return replace(self, budget=self.budget[rows])

    def scaled(self, factor: float | Tensor) -> Self:
        return replace(self, budget=self.budget * factor)

    def size(self, delta: Tensor) -> Tensor:
        return _length(delta).to(delta.dtype) if self.norm == "l2" else delta.reshape(len(delta), -1).abs().amax(1)

    def _masked(self, delta: Tensor) -> Tensor:
        return delta if self.mask is None else delta * self.mask

    def step(self, gradient: Tensor) -> Tensor:
        """The perturbation, as large as the budget, along which a linear loss rises most."""
        gradient = self._masked(gradient.nan_to_num())
        if self.norm == "linf":
            return gradient.sign() * per_example(self.budget, gradient)
        direction = gradient / per_example(_length(gradient).clamp_min(1e-300), gradient)
        return direction.to(gradient.dtype) * per_example(self.budget, gradient)

    def sample(self, x: Tensor) -> Tensor:
        """A random perturbation: uniform in the L∞ ball, or in a uniform direction with a uniform L2 radius."""
        if self.norm == "linf":
            return self.project(x, (2 * torch.rand_like(x) - 1) * per_example(self.budget, x))
        return self.project(x, self.step(torch.randn_like(x)) * per_example(torch.rand_like(self.budget), x))

    def project(self, x: Tensor, delta: Tensor) -> Tensor:
        """`delta`, brought inside the mask, the bounds and the ball."""
        delta = self._masked(delta)
        if self.bounds is not None:
            delta = delta.clamp(self.bounds[0] - x, self.bounds[1] - x)
        if self.norm == "linf":
            return delta.clamp(-per_example(self.budget, x), per_example(self.budget, x))
        # The last factor outweighs the rounding of the product.
        shrink = (self.budget / _length(delta).clamp_min(1e-300) * (1 - 4 * torch.finfo(x.dtype).eps)).clamp_max(1)
        return delta * per_example(shrink.to(x.dtype), x)

    def apply(self, x: Tensor, delta: Tensor) -> Tensor:
        """`x + delta` inside the threat. The sum is rounded towards `x`, so it never overshoots the budget."""
        delta = self.project(x, delta)
        moved = x + delta
        moved = torch.where((moved.double() - x).abs() > delta.abs(), torch.nextafter(moved, x), moved)
        return moved if self.bounds is None else moved.clamp(*self.bounds)
