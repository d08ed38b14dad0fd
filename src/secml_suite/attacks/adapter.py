"""Any attack of torchattacks, on data of any sign, shape and scale, with a budget for each example.

torchattacks wants images in [0, 1] and one budget for all. So it never sees the data. It perturbs a stand-in
image whose pixels are far from 0 and 1, and whose change, scaled to the example's own budget, is added to the
real input. It also drops examples from the batch as they fall, so each stand-in spells its row in binary.
"""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from secml_suite.attacks.threat import Threat, per_example
from secml_suite.attacks.victim import TYPICAL_GAP, Victim
from secml_suite.errors import UserError
from secml_suite.hardware import in_batches

_EPS = 1 / 32
_ROW_BITS = 24
_LEAST_SIDE = 5  # Square's L2 start needs it
_LEAST_CLASSES = 4  # the targeted DLR loss needs them
_FOR_PICTURES = {"DIFGSM", "TIFGSM", "Pixle"}  # they resize, blur or shuffle the image, which is a stand-in here
_SET_HERE = {"model", "eps", "norm"}


def attack_class(name: str, options: Mapping[str, Any]) -> type:
    import torchattacks  # a fifth of the start-up of commands that never attack

    names = sorted(set(torchattacks.__all__) - set(torchattacks.__wrapper__) - _FOR_PICTURES)
    if name not in names:
        raise UserError(f"unknown attack {name}: use fgsm, pgd, apgd, apgd_targeted, square or {', '.join(names)}")
    kind = getattr(torchattacks, name)
    accepted = {key: p.default for key, p in inspect.signature(kind).parameters.items() if key not in _SET_HERE}
    for option, value in options.items():
        if option not in accepted:
            raise UserError(f"{name} has no option {option}: it accepts {', '.join(accepted)}")
        if isinstance(value, int | float) != isinstance(accepted[option], int | float):
            raise UserError(f"{name}'s {option} takes a value like {accepted[option]!r}, not {value!r}")
    return kind


class _StandIn(nn.Module):
    def __init__(self, victim: Victim, x: Tensor, threat: Threat, *, fill: bool) -> None:
        super().__init__()
        self.victim, self.x, self.threat, self.fill = victim, x, threat, fill
        self.device_marker = nn.Parameter(x.new_zeros(()))  # torchattacks reads the device from a parameter
        is_image = x.ndim == 4 and x.shape[2] == x.shape[3] >= _LEAST_SIDE
        side = max(math.isqrt(x[0].numel() - 1) + 1, _LEAST_SIDE)
        self.powers = 2 ** torch.arange(_ROW_BITS, device=x.device)
        channels, side = x.shape[1:3] if is_image else (1, side)
        # With a spare row and column, because Square never touches the last ones.
        self.images = torch.full((len(x), channels, side + 1, side + 1), 0.25, device=x.device)
        bits = (torch.arange(len(x), device=x.device)[:, None] & self.powers) > 0
        self.images.flatten(1)[:, :_ROW_BITS] += 0.5 * bits
        with torch.no_grad():  # cross-entropy would saturate on examples far more confident than the typical one
            top = in_batches(victim.logits, victim.attack_batch_size, x).topk(2).values
        self.temperatures = ((top[:, :1] - top[:, 1:]) / TYPICAL_GAP).clamp_min(1)

    def delta(self, images: Tensor, rows: Tensor) -> Tensor:
        x, threat = self.x[rows], self.threat[rows]
        change = (images - self.images[rows])[..., :-1, :-1].flatten(1)[:, : x[0].numel()].reshape(x.shape).to(x.dtype)
        if self.fill:  # a search without gradients would waste its L2 budget on padding and masked values
            return threat.step(change)
        delta = change * per_example(threat.budget / _EPS, x)
        return delta if threat.mask is None else delta * threat.mask

    def forward(self, images: Tensor) -> Tensor:
        rows = ((images.flatten(1)[:, :_ROW_BITS] > 0.5) * self.powers).sum(1).clamp_max(len(self.x) - 1)
        x, delta = self.x[rows], self.delta(images, rows)
        inside = self.threat[rows].project(x, delta.detach()) + (delta - delta.detach())
        logits = in_batches(self.victim.logits, self.victim.attack_batch_size, x + inside) / self.temperatures[rows]
        if not logits.requires_grad:  # the model cuts gradients off, and torchattacks insists on having one
            logits = logits + 0 * images.flatten(1)[:, :1]
        missing = max(_LEAST_CLASSES - logits.shape[1], 0)
        # Classes that can never win stand in for missing ones.
        return functional.pad(logits - logits.amin(1, keepdim=True), (0, missing), value=-1.0)


def run(name: str, options: Mapping[str, Any], victim: Victim, x: Tensor, y: Tensor, threat: Threat) -> Tensor:
    """Perturbed inputs from torchattacks' class `name`. A step size `alpha` is a share of the budget."""
    kind = attack_class(name, options)
    parameters = inspect.signature(kind).parameters
    derived = {
        "eps": _EPS,
        "norm": {"l2": "L2", "linf": "Linf"}[threat.norm],
        "n_classes": victim.classes,
        "seed": int(torch.randint(2**31, ())),
    }
    arguments = {key: value for key, value in derived.items() if key in parameters} | dict(options)
    if "alpha" in parameters and "eps" in parameters:
        arguments["alpha"] = _EPS * options.get("alpha", parameters["alpha"].default / parameters["eps"].default)
    stand_in = _StandIn(victim, x, threat, fill=name == "Square" and threat.norm == "l2")
    with torch.enable_grad():
        images = kind(stand_in.eval(), **arguments)(stand_in.images, y).detach()
    return threat.apply(x, stand_in.delta(images, torch.arange(len(x), device=x.device)))
