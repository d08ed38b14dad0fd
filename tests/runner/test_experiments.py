"""Each experiment in conf/, found by itself and run as a user runs it."""

import json
import sys

import helpers
import pytest

import secml_suite
from secml_suite.files import bundled
from secml_suite.runner import commands
from secml_suite.tracking.store import Store


@pytest.mark.parametrize("experiment", sorted(file.stem for file in (bundled("conf") / "experiment").glob("*.yaml")))
def test_smoke(experiment, store, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    command = [
        sys.executable,
        str(helpers.ROOT / "run.py"),
        f"experiment={experiment}",
        "scale=smoke",
        f"store={store}",
    ]
    status, output = helpers.finish(helpers.start(command))
    assert status == 0, output
    assert not any(chatter in output for chatter in ("INFO", "Warning", "GPU available", "mlflow"))
    assert not list(elsewhere.iterdir())

    opened = Store(store)
    run = opened.find("latest")
    summary, logged = opened.summary(run), opened.client.get_run(run.id).data.metrics
    assert run.name == f"{experiment} scale=smoke"
    assert summary.metrics
    assert all(logged[name] == metric.value and name in output for name, metric in summary.metrics.items())
    assert json.loads(run.tags["versions"]).keys() >= {"torch", "mlflow", "secml-suite"}
    assert output.rstrip().endswith(str(opened.file(run.id, "report.html")))
    figures = {file.path for file in opened.client.list_artifacts(run.id, "figures")}
    assert figures == {f"figures/{name}.{kind}" for name in summary.figures for kind in ("png", "pdf")}
    if "model.json" in run.tags["files"]:
        assert not secml_suite.load_model(run.id, store=store).training


def test_a_mistake_has_no_traceback_and_a_failing_status():
    command = [sys.executable, str(helpers.ROOT / "run.py"), "experiment=modulation", "scale=big"]
    assert helpers.finish(helpers.start(command)) == (
        2,
        "error: scale=big is unknown: it accepts smoke, quick, paper\n",
    )


def test_reproduce_lists_and_runs_a_sweep_then_scores_its_claims(store, capsys):
    assert commands.reproduce([], store) == 0
    assert "modulation_defenses" in capsys.readouterr().out
    assert commands.reproduce(["modulation_defenses", "scale=smoke", "representation=iq", "defense=none"], store) == 0
    scorecard = "".join(file.read_text() for file in (store / "report/tables").glob("scorecard_*.csv"))
    assert all(verdict in scorecard for verdict in ("calibrated", "no meaningful numbers", "not run"))
