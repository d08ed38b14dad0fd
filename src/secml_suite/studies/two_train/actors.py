"""What holds a policy. One module holds a whole population of independent agents."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from secml_suite.errors import UserError


class Actor(nn.Module):
    """An observation is a tuple of whole numbers below `sizes`."""

    def __init__(self, agents: int, sizes: list[int], actions: int) -> None:
        super().__init__()
        self.agents, self.sizes, self.actions = agents, tuple(sizes), actions
        self.observations = math.prod(sizes)

    def policies(self) -> Tensor:
        """[agents, observations, actions]: the exact chance of each action, by the observation's flat index."""
        raise NotImplementedError

    def measured(self) -> Tensor:
        """`policies` as training gets to see them."""
        return self.policies()

    def resources(self) -> dict[str, int]:
        return {"parameters": sum(each[0].numel() for each in self.parameters())}

    def one_hots(self) -> Tensor:
        """[observations, sum of sizes]: each part of each observation, one-hot."""
        parts = np.unravel_index(np.arange(self.observations), self.sizes)
        return torch.from_numpy(np.hstack([np.equal.outer(part, range(part.max() + 1)) for part in parts])).double()

    def forward(self, observations: Tensor) -> Tensor:
        """The first agent's log-probabilities [n, actions] for observations [n, len(sizes)]."""
        parts = torch.as_tensor(observations).long()
        if parts.shape[1:] != (len(self.sizes),) or ((parts < 0) | (parts >= torch.tensor(self.sizes))).any():
            raise UserError(f"this agent takes rows of {len(self.sizes)} whole numbers, below {list(self.sizes)}")
        return self.policies()[0].view(*self.sizes, -1)[parts.unbind(1)].clamp_min(1e-30).log().float()


class Table(Actor):
    def __init__(self, agents: int, sizes: list[int], actions: int) -> None:
        super().__init__(agents, sizes, actions)
        chances = torch.full((agents, self.observations, actions), 1 / actions, dtype=torch.float64)
        self.chances = nn.Parameter(chances, requires_grad=False)

    def policies(self) -> Tensor:
        return self.chances


class Perceptron(Actor):
    """One hidden layer on the one-hot observation, as wide as `parameters` allow."""

    def __init__(self, agents: int, sizes: list[int], actions: int, parameters: int) -> None:
        super().__init__(agents, sizes, actions)
        hidden = max(parameters - actions, 0) // (sum(sizes) + 1 + actions)
        shapes = (sum(sizes), hidden), (1, hidden), (hidden, actions), (1, actions)
        self.weights = nn.ParameterList(0.3 * torch.randn(agents, *shape, dtype=torch.float64) for shape in shapes)

    def policies(self) -> Tensor:
        first, first_bias, second, second_bias = self.weights
        return ((self.one_hots() @ first + first_bias).tanh() @ second + second_bias).softmax(2)
