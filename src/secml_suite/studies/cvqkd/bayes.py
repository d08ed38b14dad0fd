"""The best possible detector: the exact likelihood of a block under each class."""

import math

import torch
from numpy.polynomial.legendre import leggauss
from torch import Tensor
from torch.nn import functional

from secml_suite.studies.cvqkd.link import Eve, Link, uniform_nodes


def _node_count(link: Link, span: float, pulses: int) -> int:
    """Enough nodes for a `span` in √(T/T₀): one for each deviation of its estimate from that many pulses."""
    snr = link.gain * link.transmittance * link.modulation_variance
    information = snr * (link.disclosed * pulses + 25) + 2 * (snr / (1 + snr)) ** 2 * pulses  # 25: one x of 5σ
    return 3 + math.ceil(span * information**0.5)


class BayesDetector:
    """Knows the link and Eve's settings, but not her draws, the drift or Alice's undisclosed values."""

    def __init__(self, link: Link, eve: Eve, pulses: int) -> None:
        self.link, self.burst = link, min(eve.burst, pulses)
        shares, weights = uniform_nodes(eve.lam, _node_count(link, 1 - eve.lam**0.5, self.burst))
        self.shares = torch.tensor([1, 0, *shares], dtype=torch.float32)[:, None]
        self.log_weights = torch.tensor([eve.p, 1 - eve.p, *weights], dtype=torch.float32).log()[:, None]
        span = 2 * math.sinh(link.drift_db * math.log(10) / 20)
        nodes, weights = leggauss(_node_count(link, span, pulses) if span else 1)
        self.drifts, self.log_drift_weights = 10 ** (link.drift_db * nodes / 10), torch.tensor(weights / 2).log()

    def _given_drift(self, block: Tensor, drift: float) -> Tensor:
        link, log_weights = self.link, self.log_weights.to(block.device)
        y, x, mask, g = block.flatten(1)
        gain = self.shares.to(block.device) * (drift * link.gain * link.transmittance)
        unknown = g * (link.excess_noise + link.modulation_variance * (1 - mask))
        variance = torch.addcmul(g + link.electronic_noise, gain, unknown)
        residual = torch.addcmul(y, gain.sqrt(), g.sqrt() * x, value=-1)
        logs = residual.square_().div_(variance).add_(variance.log_()).mul_(-0.5)  # [values of T, pulses]
        if self.burst > 1:
            logs = functional.pad(logs, (0, -len(y) % self.burst)).unflatten(1, (-1, self.burst)).sum(2)
        weighted = logs + log_weights
        classes = logs[0], torch.logaddexp(weighted[0], weighted[1]), weighted[2:].logsumexp(0)
        return torch.stack(classes).sum(1, dtype=torch.float64)

    def __call__(self, blocks: Tensor) -> Tensor:
        """Log-likelihoods [n, 3] of y given the other channels, without the constant −½·log 2π of each pulse."""
        logs = torch.stack(
            [torch.stack([self._given_drift(block, drift) for block in blocks]) for drift in self.drifts]
        )
        return (logs + self.log_drift_weights.to(logs.device)[:, None, None]).logsumexp(0)
