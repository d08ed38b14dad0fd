"""Any `nn.Module`, made attackable: logits of an ordinary size to follow, whatever it returns."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from secml_suite import hardware
from secml_suite.attacks import squashing
from secml_suite.errors import UserError

TYPICAL_GAP = 3.0


@contextmanager
def borrowed(model: nn.Module) -> Iterator[None]:
    """`model` frozen and in eval mode; afterwards its modes, flags and buffers are as they were."""
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    try:
        for parameter in trainable:
            parameter.requires_grad_(False)
        with hardware.evaluating(model):
            yield
    finally:
        for parameter in trainable:
            parameter.requires_grad_(True)
        for name, buffer in model.named_buffers():
            if name in buffers and buffer.shape == buffers[name].shape and not buffer.equal(buffers[name]):
                buffer.detach().copy_(buffers[name])


def _several(x: Tensor) -> Tensor:
    """Never one example, which a `.squeeze()` would mangle; and a copy, since the model may write to its input."""
    return torch.cat([x] * (2 if len(x) == 1 else 1))


class Victim:
    """Looks at `model` on the examples `x` and adapts to it.

    A random model is attacked through the mean of `draws` calls. A model that already votes over draws offers
    one of them as `single_draw`, which the attacks follow instead.
    """

    def __init__(self, model: nn.Module, x: Tensor, *, draws: int = 1, batch_size: int | None = None) -> None:
        self.model = model
        self.source: nn.Module = getattr(model, "single_draw", model)
        self.fast = hardware.is_built_in(model)
        self.dtype = hardware.placement(model, x).dtype
        self._draw = partial(self._call, self.source)
        self.differentiable = True
        try:
            with torch.enable_grad():
                first = x[:2].clone().requires_grad_()
                torch.autograd.grad(self._draw(first).sum(), first)
        except RuntimeError:  # such as NumPy inside the model; any other fault comes up again below
            self.differentiable = False
        self.batch_size = batch_size or (hardware.batch_size_for(self._draw, x) if self.differentiable else 64)

        probe = x[:: max(len(x) // 128, 1)]
        with torch.no_grad():
            first, second = (hardware.in_batches(self._draw, self.batch_size, probe).float() for _ in range(2))
            if first.isnan().any():
                raise UserError("the model returns NaN on unperturbed examples")
            self.classes = first.shape[1]
            difference, size = (values.nan_to_num(0, 0, 0).abs().max() for values in (first - second, first))
            self.is_random = bool(difference > 1e-4 * size)
            self.is_tapped = squashing.looks_squashed(first) and squashing.can_tap(
                self._draw, _several(probe[: self.batch_size])
            )
            self.gives_probabilities = bool((first >= 0).all() and ((first.sum(1) - 1).abs() < 1e-2).all())
            logits = (
                hardware.in_batches(self._raw_logits, self.batch_size, probe)
                if self.is_tapped
                else self._as_logits(first)
            )
        top = logits.topk(2).values
        self.gap = float((top[:, 0] - top[:, 1]).median())
        self.temperature = self.gap / TYPICAL_GAP if self.gap > 0 else 1.0
        self.draws = draws if self.is_random else 1
        self.attack_batch_size = max(self.batch_size // self.draws, 1)

    def _call(self, module: nn.Module, x: Tensor) -> Tensor:
        batch = _several(x if self.differentiable else x.detach()).to(self.dtype)
        output = module(batch)
        if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != len(batch) or output.shape[1] < 2:
            got = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise UserError(
                f"the model must return scores [examples, classes] for two classes or more, not {got}; "
                "give a single logit z as the pair (0, z)"
            )
        return output[: len(x)]

    def _as_logits(self, scores: Tensor) -> Tensor:
        scores = scores.float()
        if self.gives_probabilities and not self.is_tapped:
            scores = scores.clamp_min(torch.finfo(torch.float32).tiny).log()
        return scores.nan_to_num(posinf=1e30, neginf=-1e30)

    def _raw_logits(self, x: Tensor) -> Tensor:
        return self._as_logits(squashing.tapped(self._draw, _several(x))[: len(x)] if self.is_tapped else self._draw(x))

    def logits(self, x: Tensor) -> Tensor:
        """For attacks to follow, never to judge by."""
        if not self.is_random:
            return self._raw_logits(x) / self.temperature
        if self.fast:  # ours draw for each row, so one call serves
            drawn = self._raw_logits(torch.cat([x] * self.draws)).unflatten(0, (self.draws, -1))
        else:
            drawn = torch.stack([self._raw_logits(x) for _ in range(self.draws)])
        return (drawn / self.temperature).log_softmax(2).logsumexp(0) - math.log(self.draws)

    def quick_logits(self, x: Tensor) -> Tensor:
        """`logits` in bfloat16, where that is fast and the model is known to bear it."""
        with hardware.autocast(x.device, self.fast):
            return self.logits(x)

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        """Labels from one call of the model itself, in its own precision."""
        return hardware.in_batches(lambda batch: self._call(self.model, batch).argmax(1), self.batch_size, x)

    @torch.no_grad()
    def chance(self, x: Tensor, y: Tensor, votes: int) -> Tensor:
        """The share of `votes` fresh draws that are right, with a trace of their confidence to break ties."""

        def share(x: Tensor, y: Tensor) -> Tensor:
            drawn = torch.stack([self._raw_logits(x) for _ in range(votes)])
            confidence = (drawn / self.temperature).softmax(2).mean(0).gather(1, y[:, None])[:, 0]
            return (drawn.argmax(2) == y).float().mean(0) + 1e-3 * confidence

        return hardware.in_batches(share, self.batch_size, x, y)
