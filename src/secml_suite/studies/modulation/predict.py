"""A trained classifier on an I/Q recording."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from secml_suite import progress
from secml_suite.errors import UserError
from secml_suite.prediction import Options, Predictor
from secml_suite.studies.modulation import recordings
from secml_suite.studies.modulation.study import SURFACE


def predict(options: Options, trained: Predictor, path: Path) -> Iterator[pd.DataFrame]:
    """A row a frame. Its `position` is its first sample's index, with a file's frames counted end to end."""
    recording, length = recordings.open_file(path), trained.input_shape[1]
    if recording.length not in (None, length):
        raise UserError(f"{path} has frames of {recording.length} samples, but the model takes {length}")
    if recording.samples < length:
        raise UserError(f"{path} has {recording.samples} samples, but the model takes frames of {length}")
    for _ in recordings.batches(recording, length):
        pass  # reading is far quicker than the model, so a fault anywhere is found before any work
    for start, frames in recordings.batches(recording, length):
        rows = trained.classify(torch.from_numpy(frames), SURFACE, options)
        rows.insert(0, "position", start + length * np.arange(len(rows)))
        yield rows
    if rest := recording.samples % length:
        progress.say(f"The last {rest} samples make no whole frame, and were left out.")
