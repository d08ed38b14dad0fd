"""The labelled frames of a file or a folder of recordings, by class and SNR."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from secml_suite import arrays, files
from secml_suite.errors import UserError
from secml_suite.studies.modulation.recordings import UNKNOWN_SNR, Recording, open_file

_DEFAULT_LENGTH = 128
_LONGEST_FRAME = 4096
_NOT_RECORDINGS = re.compile(
    r"\.(txt|md|rst|pdf|json|ya?ml|csv|log|ini|db|png|jpe?g|py|grc|ipynb|hdr|sigmf-data)$|^(readme|licen[cs]e)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Lazy:
    """Frames that slice like an array and are read by `np.asarray`. `places` has each one's recording and start."""

    recordings: list[Recording]
    places: NDArray
    length: int

    def __len__(self) -> int:
        return len(self.places)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self), 2, self.length

    def __getitem__(self, rows: Any) -> "Lazy":
        return replace(self, places=self.places[rows])

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[np.float32]:
        runs = np.split(self.places, np.flatnonzero((np.diff(self.places, axis=0) != (0, self.length)).any(1)) + 1)
        return np.concatenate(
            [self.recordings[run[0, 0]].frames(int(run[0, 1]), len(run), self.length) for run in runs]
        )


def _members(folder: Path) -> list[Path]:
    """Whatever is not a note is read or refused, so that no class goes missing."""
    kept = [file for file in files.within(folder) if not _NOT_RECORDINGS.search(file.name)]
    if not kept:
        raise UserError(f"{folder} holds no recordings")
    return kept


def cells(path: Path, length: int | None) -> dict[tuple[str, float], Lazy]:
    """`length` is for recordings that have no frames.

    A file without labels is of the class that its subfolder names, or else its own name.
    """
    recordings, tables = [open_file(file) for file in (_members(path) if path.is_dir() else [path])], []
    for number, recording in enumerate(recordings):
        with arrays.explained(recording.path):
            table = recording.labels()
        if table is None:
            if not path.is_dir():
                raise UserError(
                    f"{path} has no labels: add them, or name a folder with a file or subfolder for each class"
                )
            first, *deeper = recording.path.relative_to(path).parts
            whole = {"start": [0], "count": recording.samples, "name": first if deeper else Path(first).stem}
            table = pd.DataFrame(whole | {"snr_db": UNKNOWN_SNR})
        tables.append(table.assign(recording=number))
    table = pd.concat(tables, ignore_index=True)
    lengths = {recording.length for recording in recordings if recording.length}
    if len(lengths) > 1:
        raise UserError(f"{path} has frames of different lengths: {sorted(lengths)}")
    annotated = int(table["count"][0]) if table["count"].nunique() == 1 else 0
    length = (
        lengths.pop() if lengths else length or (annotated if 8 <= annotated <= _LONGEST_FRAME else _DEFAULT_LENGTH)
    )
    frames = table.loc[table.index.repeat(table["count"] // length)]
    if frames.empty:
        raise UserError(f"{path} has no labelled stretch of {length} samples")
    places = np.column_stack([frames["recording"], frames["start"] + frames.groupby(level=0).cumcount() * length])
    grouped = sorted(frames.groupby(["name", "snr_db"]).indices.items())
    return {(name, float(snr_db)): Lazy(recordings, places[rows], length) for (name, snr_db), rows in grouped}
