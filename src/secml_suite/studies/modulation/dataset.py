"""Frames from the simulator or from files, in splits that share no sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import torch
from pydantic import Field, NonNegativeInt, PositiveInt

from secml_suite.data import Dataset, Split
from secml_suite.errors import UserError
from secml_suite.results import fingerprint
from secml_suite.settings import DataPath, Settings
from secml_suite.studies.modulation import labelled, radioml, recordings, simulator

Cells = dict[tuple[str, float], Any]
"""Frames [n, 2, length] by class and SNR: an array, or what is read only by `np.asarray`."""

_LEAST_FRAMES = 8
_NEIGHBOURS = 8  # consecutive frames of a file that count as one group in intervals
_PAPER_FRAMES = (600, 100, 300)
_MOST_SIMULATED = radioml.MAX_BYTES // (8 * simulator.FRAME)


class DataSettings(Settings):
    path: DataPath | None
    test_path: DataPath | None
    test_split: bool
    frame_length: Annotated[int, Field(ge=8, le=65_536)] | None
    exclude: list[str]
    train_frames: PositiveInt | None
    test_frames: PositiveInt | None
    simulated_frames: NonNegativeInt
    simulated_snrs_db: list[float]
    seed: NonNegativeInt


@dataclass(frozen=True)
class Frames(Dataset):
    name: str
    test_set: str
    notes: list[str]


def split_cells(cells: Cells) -> tuple[Cells, Cells, Cells]:
    """60% training, 10% validation and 30% test of each cell, in the file's order and whatever the seed.

    Neighbouring frames of RML2016.04C share half their samples, so a frame is left out at each boundary.
    """
    train, validation, test = {}, {}, {}
    for (name, snr_db), frames in cells.items():
        if len(frames) < _LEAST_FRAMES:
            where = "" if snr_db == recordings.UNKNOWN_SNR else f" at {snr_db:g} dB"
            raise UserError(f"{name}{where} has {len(frames)} frames; three splits need {_LEAST_FRAMES}")
        first = len(frames) * 6 // 10
        second = max(len(frames) * 7 // 10, first + 2)
        cell = name, snr_db
        train[cell], validation[cell], test[cell] = (frames[:first], frames[first + 1 : second], frames[second + 1 :])
    return train, validation, test


def _simulate(classes: list[str], snrs_db: list[float], frames: int, seed: int, stream: int) -> Cells:
    if len(classes) * len(snrs_db) * frames > _MOST_SIMULATED:
        raise UserError(f"{frames} frames a cell is past the limit of {_MOST_SIMULATED:,} simulated frames a split")
    return {
        (name, float(snr_db)): simulator.simulate(
            name, snr_db, frames, np.random.default_rng([seed, stream, simulator.CLASSES.index(name), place])
        )
        for name in classes
        for place, snr_db in enumerate(snrs_db)
    }


def _split(parts: list[Cells], classes: list[str], device: torch.device, *, recorded: bool = False) -> Split:
    cells = [(key, frames) for part in parts for key, frames in part.items()]
    sizes = [len(frames) for _, frames in cells]
    examples = pd.DataFrame(
        {
            "label": np.repeat([classes.index(name) for (name, _), _ in cells], sizes),
            "snr_db": np.repeat([snr_db for (_, snr_db), _ in cells], sizes),
        }
    )
    if recorded:
        examples["stratum"] = np.repeat(np.arange(len(cells)), sizes)
        starts = examples.groupby("stratum").cumcount() % _NEIGHBOURS == 0
        examples["group"] = starts.cumsum() - 1
    return Split.of(torch.from_numpy(np.concatenate([frames for _, frames in cells])), examples, device)


def _halves(cells: Cells) -> Iterator[int]:
    read = (
        np.asarray(frames[start : start + 4096]) for frames in cells.values() for start in range(0, len(frames), 4096)
    )
    halves = (half for frames in read for part in np.array_split(frames, 2, axis=2) for half in part)
    return (hash(half.tobytes()) for half in halves if half.any())


def _name(path: Path | None, cells: Cells) -> str:
    if path is None:
        return "simulator"
    layout = {(name, snr_db) for name in simulator.CLASSES for snr_db in simulator.SNRS_DB}
    whole = set(cells) == layout and all(frames.shape == (1000, 2, 128) for frames in cells.values())
    return "RML2016.10a" if whole and "2016.10a" in path.name.lower() else path.name


def _without(cells: Cells, names: set[str] | list[str]) -> Cells:
    return {key: frames for key, frames in cells.items() if key[0] not in names and len(frames)}


def _thinned(cells: Cells, count: int | None, key: str, notes: list[str]) -> Cells:
    """Reads at most `count` frames a cell, spread evenly, since a recording's start is not typical of it.

    A class without SNRs counts as many cells as the simulator has SNRs.
    """
    kept = {}
    for (name, snr_db), frames in cells.items():
        most = (count or len(frames)) * (len(simulator.SNRS_DB) if snr_db == recordings.UNKNOWN_SNR else 1)
        kept[name, snr_db] = (
            frames[((np.arange(most) + 0.5) / most * len(frames)).astype(int)] if most < len(frames) else frames
        )
    total = sum(map(len, kept.values()))
    if total < sum(map(len, cells.values())):
        notes.append(
            f"Only {max(map(len, kept.values()))} frames of each class and SNR were used; data.{key}=null uses all."
        )
    if sum(4 * np.prod(frames.shape) for frames in kept.values()) > radioml.MAX_BYTES:
        raise UserError(
            f"{total:,} frames are past the limit of {radioml.MAX_BYTES // 2**30} GiB a split: set data.{key}"
        )
    return {cell: np.asarray(frames) for cell, frames in kept.items()}


def load(settings: DataSettings, device: torch.device) -> Frames:
    notes: list[str] = []
    recorded = labelled.cells(settings.path, settings.frame_length) if settings.path else {}
    length = next(iter(recorded.values())).length if recorded else simulator.FRAME
    if not recorded and settings.frame_length not in (None, length):
        raise UserError(f"data.frame_length needs data.path: the simulator's frames have {length} samples")
    other = labelled.cells(settings.test_path, length) if settings.test_path else {}
    known = sorted({name for name, _ in recorded} or simulator.CLASSES)
    if unknown := set(settings.exclude) - {*known, *(name for name, _ in other)}:
        raise UserError(f"data.exclude names {unknown.pop()}, but the classes are {', '.join(known)}")
    classes = [name for name in known if name not in settings.exclude]
    if len(classes) < 2:
        raise UserError(f"a classifier needs two classes, but the data has {classes}")

    name = _name(settings.path, recorded)
    if recorded:
        train, validation, test = split_cells(_without(recorded, settings.exclude))
        train = _thinned(train, settings.train_frames, "train_frames", notes)
        validation = _thinned(validation, settings.test_frames, "test_frames", [])
    else:
        test_frames = settings.test_frames or _PAPER_FRAMES[2]
        sizes = settings.train_frames or _PAPER_FRAMES[0], max(test_frames // 3, 1), test_frames
        train, validation, test = (
            _simulate(classes, list(simulator.SNRS_DB), size, settings.seed, stream)
            for stream, size in enumerate(sizes)
        )

    if other:
        name += f", tested on {_name(settings.test_path, other)}"
        if strangers := {found for found, _ in other} - {*classes, *settings.exclude}:
            notes.append(f"Left out of the test, since the model never saw them: {', '.join(sorted(strangers))}.")
        test = _without(other, strangers | set(settings.exclude))
        if not test:
            raise UserError(f"data.test_path has none of the training classes ({', '.join(classes)})")
        if (found_length := next(iter(test.values())).shape[2]) != length:
            raise UserError(f"data.test_path has frames of {found_length} samples, but training has {length}")
        test = split_cells(test)[2] if settings.test_split else test
        if recorded and not {*_halves(train), *_halves(validation)}.isdisjoint(_halves(test)):
            raise UserError(
                "data.test_path shares samples with the training data: use other data or data.test_split=true"
            )
    test = _thinned(test, settings.test_frames, "test_frames", notes)

    if recorded and not other:
        trained = {hash(frame.tobytes()) for frames in train.values() for frame in frames if frame.any()}
        if np.mean([hash(frame.tobytes()) in trained for frames in test.values() for frame in frames]) > 0.01:
            raise UserError(f"{settings.path} holds the same frames twice, so the test would repeat the training")

    extra: Cells = {}
    if settings.simulated_frames and length == simulator.FRAME:
        simulated = [each for each in classes if each in simulator.CLASSES]
        extra = _simulate(simulated, settings.simulated_snrs_db, settings.simulated_frames, settings.seed, 3)
    elif settings.simulated_frames:
        notes.append(f"Training used no simulated frames, since those have {simulator.FRAME} samples.")
    if extra:
        count = sum(map(len, extra.values()))
        notes.append(f"Training also used {count:,} simulated frames at high SNR; data.simulated_frames=0 drops them.")

    return Frames(
        classes=tuple(classes),
        train=_split([train, extra], classes, device),
        validation=_split([validation], classes, device),
        test=_split([test], classes, device, recorded=bool(recorded or other)),
        name=name,
        test_set=fingerprint(list(test), *test.values()),
        notes=notes,
    )
