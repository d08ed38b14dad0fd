"""A trained detector on sensing reports."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import pandas as pd
import torch

from secml_suite import progress
from secml_suite.defenses.pixeldp import Smoothed
from secml_suite.errors import UserError
from secml_suite.prediction import Options, Predictor
from secml_suite.studies.pue import measured, reports
from secml_suite.studies.pue.detector import surface_of
from secml_suite.studies.pue.models import Detector


def predict(options: Options, trained: Predictor, path: Path) -> Iterator[pd.DataFrame]:
    """A row a claim, whose `position` counts claims in the order of time. One that cannot be judged is `unscored`."""
    detector = cast(Detector, trained.model)
    if not detector.transmitters:
        raise UserError(
            "this detector was trained on the simulator's six cells and I/Q samples, and has enrolled none of your "
            "transmitters: run experiment=pue data.path=FILE first"
        )
    profiles = pd.DataFrame(detector.profiles, detector.transmitters, detector.receivers, dtype=float)
    inner, done, unscored = replace(trained, model=detector.model), 0, 0
    columns = ["position", "time", "transmitter", "class", "confidence"]
    columns += ["certified_radius"] * isinstance(detector.model, Smoothed)
    for part in reports.stream(path):
        rows = part.claims.assign(position=done + part.claims.index)
        residuals = (
            part.db.reindex(columns=profiles.columns).to_numpy() - profiles.reindex(rows["transmitter"]).to_numpy()
        )
        if (known := measured.heard(residuals)).any():
            x = torch.from_numpy(measured.states_of(residuals[known]))
            x = detector.scale(x.to(next(detector.buffers()).device))
            rows = rows.join(inner.classify(x, surface_of(x), options).set_axis(rows.index[known]))
        done, unscored = done + len(rows), unscored + (~known).sum()
        yield rows.reindex(columns=columns).astype({"class": object}).fillna({"class": "unscored"})
    if unscored == done:
        raise UserError(
            f"{path} has no claim of an enrolled transmitter ({', '.join(profiles.index[:5])}, …) that "
            f"{measured.LEAST_RECEIVERS} enrolled receivers ({', '.join(profiles.columns[:3])}, …) report at once"
        )
    if unscored:
        progress.say(f"{unscored:,} claims are unscored: their transmitter, or too many receivers, were not enrolled.")
