"""Training, attacking and certifying a study's classifier: the `model`, `train`, `defense` and `attack` keys."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import torch
from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from secml_suite import hardware
from secml_suite.attacks import suite
from secml_suite.attacks.audit import Audit, audit
from secml_suite.attacks.threat import Norm, Threat
from secml_suite.attacks.victim import Victim, borrowed
from secml_suite.blueprint import Blueprint, ModelConfig, blueprint_of, build, sized
from secml_suite.data import Dataset, Split
from secml_suite.defenses import Defense
from secml_suite.defenses.base import Fit
from secml_suite.defenses.pixeldp import Smoothed
from secml_suite.errors import UserError
from secml_suite.network import Network
from secml_suite.results import Plot, Results, Series, estimate
from secml_suite.settings import Settings
from secml_suite.training.recipe import Augment, Objective, Recipe
from secml_suite.training.run import Run

_NORM_NAMES = {"l2": "L2", "linf": "L∞"}


def _known(entry: suite.AttackName) -> suite.AttackName:
    suite.named(entry, suite.Effort())
    return entry


class AttackSettings(Settings):
    name: Literal["none", "fgsm", "pgd", "audit"]
    norm: Norm
    budgets: Annotated[list[NonNegativeFloat], Field(min_length=1)]
    psr_db: Annotated[list[Annotated[float, Field(le=100)]], Field(min_length=1)] | None
    attacks: Annotated[list[Annotated[suite.AttackName, AfterValidator(_known)]], Field(min_length=1)]
    examples: PositiveInt
    effort: suite.Effort
    certificate_draws: PositiveInt


class ClassifierSettings(Settings):
    model: ModelConfig
    train: Recipe
    defense: Defense
    attack: AttackSettings


@dataclass(frozen=True)
class Surface:
    """What a study lets an attacker change, and whether budgets are relative to each example's size."""

    unit: str
    relative: bool = False
    mask: Tensor | None = None

    def __call__(self, x: Tensor, norm: Norm, budget: float) -> Threat:
        return Threat.around(x, norm, budget, relative=self.relative, mask=self.mask)


def train(
    config: ClassifierSettings,
    run: Run,
    data: Dataset,
    surface: Surface,
    *,
    scaler: Blueprint | None = None,
    representation: Blueprint | None = None,
    augment: Augment | None = None,
) -> nn.Module:
    """The configured model, trained with the configured defence."""
    shape = data.input_shape
    if representation is not None:
        shape = list(build(representation)(torch.zeros(1, *shape)).shape[1:])
    body = sized(config.model, shape, len(data.classes))
    network = blueprint_of(
        Network, body=body, input_shape=data.input_shape, scaler=scaler, representation=representation
    )
    _check_output(network, data)
    return config.defense.train(network, _fit(config, run, data, augment), surface).to(run.device).eval()


def _check_output(network: Blueprint, data: Dataset) -> None:
    with hardware.private_randomness(), torch.no_grad():
        x = data.train.batch(slice(2))[0].cpu()
        try:
            output = build(network).eval()(x)
        except RuntimeError as error:
            raise UserError(
                f"the model cannot take the data's inputs {data.input_shape}: {str(error).splitlines()[0]}"
            ) from None
    found = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
    if found != [len(x), len(data.classes)]:
        raise UserError(f"the model must return logits [n, {len(data.classes)}], one for each class, not {found}")


def train_further(
    config: ClassifierSettings, run: Run, data: Dataset, surface: Surface, model: nn.Module, stage: str
) -> None:
    """Goes on training, in place and with the defence's own loss, a model that `train` returned."""
    trained = model.single_draw if isinstance(model, Smoothed) else model
    _fit(config, run, data, None)(trained, config.defense.objective(surface), stage)


def _fit(config: ClassifierSettings, run: Run, data: Dataset, augment: Augment | None) -> Fit:
    from secml_suite.training.classifier import Classifier  # late, so that checking a config needs no Lightning

    def fit(model: nn.Module, objective: Objective, stage: str = "train") -> None:
        run.fit(Classifier(model, data, config.train, objective, augment), config.train.epochs, stage)

    return fit


def predict(
    model: nn.Module,
    split: Split,
    attack: Callable[[nn.Module, Tensor, Tensor], Tensor] | None = None,
    description: str = "Scoring",
) -> np.ndarray:
    """The model's labels for `split`, after `attack(model, x, y)` if there is one.

    That attack is naive: it follows the model's logits as they are, and a single draw of any noise.
    """
    with borrowed(model), hardware.private_randomness(description, torch.initial_seed()):
        victim = Victim(model, split.batch(slice(8))[0])

        def labels(x: Tensor, y: Tensor) -> Tensor:
            return victim.predict(attack(victim.source, x, y) if attack else x)

        return split.map(labels, victim.batch_size, description)


def audit_split(
    model: nn.Module, split: Split, settings: AttackSettings, surface: Surface, norm: Norm, sizes: list[float]
) -> Audit:
    with np.errstate(divide="ignore"):
        psr_db = 20 * np.log10(sizes)
    return audit(
        model,
        *split.batch(),
        norm=norm,
        budgets=None if surface.relative else sizes,
        psr_db=psr_db if surface.relative else None,
        attacks=settings.attacks if settings.name == "audit" else [settings.name],
        mask=surface.mask,
        effort=settings.effort,
        seed=torch.initial_seed(),
    )


def add_attack(
    results: Results,
    model: nn.Module,
    split: Split,
    settings: AttackSettings,
    surface: Surface,
    headline: tuple[Norm, float],
) -> tuple[Split, Audit]:
    """Adds accuracy against budget on a subsample of `split`; the full audit adds `accuracy/robust` at `headline`."""
    split = split.subsample(settings.examples)
    shown = sorted(settings.psr_db or settings.budgets)
    sizes = [10 ** (db / 20) for db in shown] if settings.psr_db else shown
    shares_headline = settings.name == "audit" and settings.norm == headline[0]
    found = audit_split(model, split, settings, surface, settings.norm, sizes + [headline[1]] * shares_headline)
    rows = split.examples.assign(correct=found.examples["correct"].to_numpy())
    columns = [f"stands_at_{budget:g}" for budget in shown]
    for column, standing in zip(columns, found.standing.T, strict=False):
        rows[column] = standing
    rows["broken_by"] = found.examples["attack"].to_numpy()
    if settings.name == "audit":
        worst = found if shares_headline else audit_split(model, split, settings, surface, headline[0], [headline[1]])
        rows["robust"] = worst.standing[:, -1]
        results.add_mean("accuracy/robust", rows, "robust", limit="accuracy/clean")
    results.tables["attack"] = rows
    results.summary.notes += found.warnings
    label = "Worst case" if settings.name == "audit" else settings.name.upper()
    norm = _NORM_NAMES[settings.norm]
    results.summary.figures["accuracy_vs_budget"] = Plot(
        title=f"Accuracy against budget, on {len(rows):,} examples",
        xlabel=f"{norm} budget (PSR, dB)" if settings.psr_db else f"{norm} budget ({surface.unit})",
        ylabel="Accuracy",
        series=[Series.of(label, shown, [estimate(rows, column) for column in columns])],
    )
    return split, found


def add_certificates(
    results: Results, model: nn.Module, split: Split, settings: AttackSettings, surface: Surface, headline: float
) -> None:
    """Of a PixelDP model: each example's radius, the certified curve, and `accuracy/certified` at `headline`."""
    if not isinstance(model, Smoothed):
        return
    split = split.subsample(settings.examples)
    tables = []

    def note(x: Tensor, y: Tensor) -> Tensor:
        tables.append(model.certify(x, settings.certificate_draws, unit=surface(x, "l2", 1.0)))
        return y

    with hardware.private_randomness("certify", torch.initial_seed()):
        split.map(note, 32, "Certifying")
    rows = split.examples.join(pd.concat(tables).set_axis(split.examples.index))
    correct = rows["predicted"] == rows["label"]
    gaussian = model.single_draw.noise == "gaussian"
    steps_db = np.arange(-20 if gaussian else -45, 16) + round(20 * np.log10(headline))
    sizes = 10 ** (steps_db / 20) if surface.relative else np.linspace(0, 4 * headline, 41)[1:]

    def certified(column: str, size: float) -> pd.DataFrame:
        return rows.assign(certified=correct & (rows[column] >= size))

    curves = ({"Cohen's radius": "relative_radius"} if gaussian else {}) | {
        "PixelDP's radius": "relative_radius_pixeldp"
    }
    results.tables["certificates"] = rows
    results.add_mean("accuracy/certified", certified("relative_radius", headline), "certified")
    results.summary.figures["certified_accuracy"] = Plot(
        title="Certified accuracy",
        xlabel=f"Certified L2 radius ({'PSR, dB' if surface.relative else surface.unit})",
        ylabel="Accuracy",
        series=[
            Series.of(
                label,
                steps_db if surface.relative else sizes,
                [estimate(certified(column, size), "certified") for size in sizes],
                style="line",
            )
            for label, column in curves.items()
        ],
    )
