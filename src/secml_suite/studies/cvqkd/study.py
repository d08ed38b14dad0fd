"""Train a block classifier, score it beside the Bayes detector, then estimate the channel and try the monitor."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from secml_suite import robustness
from secml_suite.blueprint import Blueprint, blueprint_of
from secml_suite.data import Split
from secml_suite.network import Standardize
from secml_suite.results import Confusion, Dots, Plot, Results, Series, Summary, fingerprint
from secml_suite.stats import Estimate
from secml_suite.studies.cvqkd import blocks, estimation, trials
from secml_suite.studies.cvqkd.bayes import BayesDetector
from secml_suite.studies.cvqkd.key_rate import key_rate
from secml_suite.studies.cvqkd.link import KINDS, Eve, Link
from secml_suite.training.run import Run

_ONLY_Y = torch.tensor([True, False, False, False])[:, None, None]
SURFACE = robustness.Surface(unit="share of y's RMS", relative=True, mask=_ONLY_Y)
ROBUST_BUDGET = 0.01  # in L2: a PSR of −40 dB
CERTIFIED_BUDGET = 10 ** (-50 / 20)
_LABELS = ["Normal", "Two-point", "Uniform"]


class Config(robustness.ClassifierSettings):
    link: Link
    eve: Eve
    data: blocks.DataSettings
    monitor: trials.MonitorSettings


def study(config: Config, run: Run) -> Results:
    link, eve = config.link, config.eve
    data = blocks.simulate(link, eve, config.data, run.device)
    surface = replace(SURFACE, mask=_ONLY_Y.to(run.device))  # a recorded CUDA graph cannot copy it there
    model = robustness.train(config, run, data, surface, scaler=_scaler(data.train, link))

    rows = _test_rows(data.test, BayesDetector(link, eve, config.data.side**2))
    rows["predicted"] = robustness.predict(model, data.test)
    rows["clean"], rows["bayes"] = (rows[column] == rows["label"] for column in ("predicted", "bayes_predicted"))
    rows["gap"] = rows["bayes"].astype(int) - rows["clean"]
    rows["flagged"] = rows["predicted"] != 0
    described = link, eve, config.data.side, config.data.test_blocks, config.data.seed
    summary = Summary(data="simulator", test_set=fingerprint(described))
    results = Results(summary, {"blocks": rows}, model, data.classes)
    results.add_mean("accuracy/clean", rows, "clean", limit="accuracy/bayes")
    results.add_mean("accuracy/bayes", rows, "bayes")
    results.add_mean("accuracy/gap_to_bayes", rows, "gap")
    for label, name in enumerate(("false_alarm_rate", "caught/two_point", "caught/uniform")):
        results.add_mean(name, rows[rows["label"] == label], "flagged")
    summary.figures["confusion"] = Confusion.of("Confusion of blocks", _LABELS, rows["label"], rows["predicted"])

    _add_key_rates(results, link, eve)
    _add_estimates(results, rows, link, eve)
    if config.attack.name != "none":
        robustness.add_attack(results, model, data.test, config.attack, surface, ("l2", ROBUST_BUDGET))
    robustness.add_certificates(results, model, data.test, config.attack, surface, CERTIFIED_BUDGET)
    trials.add_monitor(results, link, eve, config.monitor, config.data.seed)
    return results


def _scaler(train: Split, link: Link) -> Blueprint:
    """One scale for all blocks, from the training set: scaling each by itself would erase the loss."""
    scales = [float(train.batch(slice(48))[0][:, 0].double().std()), link.modulation_variance**0.5, 1.0, 1.0]
    return blueprint_of(Standardize, centres=[0.0, 0.0, 0.0, 1.0], scales=scales)


def _test_rows(test: Split, detector: BayesDetector) -> pd.DataFrame:
    def measure(block: Tensor, labels: Tensor) -> Tensor:
        y, x, mask, _ = block.flatten(2).cpu().numpy().swapaxes(0, 1)
        sums = torch.from_numpy(estimation.pair_sums(x, y, mask, axis=1))
        return torch.column_stack([detector(block).argmax(1).cpu(), sums])

    columns = ["bayes_predicted", "pairs", "sum_xx", "sum_xy", "sum_yy"]
    measured = pd.DataFrame(test.map(measure, 16, "Scoring (Bayes)"), columns=columns)
    return test.examples.join(measured.astype({"bayes_predicted": int, "pairs": int}))


def _add_key_rates(results: Results, link: Link, eve: Eve) -> None:
    def keys(link: Link) -> np.ndarray:
        return key_rate(link, *np.transpose([estimation.apparent(link, eve, kind) for kind in KINDS])).key

    rates = dict(zip(KINDS, keys(link).tolist(), strict=True))
    for kind, rate in rates.items():
        results.add(f"key_rate/{kind}", rate)
    if rates["normal"] > 0:
        for kind in KINDS[1:]:
            results.add(f"key_destroyed/{kind}", 1 - max(rates[kind], 0) / rates["normal"], fraction=True)
    else:
        results.summary.notes.append("This link yields no key even without an attack.")
    distances = np.linspace(0, max(60, link.distance_km), 61).tolist()
    curves = np.maximum([keys(link.model_copy(update={"distance_km": km})) for km in distances], 0).T.tolist()
    results.summary.figures["key_rate"] = Plot(
        title=f"Secret key rate, {link.detection}; a curve ends with the key",
        xlabel="Distance (km)",
        ylabel="Key (bit a pulse)",
        fraction=False,
        logarithmic=True,
        series=[Series(label=label, x=distances, y=y, style="line") for label, y in zip(_LABELS, curves, strict=True)],
    )


def _add_estimates(results: Results, rows: pd.DataFrame, link: Link, eve: Eve) -> None:
    """The channel from all disclosed pairs of each class, beside the closed forms."""
    sums = rows.groupby("label")[["pairs", "sum_xx", "sum_xy", "sum_yy"]].sum().to_numpy()
    if sums[:, 0].min() < estimation.LEAST_PAIRS:
        return
    channels = [estimation.estimate(link, each) for each in sums]
    exact = np.transpose([estimation.apparent(link, eve, kind) for kind in KINDS]).tolist()
    for place, (name, axis) in enumerate([("transmittance", "Transmittance"), ("excess_noise", "Excess noise (SNU)")]):
        found: list[Estimate] = [channel[place] for channel in channels]
        series = [Series.of("Estimated", range(3), found), Series(label="Closed form", x=[0, 1, 2], y=exact[place])]
        title = "The channel that Alice and Bob estimate"
        results.summary.figures[name] = Dots(title=title, xlabel=axis, rows=_LABELS, series=series, fraction=False)
