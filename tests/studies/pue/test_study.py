import helpers
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from secml_suite.results import auc
from secml_suite.studies.pue import claims, detection, prevention

MODELS = ["som_cnn", "som", "cnn", "ffn", "fft_rule", "rss_rule"]
SMALL = "experiment=pue data.train_topologies=16 data.validation_topologies=10 data.test_topologies=10 som.steps=300"


def test_no_detector_can_tell_an_identical_attacker(tmp_path):
    sizes = "data.train_topologies=8 data.validation_topologies=2 data.test_topologies=12 train.epochs=8"
    for model in MODELS:
        texts = f"{SMALL} {sizes} attacker.level=identical model={model}".split()
        assert helpers.values(helpers.run_study(tmp_path / model, *texts))["auc"] == pytest.approx(0.5, abs=0.04), model


def test_feedback_recovers_detection_after_drift_and_poison_is_refused(tmp_path):
    honest, poisoned = (
        helpers.run_study(
            tmp_path / expert, *f"{SMALL} attacker.level=naive drift.level=mimic feedback.expert={expert}".split()
        )
        for expert in ("honest", "poisoned")
    )
    assert helpers.values(honest)["auc"] > 0.98
    assert honest.summary.metrics["feedback/detection_gain"].low > 0.03
    assert helpers.values(honest)["feedback/false_alarms_updated"] < 0.06
    assert (
        helpers.values(poisoned)["feedback/updates_accepted"]
        == helpers.values(poisoned)["feedback/detection_gain"]
        == 0
    )
    assert (poisoned.tables["feedback"]["training_error"][1:] < 0.1).all()  # the paper's own gate would pass it


@pytest.mark.parametrize(
    "text",
    [
        "attack=audit defense=adversarial drift.shadowing_db=2",
        "attack=pgd defense=pixeldp drift.level=near attacker.level=collude",
        "model=cnn defense=distillation labels=3 attacker.share=0.01 network.load=1",
        "model=fft_rule attack=fgsm network.fading=claim",
    ],
)
def test_every_option_runs_and_the_stored_detector_takes_raw_claims(tmp_path, text):
    texts = "experiment=pue", "scale=smoke", *text.split()
    results, config = helpers.run_study(tmp_path, *texts), helpers.configured(*texts)[1]
    assert np.isfinite(list(helpers.values(results).values())).all()
    test = claims.simulate(config.network, config.attacker, 2, 3, 0, 2)
    loaded = helpers.reloaded(results, tmp_path)
    x = torch.from_numpy(test.spectra if config.sees == "spectrum" else test.states)
    assert loaded(x).isfinite().all()
    if "drift" not in text:
        assert loaded(x).diff()[:, 0].tolist() == pytest.approx(results.tables["claims"]["score"].tolist(), abs=1e-4)


def test_auc_is_scikit_learns_and_its_interval_covers_under_correlation():
    rng, covered = np.random.default_rng(0), []
    rows = pd.DataFrame({"label": np.tile([0, 0, 1], 100), "group": np.repeat(np.arange(20), 15)})
    for _ in range(150):
        lift = (1 + rng.normal(size=20))[rows["group"]] * rows["label"]
        found = auc(rows.assign(score=lift + rng.normal(size=300)), "score")
        covered.append(found.low < 0.7181 < found.high)  # Φ(1/√3)
    assert np.mean(covered) > 0.9
    ties = rows.assign(score=rng.integers(4, size=300) + rows["label"])
    assert auc(ties, "score").value == pytest.approx(roc_auc_score(ties["label"], ties["score"]))


def test_the_threshold_keeps_its_rate_on_new_groups_without_wasting_it():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(40), 100)
    population = np.sort(rng.normal(0, 1.09**0.5, 200_000))
    draws = (
        pd.DataFrame({"group": group, "score": 0.3 * rng.normal(size=40)[group] + rng.normal(size=4000)})
        for _ in range(30)
    )
    rates = 1 - population.searchsorted([detection.threshold(rows, 0.05) for rows in draws]) / len(population)
    assert (rates <= 0.05).mean() >= 0.9
    assert rates.mean() > 0.03


def test_with_few_claims_the_threshold_is_cautious():
    rng = np.random.default_rng(0)
    levels = [detection.threshold(pd.DataFrame({"score": rng.normal(size=6)}), 0.01) for _ in range(100)]
    assert np.mean(np.array(levels) > 2.326) > 0.9


def test_evidence_builds_up_is_capped_and_never_lapses():
    rows = pd.DataFrame({"source": [0, 1, 0, 0, 1, 0, 0], "log_odds": [-3, 50, 2, 3, -9, -4, 1]})
    assert prevention.evidence(rows).tolist() == [0, 4, 2, 5, 4, 5, 5]
