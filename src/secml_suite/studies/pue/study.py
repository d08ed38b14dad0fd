"""The paper's three phases (normal only, controlled attacks, validation), then prevention and feedback."""

import copy
from dataclasses import replace
from typing import Annotated, cast

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, NonNegativeInt
from torch import nn

from secml_suite import robustness
from secml_suite.blueprint import build
from secml_suite.data import Dataset, Split
from secml_suite.errors import UserError
from secml_suite.results import Plot, Results, Series, Summary, auc, fingerprint
from secml_suite.settings import Chance, DataPath, Settings
from secml_suite.studies.pue import claims, detection, drawings, measured, prevention, reports, som
from secml_suite.studies.pue.detector import CLASSES, DetectorSettings, Trained
from secml_suite.studies.pue.feedback import FeedbackSettings, Loop
from secml_suite.studies.pue.topology import Attacker, Level, Network
from secml_suite.training.run import Run

ROBUST_BUDGET = 0.25  # in L∞
CERTIFIED_BUDGET = 0.25  # in L2
_TRAIN, _VALIDATION, _TEST, _STREAM = range(4)
_RECEIVERS = (3, 5, 11, 23, 47, 95)
Count = Annotated[int, Field(ge=2, le=10_000)]


class DataSettings(Settings):
    path: DataPath | None
    enrolment: Chance
    controlled_claims: Annotated[int, Field(ge=100, le=1_000_000)]
    train_topologies: Count
    validation_topologies: Count
    test_topologies: Count
    train_claims: Annotated[int, Field(ge=1, le=100)]
    test_claims: Annotated[int, Field(ge=1, le=100)]
    seed: NonNegativeInt


class Drift(Settings):
    level: Level | None
    shadowing_db: NonNegativeFloat


class Config(DetectorSettings):
    network: Network
    attacker: Attacker
    data: DataSettings
    drift: Drift
    feedback: FeedbackSettings
    quarantine_rate: Chance


def study(config: Config, run: Run) -> Results:
    return (_measured if config.data.path else _simulated)(config, run)


def _simulated(config: Config, run: Run) -> Results:
    sizes = config.data

    def simulate(topologies: int, repeats: int, part: int) -> claims.Claims:
        return claims.simulate(config.network, config.attacker, topologies, repeats, sizes.seed, part)

    train = simulate(sizes.train_topologies, sizes.train_claims, _TRAIN)
    trained = Trained.on(train, simulate(sizes.validation_topologies, sizes.test_claims, _VALIDATION), config, run)
    test = trained.split(simulate(sizes.test_topologies, sizes.test_claims, _TEST))
    rows = detection.scored(trained.model, test)
    rows["log_odds"] = rows["score"] + float(detection.gate_of(trained.model).threshold[1])
    described = config.network, config.attacker, config.drift, sizes.test_topologies, sizes.test_claims, sizes.seed
    summary = Summary(data="simulator", test_set=fingerprint(described))
    results = Results(summary, {"claims": rows}, classes=CLASSES)
    _add_detection(results, trained, test, rows, config)
    prevention.add_prevention(results, rows, prevention.quarantine_level(trained.holdout, config.quarantine_rate))
    first = claims.topology(config.network, config.attacker, sizes.seed, _TEST, 0)
    summary.figures["network"] = drawings.network(first, config.network.cell_radius_m)
    drifts = config.drift.level or config.drift.shadowing_db
    model = _add_feedback(results, trained, config, run) if drifts else trained.model
    results.model = trained.stored(model, pd.DataFrame())
    return results


def _add_detection(results: Results, trained: Trained, test: Split, rows: pd.DataFrame, config: Config) -> None:
    """What the labelled test claims allow: those of one class give only its rate."""
    by_class = [rows[rows["label"] == label] for label in (0, 1)]
    if all(map(len, by_class)):
        results.add_auc("auc", rows, "score")
        rates = np.r_[0.002, 0.005, np.arange(1, 20) / 100, np.arange(4, 21) / 20]
        results.summary.figures["roc"] = Plot(
            title="ROC",
            xlabel="False-alarm rate",
            ylabel="Detection rate",
            series=[Series.of("Detector", rates, detection.roc(rows, rates), style="line")],
        )
    for name, own in zip(("detection_rate", "false_alarm_rate"), by_class[::-1], strict=True):
        if len(own):
            results.add_mean(name, own, "flagged")
    results.add_mean("accuracy/clean", rows.assign(clean=rows["flagged"] == rows["label"]), "clean")
    if trained.maps:
        maps = cast(som.Maps, build(trained.maps))
        results.summary.figures["som"] = drawings.som(maps, test.batch()[0], rows["label"].to_numpy())
    if config.attack.name != "none":
        robustness.add_attack(results, trained.model, test, config.attack, trained.surface, ("linf", ROBUST_BUDGET))
    robustness.add_certificates(results, trained.model, test, config.attack, trained.surface, CERTIFIED_BUDGET)


def _add_feedback(results: Results, trained: Trained, config: Config, run: Run) -> nn.Module:
    """The attackers or the channel change. The loop sees unlabelled claims, and is scored on other topologies."""
    sizes, attacker = (
        config.data,
        config.attacker.model_copy(update={"level": config.drift.level or config.attacker.level}),
    )

    def drifted(attacker: Attacker, topologies: int, repeats: int, part: int) -> Split:
        drift_db = config.drift.shadowing_db
        return trained.split(
            claims.simulate(config.network, attacker, topologies, repeats, sizes.seed, part, drift_db=drift_db)
        )

    def update(model: nn.Module, data: Dataset, stage: str) -> None:
        own = config.feedback.model_dump(include={"epochs", "learning_rate"})
        recipe = config.train.model_copy(update=own | {"keep": "last"})
        robustness.train_further(config.model_copy(update={"train": recipe}), run, data, trained.surface, model, stage)

    stream = drifted(attacker, sizes.validation_topologies, sizes.train_claims, _STREAM)
    data = trained.data
    if config.drift.shadowing_db:  # the operator stages the attacks that it knows again, on today's channel
        data = replace(
            data, validation=drifted(config.attacker, sizes.validation_topologies, sizes.test_claims, _VALIDATION)
        )
    loop = Loop(config.feedback, data, config.false_alarm_rate, update)
    model, rounds = loop.run(trained.model, stream, np.random.default_rng(run.seed))
    test = drifted(attacker, sizes.test_topologies, sizes.test_claims, _TEST)
    models = {"frozen": trained.model, "recalibrated": copy.deepcopy(trained.model), "updated": model}
    detection.calibrate(models["recalibrated"], data.validation, config.false_alarm_rate)
    rows = test.examples.copy()
    for name, each in models.items():
        rows[[f"score_{name}", name]] = detection.scored(each, test)[["score", "flagged"]]
    rows["gain"] = rows["updated"].astype(float) - rows["recalibrated"]
    results.tables |= {"feedback": rounds, "drifted_claims": rows}
    true, false = (rows[rows["label"] == label] for label in (0, 1))
    results.add_mean("feedback/detection_gain", false, "gain")
    for name in models if config.drift.shadowing_db else ("frozen", "updated"):
        results.add_mean(f"feedback/detection_{name}", false, name)
        results.add_mean(f"feedback/false_alarms_{name}", true, name)
        results.add_auc(f"feedback/auc_{name}", rows, f"score_{name}")
    results.add("feedback/updates_accepted", rounds["accepted"].iloc[1:].astype(bool).mean(), fraction=True)
    return model


def _measured(config: Config, run: Run) -> Results:
    path = config.data.path
    assert path is not None
    if config.drift.level or config.drift.shadowing_db:
        raise UserError("drift and feedback need the simulator, and do not apply to data.path")
    enrolled, rng = (
        measured.Enrolled.of(reports.read(path), config.data.enrolment),
        np.random.default_rng(config.data.seed),
    )
    rows, residuals = enrolled.residuals(rng)
    train, validation = (
        enrolled.controlled(config.data.controlled_claims // 2 * 2, held, rng) for held in (False, True)
    )
    trained = Trained.on(train, validation, config, run)

    def scores(residuals: np.ndarray) -> np.ndarray:
        return detection.scores(trained.model, trained.scale(measured.states_of(residuals)))

    rows["score"] = scores(residuals)
    rows["flagged"] = rows["score"] > 0
    summary = Summary(data=path.name, test_set=fingerprint(residuals))
    results = Results(summary, {"claims": rows}, trained.stored(trained.model, enrolled.profiles), CLASSES)
    if unscored := enrolled.later.sum() - (rows["source"] == rows["transmitter"]).sum():
        summary.notes.append(
            f"{unscored} claims were not scored: each needs {measured.LEAST_RECEIVERS} enrolled receivers, and a "
            f"transmitter with {measured.LEAST_ENROLMENT} trusted claims."
        )
    if (held := validation.examples["group"].nunique()) * config.false_alarm_rate < 3:
        summary.notes.append(
            f"Only {held} trusted claims set the threshold, so it assumes normally distributed scores and is cautious. "
            "A longer enrolment finds more attacks."
        )
    known = rows["label"].notna().to_numpy()
    labelled = rows[known].astype({"label": int}).reset_index(drop=True)
    if known.any():
        test = trained.split(claims.Claims(labelled, measured.states_of(residuals[known])))
        _add_detection(results, trained, test, labelled, config)
    else:
        summary.notes.append("No claim after the enrolment has a label: tables/claims.csv has each one's score.")
    results.add_mean("flagged", rows, "flagged")
    if "auc" in summary.metrics:
        most = int(np.isfinite(residuals[known]).sum(1).max())
        counts = [*(count for count in _RECEIVERS if count < most), most]
        found = [
            auc(labelled.assign(score=scores(measured.thinned(residuals[known], count, rng))), "score")
            for count in counts
        ]
        summary.figures["auc_vs_receivers"] = Plot(
            title="AUC against the number of receivers",
            xlabel="Receivers, picked at random for each claim",
            ylabel="AUC",
            fraction=False,
            series=[Series.of("Detector", counts, found)],
        )
    return results
