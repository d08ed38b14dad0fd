import csv
import re

import pandas as pd
import pytest
from helpers import toy

from secml_suite.errors import UserError
from secml_suite.report import charts, comparison, export, families, named_sweeps, scorecard
from secml_suite.report.named_sweeps import Chart, Claim, NamedSweep
from secml_suite.stats import Estimate
from secml_suite.tracking.store import Store

HOSTILE = "<b>&_%"


def table(store, name):
    return pd.read_csv(store / f"report/tables/{name}.csv", index_col=0)


def test_seeds_pool_differences_pair_and_claims_are_judged(store, monkeypatch):
    for seed in (0, 1, 2):
        for budget in (0.5, 5):
            toy(store, f"seed={seed}", f"attack.budget={budget}")
    toy(store, "force=true")  # the same seed twice counts once
    toy(store, "scale=paper", "seed=3")
    toy(store, "shift=2")
    noise = {"metric": "accuracy/noisy", "where": {"attack.budget": 5}, "minus": {}, "paper": 0.1}
    claims = [
        Claim(says="learns", metric="accuracy/clean", paper=0.8, holds_from=0.6),
        Claim(says="noise helps", holds_from=0, **noise),
        Claim(says="unrun", metric="accuracy/clean", where={"epochs": 9}, paper=0.8),
    ]
    charts = {"noise": Chart(title="Noise", metrics=["accuracy/noisy"], x="attack.budget")}
    sweep = NamedSweep(about="", experiment="toy", paper="Toys", grids=[], claims=claims, charts=charts)
    monkeypatch.setattr(named_sweeps, "load", lambda: {"toys": sweep})
    opened = Store(store)
    page = comparison.write(opened).read_text()

    values = {run.name: opened.summary(run).metrics["accuracy/noisy"].value for run in opened.runs()}
    plain, noisy = (
        [values[f"toy{seed}{end}"] for seed in ("", " seed=1", " seed=2")] for end in ("", " attack.budget=5")
    )
    results = table(store, "toy_quick_results")
    assert results["Seeds"].to_dict() == {"defaults": 3, "attack.budget=5": 3, "shift=2": 1}
    assert results.loc["defaults", "accuracy/noisy"] == pytest.approx(sum(plain) / 3)
    assert table(store, "toy_paper_results")["Seeds"].tolist() == [1]

    differences = table(store, "toy_quick_differences")
    assert differences.index.tolist() == ["attack.budget=5"]  # shift=2 has other test examples
    difference = differences.iloc[0]
    assert difference["accuracy/noisy"] == pytest.approx((sum(noisy) - sum(plain)) / 3)
    assert difference["accuracy/noisy low"] < difference["accuracy/noisy"] < difference["accuracy/noisy high"] < 0
    assert difference["accuracy/clean"] == 0

    verdicts = list(table(store, "scorecard_1")["Verdict"].items())
    assert verdicts == [
        ("learns", "holds"),
        ("learns", "holds"),
        ("noise helps", "does not hold"),
        ("unrun", "not run"),
    ]
    assert page.index("Scorecard") < page.index("toy: scale=")
    assert (store / "report/figures/toy_quick_noise.pdf").exists()
    assert all(source.startswith("data:") for source in re.findall(r'(?:src|href)="([^"]*)', page))


def test_other_data_is_never_pooled_and_its_name_stays_text(store, tmp_path):
    data = tmp_path / f"{HOSTILE}.bin"
    for seed in (0, 1):
        data.write_text(f"contents {seed}")
        toy(store, f"seed={seed}", f"path={data}", rf"label='{HOSTILE}$\x$'")
    opened = Store(store)
    for page in (comparison.write(opened), opened.file(opened.find("latest").id, "report.html")):
        assert "<b>" not in page.read_text()
        assert "&lt;b&gt;&amp;_%" in page.read_text()
    for name in ("toy_quick_results", "toy_quick_2_results"):
        assert table(store, name)["Seeds"].to_dict() == {rf"label={HOSTILE}$\x$": 1}
    latex = (store / "report/tables/toy_quick_results.tex").read_text()
    assert r"label=\textless{}b\textgreater{}\&\_\%\$\textbackslash{}x\$ & 1 &" in latex


def test_formulas_stay_text_in_csv_and_numbers_stay_numbers(tmp_path):
    export.write_table(["=name", "value"], [["=1+1", Estimate(-0.5, -1, 0)], ["@x,\n", None]], tmp_path / "t")
    with (tmp_path / "t.csv").open(newline="") as stream:
        rows = list(csv.reader(stream))
    assert rows == [
        ["'=name", "value", "value low", "value high"],
        ["'=1+1", "-0.5", "-1.0", "0.0"],
        ["'@x,\n", "", "", ""],
    ]


@pytest.mark.parametrize(
    ("changes", "ours", "scale", "data", "expected"),
    [
        ({}, (0.7, 0.65, 0.75), "quick", "theirs", "holds"),
        ({}, (0.5, 0.45, 0.55), "quick", "theirs", "does not hold"),
        ({"holds_to": 0.62}, (0.7, 0.65, 0.75), "quick", "theirs", "does not hold"),
        ({}, (0.62, 0.55, 0.69), "quick", "theirs", "not comparable"),
        ({}, (0.7, 0.65, 0.75), "smoke", "theirs", "not comparable"),
        ({}, (0.7, 0.65, 0.75), "quick", "ours", "not comparable"),
        ({"any_data": True}, (0.7, 0.65, 0.75), "quick", "ours", "holds"),
        ({"calibrated": True}, (0.7, 0.65, 0.75), "quick", "theirs", "calibrated"),
    ],
)
def test_verdicts(changes, ours, scale, data, expected):
    claim = Claim(says="", metric="", paper=0.6, holds_from=0.6, **changes)
    assert scorecard.verdict(claim, Estimate(*ours), scale, data, "theirs")[0] == expected


def test_a_gain_that_holds_but_is_smaller_than_the_papers_says_so():
    claim = Claim(says="", metric="", paper=0.22, holds_from=0)
    assert "below the paper's" in scorecard.verdict(claim, Estimate(0.04, 0.01, 0.08), "quick", "", None)[1]


def test_a_damaged_run_is_named_and_the_rest_reported(store):
    toy(store)
    toy(store, "seed=1")
    opened = Store(store)
    opened.file(opened.find("latest").id, "results.json").write_text("{")
    assert "toy seed=1 was left out" in comparison.write(opened).read_text()
    assert table(store, "toy_quick_results")["Seeds"].tolist() == [1]


def test_a_report_replaces_no_ones_own_files(store, tmp_path):
    (tmp_path / "figures").mkdir()
    with pytest.raises(UserError, match="would replace"):
        comparison.write(Store(store), tmp_path)


def test_a_chart_draws_a_curve_for_each_value_of_a_setting(store):
    for label, shift in [("x", 1), ("x", 2), ("y", 2), ("y", 3), ("y", 4)]:
        toy(store, f"label={label}", f"shift={shift}", "epochs=1")
    opened = Store(store)
    (section,), _ = families.collect(opened, list(opened.runs()))
    among = [family.settings for family in section.families]
    chart = Chart(title="", metrics=["accuracy/clean", "margin"], x="shift", by="label", among=among)
    curves = {series.label: series.x for series in charts.declared(chart, section, []).series}
    assert curves == {"x": [1, 2], "y": [2, 3, 4], "margin": [2, 3, 4]}
