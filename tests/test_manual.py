"""The notebooks and the page on extending, run as they are written."""

import importlib
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import helpers
import numpy as np
import pytest

import secml_suite
from secml_suite import cli
from secml_suite.errors import UserError
from secml_suite.tracking.store import Store


@pytest.fixture
def folder(store, tmp_path, monkeypatch):
    store.rename(tmp_path / "runs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path


@pytest.mark.parametrize("path", sorted((helpers.ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs(path, folder, monkeypatch):
    monkeypatch.setenv("SCALE", "smoke")
    names = {}
    for cell in json.loads(path.read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    if path.stem == "audit":
        assert names["result"].curve["accuracy"].is_monotonic_decreasing
    else:
        assert len(names["run"].metrics) > 3


def test_the_page_on_extending(folder, capsys, monkeypatch):
    np.ones(256, np.complex64).tofile("capture.cf32")
    for language, text in re.findall(
        r"```(\w+)\n(.*?)```", (helpers.ROOT / "docs/extending.md").read_text(), re.DOTALL
    ):
        if named := re.search(r"^# (\S+)\n", text, re.MULTILINE):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(text)
        elif language == "bash":
            for line in text.splitlines():
                words = shlex.split(line)[1:] + ["scale=smoke"] * ("modulation" in line or "lake" in line)
                assert cli._dispatch(words) == 0, line
        else:
            exec(text, names := {})
    assert "position,class,confidence\n0," in capsys.readouterr().out
    clean, robust = names["run"].metrics["value"][["accuracy/clean", "accuracy/robust"]]
    assert clean > 0.8 > robust > 0.2

    Path("my_models.py").write_text(Path("my_models.py").read_text().replace("(width, num_classes)", "(width, 3)"))
    importlib.reload(sys.modules["my_models"])
    with pytest.raises(UserError, match=r"must return logits \[n, 10\]"):  # so it was not reused
        secml_suite.run("experiment=digits", "defense=adversarial", config_dir="my_conf")
    with pytest.raises(UserError, match="code has changed"):
        secml_suite.load_model(names["run"].id)

    monkeypatch.delitem(sys.modules, "my_models")
    with pytest.raises(UserError, match="--import my_models"):
        secml_suite.load_model(names["run"].id)
    with pytest.raises(UserError, match="predict needs one of"):
        secml_suite.predict(next(Store("runs").runs("tags.`secml.experiment` = 'lake'")).id, "capture.cf32")


def test_help_and_the_list_load_nothing_heavy():
    script = """
import contextlib, sys
from secml_suite import cli
for name in cli._parsers()[1]:
    with contextlib.suppress(SystemExit):
        cli.main([name, "--help"])
cli._dispatch(["list"])
assert not {"torch", "numpy", "mlflow", "hydra", "pydantic"} & set(sys.modules)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.count("usage:") == 6
    assert re.search(r"^  hijack +The velocity hijack", output, re.MULTILINE)
