"""One CUDA graph a training step: small models otherwise spend their time launching kernels."""

from collections.abc import Callable

import torch
from torch import Tensor

_WARM_UP_STEPS = 2


class GraphedStep:
    """Calls `step` as it is for its first batches, then records it once and replays it."""

    def __init__(self, step: Callable[[Tensor, Tensor], Tensor]) -> None:
        self._step = step
        self._calls = 0
        self._stream = torch.cuda.Stream()
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self, x: Tensor, y: Tensor) -> Tensor:
        self._calls += 1
        if self._calls <= _WARM_UP_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                loss = self._step(x, y)
            torch.cuda.current_stream().wait_stream(self._stream)
            return loss
        if self._calls == _WARM_UP_STEPS + 1:
            self._x, self._y = x.clone(), y.clone()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._loss = self._step(self._x, self._y)
        self._x.copy_(x)
        self._y.copy_(y)
        self._graph.replay()
        return self._loss
