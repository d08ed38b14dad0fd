"""Runs as earlier releases stored them. Add a folder for each new format, and never change an old one."""

import json
import shutil

import helpers
import pandas as pd
import pytest
import torch

import secml_suite
from secml_suite.report import comparison
from secml_suite.tracking.store import Store


@pytest.mark.parametrize("folder", sorted((helpers.ROOT / "tests/stored").iterdir()), ids=lambda folder: folder.name)
def test_a_stored_run_still_reports_and_loads(folder, store):
    stored, opened = json.loads((folder / "run.json").read_text()), Store(store)
    with opened.record("modulation", folder.name, stored["params"], stored["tags"]) as run_id:
        shutil.copytree(folder, opened.files_of(run_id), dirs_exist_ok=True)

    comparison.write(opened)
    (row,) = pd.read_csv(store / "report/tables/modulation_smoke_results.csv").to_dict("records")
    metrics = json.loads((folder / "results.json").read_text())["metrics"]
    assert {name: row[name] for name in metrics} == pytest.approx({name: m["value"] for name, m in metrics.items()})
    network = secml_suite.load_model(run_id, store).single_draw.network
    torch.testing.assert_close(network(torch.arange(256.0).sin().view(1, 2, 128)), torch.tensor(stored["logits"]))
