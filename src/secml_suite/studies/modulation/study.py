"""Train a modulation classifier, attack it as the paper does, then audit it."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from secml_suite import robustness
from secml_suite.attacks import gradient
from secml_suite.attacks.audit import Audit
from secml_suite.blueprint import Blueprint, blueprint_of, checked
from secml_suite.data import Split
from secml_suite.defenses.pixeldp import Smoothed
from secml_suite.errors import UserError
from secml_suite.network import UnitRMS
from secml_suite.results import Confusion, Plot, Results, Series, Summary, estimate
from secml_suite.studies.modulation import baseline, dataset, transmitter
from secml_suite.studies.modulation.augment import Symmetry, augment
from secml_suite.training.run import Run

SURFACE = robustness.Surface(unit="share of the frame's RMS", relative=True)
ROBUST_BUDGET = 0.1  # in L2: a PSR of −20 dB
CERTIFIED_BUDGET = 10 ** (-25 / 20)
TRANSMITTER_PSR_DB = -10


class Attack(robustness.AttackSettings):
    name: Literal["none", "fgsm", "pgd", "audit", "universal"]  # type: ignore[assignment]
    paper_step: PositiveFloat
    universal_steps: PositiveInt


class Config(robustness.ClassifierSettings):
    data: dataset.DataSettings
    representation: Annotated[Blueprint, checked("representation")]
    augment: list[Symmetry]
    high_snr_db: float
    attack: Attack


def study(config: Config, run: Run) -> Results:
    data = dataset.load(config.data, run.device)
    train, test = (_at_high_snr(split, config.high_snr_db) for split in (data.train, data.test))
    model = robustness.train(
        config,
        run,
        data,
        SURFACE,
        scaler=blueprint_of(UnitRMS),
        representation=config.representation,
        augment=partial(augment, symmetries=config.augment) if config.augment else None,
    )

    rows = data.test.examples.assign(predicted=robustness.predict(model, data.test))
    rows["clean"] = rows["predicted"] == rows["label"]
    high = rows.loc[test.examples.index]
    high = high.assign(cumulants=baseline.predict(train, test) == high["label"])
    summary = Summary(data=data.name, test_set=data.test_set, notes=data.notes)
    results = Results(summary, {"frames": rows, "high_snr": high}, model, data.classes)
    results.add_mean("accuracy/clean", high, "clean", baseline="accuracy/cumulants")
    by_snr = Plot(title="Accuracy against SNR", xlabel="SNR (dB)", ylabel="Accuracy", series=[])
    by_snr.series.append(_against_snr("Clean", rows, "clean"))
    title = "Confusion"
    if by_snr.series[0].x:
        summary.figures["accuracy_vs_snr"], title = by_snr, f"Confusion at {config.high_snr_db:g} dB and above"
    summary.figures["confusion"] = Confusion.of(title, data.classes, high["label"], high["predicted"])

    if config.attack.name == "universal":
        _add_transmitter(results, model, train, test, config.attack)
    elif config.attack.name != "none":
        audited = robustness.add_attack(results, model, test, config.attack, SURFACE, ("l2", ROBUST_BUDGET))
        _add_frame(results, model, *audited)
        by_snr.series.append(_add_papers_attacks(results, model, data.test, test, config.attack))
    robustness.add_certificates(results, model, test, config.attack, SURFACE, CERTIFIED_BUDGET)
    results.add_mean("accuracy/all_snr", rows, "clean")
    results.add_mean("accuracy/cumulants", high, "cumulants")
    return results


def _against_snr(label: str, rows: pd.DataFrame, column: str) -> Series:
    return Series.by(label, rows[np.isfinite(rows["snr_db"])], "snr_db", column)


def _at_high_snr(split: Split, least_db: float) -> Split:
    snr_db = split.examples["snr_db"]
    if snr_db.max() < least_db:
        raise UserError(f"high_snr_db={least_db:g}: must be at most {snr_db.max():g}, the data's highest SNR")
    return split.where(snr_db >= least_db)


def _add_papers_attacks(results: Results, model: nn.Module, every: Split, high: Split, settings: Attack) -> Series:
    """FGSM and PGD in L∞ as the paper runs them, with no regard for the defence. Returns FGSM against SNR."""
    clean = results.tables["frames"]["clean"]

    def survivors(name: str, split: Split, steps: float, attack: partial) -> pd.Series:
        def perturb(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
            return attack(model, x, y, SURFACE(x, "linf", steps * settings.paper_step))

        # Only what still stands is attacked, except in a random model, which would then have to be lucky twice.
        stands = clean[split.examples.index] | isinstance(model, Smoothed)
        if len(split := split.where(stands)):
            labels = robustness.predict(model, split, perturb, f"Attacking ({name})")
            stands[split.examples.index] = labels == split.examples["label"]
        return stands

    rows, high_rows = results.tables["frames"], results.tables["high_snr"]
    rows["fgsm_step3"] = survivors("FGSM, 3 steps", every, 3, partial(gradient.fgsm))
    high_rows["fgsm_step2"] = survivors("FGSM, 2 steps", high, 2, partial(gradient.fgsm))
    high_rows["fgsm_step3"] = rows["fgsm_step3"]
    high_rows["pgd_paper"] = survivors("paper's PGD", high, 1.6, partial(gradient.pgd, steps=8, step_size=0.2 / 1.6))
    for column in ("fgsm_step3", "fgsm_step2", "pgd_paper"):
        results.add_mean(f"accuracy/{column}", high_rows, column, limit="accuracy/clean")
    return _against_snr("FGSM, 3 steps", rows, "fgsm_step3")


def _add_transmitter(results: Results, model: nn.Module, train: Split, test: Split, settings: Attack) -> None:
    given = settings.psr_db or [round(20 * np.log10(size), 1) for size in settings.budgets if size > 0]
    psr_db = sorted({*given, TRANSMITTER_PSR_DB})
    rows = test.examples.copy()
    for db in psr_db:
        for name, attack in transmitter.attacks(model, train, 10 ** (db / 20), settings.universal_steps).items():
            labels = robustness.predict(model, test, attack, f"Attacking ({name}, {db:g} dB)")
            rows[f"{name}_at_{db:g}_db"] = labels == rows["label"]
    results.tables["transmitter"] = rows
    labels_of = {"universal": "Universal", "universal_fading": "Universal, faded", "jamming": "Gaussian jamming"}
    for name in labels_of:
        results.add_mean(f"accuracy/{name}", rows, f"{name}_at_{TRANSMITTER_PSR_DB}_db")
    results.summary.figures["transmitter"] = Plot(
        title="Accuracy against an unsynchronised transmitter",
        xlabel="PSR at the receiver (dB)",
        ylabel="Accuracy",
        series=[
            Series.of(label, psr_db, [estimate(rows, f"{name}_at_{db:g}_db") for db in psr_db])
            for name, label in labels_of.items()
        ],
    )


def _add_frame(results: Results, model: nn.Module, split: Split, found: Audit) -> None:
    """Draws the frame that took the median budget to break, or the first frame if none broke."""
    broken = found.examples["broken_at"].dropna().sort_values(kind="stable")
    row = int(broken.index[len(broken) // 2]) if len(broken) else 0
    (x,), (label,) = split.batch(slice(row, row + 1))
    attacked = found.adversarial[row]
    title = f"{results.classes[label]}; the attack broke no frame"
    if len(broken):
        taken_for = results.classes[int(model(attacked[None]).argmax())]
        psr_db = 20 * ((attacked - x).norm() / x.norm()).log10()
        title = f"{results.classes[label]} taken for {taken_for} at a PSR of {psr_db:.0f} dB"
    rms = x.square().mean().sqrt().clamp_min(1e-30)
    samples = np.arange(x.shape[1], dtype=float).tolist()
    results.summary.figures["frame"] = Plot(
        title=title,
        xlabel="Time (samples)",
        ylabel="Amplitude (frame's RMS)",
        fraction=False,
        series=[
            Series(label=f"{part}, {when}", x=samples, y=(values / rms).tolist(), style=style)
            for when, frame, style in (("before", x, "line"), ("after", attacked, "dashed"))
            for part, values in zip("IQ", frame, strict=True)
        ],
    )
