"""Any `nn.Module`, made attackable: sane logits to follow, and a verdict that noise does not decide."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from secml_suite import hardware
from secml_suite.errors import UserError

TYPICAL_GAP = 3.0
_SOFTMAXES = (functional.softmax, torch.softmax, Tensor.softmax, torch.special.softmax)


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


class _LastSoftmax(TorchFunctionMode):
    """Catches what goes into a softmax, since a saturated one has lost it for good."""

    logits: Tensor | None = None
    probabilities: Tensor | None = None

    def __torch_function__(self, function: Callable, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if function in _SOFTMAXES and args:
            self.logits, self.probabilities = args[0], result
        return result


class Victim:
    """Looks at `model` on the examples `x` and adapts to it.

    A random model is attacked through the mean of `draws` calls and judged by a majority of `votes` fresh ones.
    A model that already votes offers one of its draws as `single_draw`, and is judged by its own output.
    """

    def __init__(self, model: nn.Module, x: Tensor, *, draws: int, votes: int, batch_size: int | None) -> None:
        self.model = model
        self.source: nn.Module = getattr(model, "single_draw", model)
        self.fast = hardware.is_built_in(model)
        self.gives_probabilities = False
        self.batch_size = batch_size or hardware.batch_size_for(self._checked_output, x)
        probe = x[:: max(len(x) // 128, 1)]
        with torch.no_grad():
            first, second = (hardware.in_batches(self._checked_output, self.batch_size, probe) for _ in range(2))
            self.is_random = bool((first - second).abs().max() > 1e-4 * first.abs().max())
            self.gives_probabilities = bool((first >= 0).all() and ((first.sum(1) - 1).abs() < 1e-2).all())
            top = hardware.in_batches(self.raw_logits, self.batch_size, probe).topk(2).values
        self.classes = first.shape[1]
        self.gap = float((top[:, 0] - top[:, 1]).median())
        self.temperature = self.gap / TYPICAL_GAP if 0 < self.gap < math.inf else 1.0
        self.draws = draws if self.is_random else 1
        self.votes = votes if self.is_random and self.source is model else 1

    def _checked_output(self, x: Tensor) -> Tensor:
        output = self.source(x.clone())
        if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != len(x) or output.shape[1] < 2:
            got = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise UserError(
                f"the model must return scores [examples, classes] for two classes or more, not {got}; "
                "give a single logit z as the pair (0, z)"
            )
        if output.isnan().any():
            raise UserError("the model returns NaN on unperturbed examples")
        return output

    def raw_logits(self, x: Tensor) -> Tensor:
        x = x.clone()  # the model may write to its input
        if not self.gives_probabilities:
            return self.source(x).float()
        with _LastSoftmax() as seen:
            output = self.source(x)
        if seen.probabilities is output and seen.logits is not None:
            return seen.logits.float()
        return output.float().clamp_min(torch.finfo(torch.float32).tiny).log()

    def logits(self, x: Tensor) -> Tensor:
        """Logits of an ordinary size, whatever the model gives. For attacks to follow, never to judge by."""
        if not self.is_random:
            return self.raw_logits(x) / self.temperature
        if self.fast:  # ours draw for each row, so one call serves
            drawn = self.raw_logits(torch.cat([x] * self.draws)).unflatten(0, (self.draws, -1))
        else:
            drawn = torch.stack([self.raw_logits(x) for _ in range(self.draws)])
        return (drawn / self.temperature).log_softmax(2).logsumexp(0) - math.log(self.draws)

    def quick_logits(self, x: Tensor) -> Tensor:
        """`logits` in bfloat16, where that is fast and the model is known to bear it."""
        with hardware.autocast(x.device, self.fast):
            return self.logits(x)

    @property
    def attack_batch_size(self) -> int:
        return max(self.batch_size // self.draws, 1)

    @torch.no_grad()
    def predict(self, x: Tensor) -> Tensor:
        """Labels from the model itself, in its own precision and on fresh draws."""

        def vote(batch: Tensor) -> Tensor:
            ballots = (functional.one_hot(self.model(batch.clone()).argmax(1), self.classes) for _ in range(self.votes))
            return sum(ballots, start=batch.new_zeros(())).argmax(1)

        return hardware.in_batches(vote, self.batch_size, x)

    def fooled(self, x: Tensor, y: Tensor) -> Tensor:
        """Which examples are misclassified. A random model must lose twice, so that one unlucky vote is no break."""
        wrong = self.predict(x) != y
        if self.is_random and wrong.any():
            wrong[wrong.clone()] = self.predict(x[wrong]) != y[wrong]
        return wrong
