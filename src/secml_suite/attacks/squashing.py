"""Getting at the logits behind a model's last softmax or sigmoid, which has lost them for good if it saturated."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

_SQUASHES = (torch.ops.aten._softmax.default, torch.ops.aten._log_softmax.default, torch.ops.aten.sigmoid.default)


class _Tap(TorchDispatchMode):
    """Collects the inputs of squashing functions, also inside TorchScript, and can swap one for another."""

    def __init__(self, swap: dict[int, Tensor] | None = None) -> None:
        super().__init__()
        self.inputs: list[Tensor] = []
        self.swap = swap or {}

    def __torch_dispatch__(self, function: Callable, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        if function in _SQUASHES:
            args = (self.swap.get(len(self.inputs), args[0]), *args[1:])
            self.inputs.append(args[0])
        return function(*args, **(kwargs or {}))


def _as_logits(values: Tensor, examples: int) -> Tensor:
    values = values.reshape(examples, -1)
    return values if values.shape[1] > 1 else torch.cat([torch.zeros_like(values), values], dim=1)


def looks_squashed(output: Tensor) -> bool:
    """Whether scores could be probabilities or their logarithms."""
    return bool(output.max() <= 1e-3 or (output.min() >= 0 and output.max() <= 1 + 1e-3))


def tapped(model: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    with _Tap() as tap:
        model(x)
    return _as_logits(tap.inputs[-1], len(x))


@torch.no_grad()
def can_tap(model: Callable[[Tensor], Tensor], x: Tensor) -> bool:
    """Whether the last squashing function alone decides the class: it must follow whatever is put into it."""
    with _Tap() as tap:
        output = model(x)
    if not tap.inputs or tap.inputs[-1].numel() not in (output.numel(), len(x) * (output.shape[1] == 2)):
        return False
    for _ in range(-(-32 // len(x))):
        other = torch.randn_like(tap.inputs[-1])
        with _Tap({len(tap.inputs) - 1: other}):
            if not model(x).argmax(1).equal(_as_logits(other, len(x)).argmax(1)):
                return False
    return True
