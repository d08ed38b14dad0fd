"""Signs that a model hides its gradients, in plain words."""

from torch import Tensor

from secml_suite.attacks.victim import Victim

_SATURATED_GAP = 16.6  # beyond this, float32 rounds the winning probability to 1
_NOTABLE_SHARE = 0.02


def flat_share(slopes: Tensor) -> float:
    """The share of examples with no usable gradient, even after the audit has adapted to the model."""
    return float((slopes.nan_to_num(0, 0, 0) == 0).reshape(len(slopes), -1).all(1).float().mean())


def signs(victim: Victim, flat: float, only_without_gradients: float) -> list[str]:
    found = []
    if victim.is_random:
        found.append(
            "The model is random, which misleads single gradients. The attacks averaged "
            f"{victim.draws} draws, and fresh calls of the model judged them."
        )
    if victim.gives_probabilities:
        remedy = "the logits behind them" if victim.is_tapped else "their logarithms"
        found.append(f"The model returns probabilities, which flatten gradients. The attacks used {remedy} instead.")
    if victim.gap > _SATURATED_GAP:
        found.append(
            f"The logits are so large (the top two differ by {victim.gap:.3g}) that plain FGSM and PGD lose their "
            "gradients, and their figures are too high. The audit scaled the logits down."
        )
    if flat > _NOTABLE_SHARE:
        found.append(
            f"The gradient is zero or undefined on {flat:.0%} of the examples, so gradient attacks are blind there. "
            "True robust accuracy may be well below this figure."
        )
    if only_without_gradients > _NOTABLE_SHARE:
        found.append(
            f"A search that uses no gradients broke {only_without_gradients:.0%} of the examples where the gradient "
            "attacks had failed. The gradients are masked, and more queries may lower this figure further."
        )
    return found
