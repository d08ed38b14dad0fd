"""`predict`: a stored detector on a user's recording."""

import importlib
import re
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_type_hints

import pandas as pd
import yaml

from secml_suite import hardware, progress
from secml_suite.errors import UserError
from secml_suite.prediction import Predictor
from secml_suite.settings import parse
from secml_suite.tracking.models import model_of
from secml_suite.tracking.store import Store


def chunks(run: str, path: Path, store: Path | str, options: Mapping[str, Any]) -> Iterator[pd.DataFrame]:
    """The rows of the `predict.py` beside the run's study, as they are made."""
    opened = Store(store)
    found = opened.find(run)
    # Only our own studies: a store must not be able to name code to run.
    home = re.match(r"secml_suite\.studies\.\w+", found.tags.get("study", ""))
    if not (home and find_spec(f"{home[0]}.predict")):
        raise UserError(
            f"run {found.id} is of experiment={found.tags['experiment']}; predict needs one of modulation, cvqkd or pue"
        )
    predict = importlib.import_module(f"{home[0]}.predict").predict
    kind = get_type_hints(predict)["options"]
    if unknown := options.keys() - kind.model_fields.keys():
        raise UserError(f"unknown option {unknown.pop()}: this detector takes {', '.join(kind.model_fields)}")
    checked, model = parse(kind, options), model_of(opened, found.id)
    config = yaml.safe_load(opened.file(found.id, "config.yaml").read_bytes())
    with hardware.private_randomness("predict"), hardware.repeatable():
        yield from predict(checked, Predictor(model.to(hardware.best_device()), vars(model)["classes"], config), path)
    if run == "latest":  # the newest, which a reused run does not become
        progress.say(f"That was the latest run, {found.id}: {found.name}")


def predict(run: str, file: Path | str, store: Path | str = "runs", **options: Any) -> pd.DataFrame:
    """What `secml-suite predict` prints, as one table."""
    return pd.concat(chunks(run, Path(file).expanduser(), store, options), ignore_index=True)
