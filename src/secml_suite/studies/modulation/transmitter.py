"""What a real transmitter can do: loop one waveform, out of step with the frames, or send noise."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from secml_suite import hardware, progress
from secml_suite.attacks import gradient
from secml_suite.attacks.threat import Threat
from secml_suite.attacks.victim import Victim, borrowed
from secml_suite.data import Split
from secml_suite.studies.modulation import simulator

Channel = Callable[[Tensor, int], Tensor]

_BATCH = 64


def unsynchronised(waveform: Tensor, n: int) -> Tensor:
    """`n` copies of the looped `waveform` [2, length], each caught at a random moment."""
    length = waveform.shape[1]
    delay = torch.randint(length, (n, 1), device=waveform.device)
    return _filtered(waveform, torch.exp(-2j * torch.pi * delay * torch.fft.fftfreq(length, device=waveform.device)))


def faded(waveform: Tensor, n: int) -> Tensor:
    """As `unsynchronised`, and each copy through its own unknown Rician channel, which also turns its phase."""
    response = torch.from_numpy(simulator.fading(n, np.fft.fftfreq(waveform.shape[1]), hardware.numpy_generator()))
    return _filtered(unsynchronised(waveform, n), response.to(waveform.device))


def _filtered(x: Tensor, response: Tensor) -> Tensor:
    z = torch.fft.ifft(torch.fft.fft(torch.complex(*x.unbind(-2))) * response)
    return torch.stack([z.real, z.imag], dim=-2)


def received(x: Tensor, interference: Tensor, size: float) -> Tensor:
    """`x` plus `interference` at exactly `size` times each frame's norm, so that all attacks have equal power."""
    return x + Threat.around(x, "l2", size, relative=True).step(interference)


def design(model: nn.Module, train: Split, channel: Channel, size: float, steps: int) -> Tensor:
    """The waveform that makes `model` err most often on training frames, over the channel's draws."""
    first = train.batch(slice(128))[0]
    with borrowed(model), progress.bar("Designing the waveform", steps) as bar:
        victim = Victim(model, first)
        waveform = torch.randn_like(first[0], requires_grad=True)
        optimizer = torch.optim.Adam([waveform], maximize=True)
        for rate in gradient.falling_steps(steps):
            optimizer.param_groups[0]["lr"] = 0.5 * rate
            x, y = train.batch(torch.randint(len(train), (_BATCH,), device=first.device))
            logits = victim.quick_logits(received(x, channel(waveform, _BATCH), size))
            optimizer.zero_grad()
            gradient.log_odds(logits, y).sigmoid().mean().backward()
            optimizer.step()
            with torch.no_grad():
                waveform /= waveform.square().mean().sqrt()
            bar.update()
    return waveform.detach()


def attacks(
    model: nn.Module, train: Split, size: float, steps: int
) -> dict[str, Callable[[nn.Module, Tensor, Tensor], Tensor]]:
    """The two universal attacks and Gaussian jamming, each at a relative L2 size of `size`."""

    def send(channel: Channel, waveform: Tensor, model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        return received(x, channel(waveform, len(x)), size)

    with hardware.private_randomness("universal", size, torch.initial_seed()):
        return {
            "universal": partial(send, unsynchronised, design(model, train, unsynchronised, size, steps)),
            "universal_fading": partial(send, faded, design(model, train, faded, size, steps)),
            "jamming": lambda model, x, y: received(x, torch.randn_like(x), size),
        }
