"""I/Q recordings in every format, as frames that are read only when they are needed."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from secml_suite import arrays, files
from secml_suite.errors import UserError
from secml_suite.studies.modulation import radioml

UNKNOWN_SNR = np.inf
"""So that such frames count in the headline figures."""
RML2018_CLASSES = (
    *("OOK", "4ASK", "8ASK", "BPSK", "QPSK", "8PSK", "16PSK", "32PSK", "16APSK", "32APSK", "64APSK", "128APSK"),
    *("16QAM", "32QAM", "64QAM", "128QAM", "256QAM", "AM-SSB-WC", "AM-SSB-SC", "AM-DSB-WC", "AM-DSB-SC"),
    *("FM", "GMSK", "OQPSK"),
)
"""As "Over the Air Deep Learning Based Radio Signal Classification" lists them. The data set's classes.txt is wrong."""

_RAW = ("", ".cf32", ".fc32", ".32fc", ".c64", ".cfile", ".iq", ".raw", ".bin", ".dat")
_SIGMF = (".sigmf", ".sigmf-meta", ".sigmf-data")
_PICKLE_START = re.compile(rb"\x80[\x02-\x05](\}|\x95.{8}\}|c[a-z_]{2})|\(dp\d|\}q[\x00\x01]\(", re.DOTALL)
_SAMPLES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Recording:
    """`read(start, stop)` gives samples as [2, count], with frames end to end. `length` is the file's own frames'.

    `labels()` has a row for each labelled stretch: its `start`, `count`, `name` and `snr_db`.
    """

    path: Path
    samples: int
    length: int | None
    read: Callable[[int, int], NDArray]
    labels: Callable[[], pd.DataFrame | None] = lambda: None

    def frames(self, start: int, count: int, length: int) -> NDArray[np.float32]:
        """[count, 2, length] from the sample `start` on."""
        with arrays.explained(self.path):
            frames = self.read(start, start + count * length).reshape(2, count, length).swapaxes(0, 1)
            if not (finite := np.isfinite(frames).all((1, 2))).all():
                raise UserError(f"the frame at sample {start + length * finite.argmin():,} has NaN or infinite samples")
        if frames.dtype.itemsize > 4:  # a gain that float32 cannot hold is taken out, exactly
            exponents = np.frexp(np.abs(frames).max((1, 2), keepdims=True))[1]
            frames = np.ldexp(frames, -exponents * (np.abs(exponents) > 64))
        return np.ascontiguousarray(frames, np.float32)


def _parts(values: NDArray, axis: int | None) -> NDArray:
    """I and Q, first: of complex values, or of real ones that have them along `axis`."""
    return (np.stack([values.real, values.imag]) if axis is None else np.moveaxis(values, axis, 0)).reshape(2, -1)


def _of_array(path: Path, array: Any) -> Recording:
    shape, is_complex = tuple(array.shape), array.dtype.kind == "c"
    if array.dtype.kind not in "cfi":
        raise UserError(f"its samples are of type {array.dtype}, not complex, real or signed whole numbers")
    axis = None if is_complex else next((axis for axis in (1, -1, 0) if len(shape) > 1 and shape[axis] == 2), None)
    rest = [size for place, size in enumerate(shape) if axis is None or place != axis % len(shape)]
    if (is_complex or axis is not None) and (len(rest) == 1 or (is_complex and len(rest) == 2 and 1 in rest)):
        before = (slice(None),) * int(np.argmax(shape))
        return Recording(path, max(shape), None, lambda start, stop: _parts(array[*before, start:stop], axis))
    if (is_complex or axis) and len(rest) == 2 and rest[1] >= 8:
        count, length = rest
        return Recording(path, count * length, length, lambda a, b: _parts(array[a // length : b // length], axis))
    raise UserError(
        f"its samples have the shape {list(shape)}; it needs complex [samples] or [frames, length], or real "
        "[samples, 2], [frames, 2, length] or [frames, length, 2], with frames of 8 samples or more"
    )


def _frame_labels(named: arrays.Named, recording: Recording) -> pd.DataFrame | None:
    if (labels := named.get(["y", "label", "labels"])) is None:
        return None
    if recording.length is None:
        raise UserError("it has labels but no frames: save the samples as [frames, length], with a label a frame")
    count, snr_db = recording.samples // recording.length, named.get(["z", "snr", "snrs", "snr_db"])
    if labels.shape[:1] != (count,) or len(labels.shape) > 2 or (snr_db is not None and np.prod(snr_db.shape) != count):
        raise UserError(f"it has {count:,} frames, so it needs as many labels and SNRs")
    one_hot, parts = labels.shape[1:] not in ((), (1,)), []
    for start in range(0, count, 2**16):
        part = labels[start : start + 2**16]
        if one_hot and not (
            part.dtype.kind in "biuf" and ((part == 0) | (part == 1)).all() and (part.sum(1) == 1).all()
        ):
            raise UserError("its labels have several columns but are not one-hot; put SNRs into an array `snr`")
        parts.append(part.argmax(1) if one_hot else part.ravel())
    names = np.concatenate(parts)
    if names.dtype.kind == "f" and not (names == names.round()).all():
        raise UserError("its labels must be text or whole numbers")
    if names.dtype.kind in "iufb":
        given, names = named.get(["classes"]), names.astype(int)
        is_rml2018 = one_hot and labels.shape[1] == len(RML2018_CLASSES) and recording.length == 1024
        if given is not None or is_rml2018:
            classes = np.array(RML2018_CLASSES) if given is None else given[:]
            if not 0 <= names.min() <= names.max() < len(classes):
                raise UserError(f"its labels must be from 0 to {len(classes) - 1}, to match its classes")
            names = classes[names]
    codes, kinds = pd.factorize(names)
    texts = np.array([each.decode() if isinstance(each, bytes) else str(each) for each in kinds], object)
    levels = UNKNOWN_SNR if snr_db is None else snr_db[:].ravel().astype(float)
    if np.isnan(levels).any():
        raise UserError("some of its SNRs are NaN")
    starts = np.arange(count) * recording.length
    return pd.DataFrame({"start": starts, "count": recording.length, "name": texts[codes], "snr_db": levels})


def _named(path: Path) -> Recording:
    named = arrays.Named(path)
    array = named.get(["", "x", "iq", "frames", "samples"] if len(named.names) != 1 else [named.names[0].casefold()])
    if array is None:
        raise UserError(f"it needs an array named x, iq, frames or samples, but has {', '.join(named.names[:9])}")
    recording = _of_array(path, array)
    return replace(recording, labels=lambda: _frame_labels(named, recording))


def _sigmf(path: Path) -> Recording:
    import sigmf

    if path.suffix not in _SIGMF:
        raise UserError(f"SigMF needs its suffixes in lower case: rename {path.suffix} to {path.suffix.lower()}")
    if path.suffix != ".sigmf":
        path = path.with_suffix(".sigmf-meta")
        for part in (path, path.with_suffix(".sigmf-data")):
            files.check(part)
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        opened = sigmf.fromfile(path, skip_checksum=True)
    if any(str(each.message).startswith("Data source") for each in raised):
        raise UserError("its samples are truncated: they end inside a sample or an annotation")
    if opened.num_channels != 1 or not opened.is_complex_data:
        raise UserError(f"it needs one channel of complex samples, not {opened.num_channels} of {opened.datatype}")
    if opened.get_global_field("core:dataset") and path.suffix != ".sigmf":
        raise UserError("its samples are in a file of another format (core:dataset); convert them to .sigmf-data")
    if any(capture.get("core:header_bytes") for capture in opened.get_captures()):
        raise UserError("its samples have headers between them (core:header_bytes); save them without")
    first = opened.get_global_field("core:offset") or 0

    def labels() -> pd.DataFrame | None:
        stretches = [
            (
                start := each["core:sample_start"] - first,
                each.get("core:sample_count", opened.sample_count - start),
                name,
            )
            for each in opened.get_annotations()
            if (name := str(each.get("core:label", "")).strip())
        ]
        table = pd.DataFrame(stretches, columns=["start", "count", "name"]).drop_duplicates().sort_values("start")
        if (table["start"] < (table["start"] + table["count"]).cummax().shift(fill_value=0)).any():
            raise UserError("two labelled annotations overlap, so their samples have no single class")
        return table.assign(snr_db=UNKNOWN_SNR) if stretches else None

    def read(start: int, stop: int) -> NDArray:
        # `read_samples` keeps no pages of the file, but rounds to float32, which cannot hold every gain.
        exact = opened.datatype.startswith("cf64")
        return _parts(opened[start:stop] if exact else opened.read_samples(start, stop - start), None)

    return Recording(path, opened.sample_count, None, read, labels)


def _pickled(path: Path) -> Recording:
    cells = radioml.read(path)
    blocks, length = list(cells.values()), next(iter(cells.values())).shape[2]
    ends = np.cumsum([len(block) for block in blocks])

    def read(start: int, stop: int) -> NDArray:
        first, last = start // length, stop // length
        touched = range(ends.searchsorted(first, "right"), ends.searchsorted(last) + 1)
        spans = ((blocks[place], ends[place] - len(blocks[place])) for place in touched)
        return _parts(np.concatenate([block[max(first - at, 0) : last - at] for block, at in spans]), 1)

    counts = np.diff(ends, prepend=0) * length
    table = pd.DataFrame(list(cells), columns=["name", "snr_db"]).assign(start=ends * length - counts, count=counts)
    return Recording(path, int(ends[-1]) * length, length, read, lambda: table)


def open_file(path: Path) -> Recording:
    start, suffix = files.check(path), path.suffix.lower()
    with arrays.explained(path):
        if suffix in _SIGMF:
            return _sigmf(path)
        if suffix in arrays.SUFFIXES:
            return _named(path)
        if ".sigmf." in path.name.lower():
            raise UserError("unpack it first: compressed SigMF cannot be read a part at a time")
        if suffix in radioml.SUFFIXES or _PICKLE_START.match(start):
            return _pickled(path)
        if suffix not in _RAW or re.fullmatch(
            rb"[\t\n\r -~]{32,}|(\x93NUMPY|PK\x03\x04|\x89HDF|RIFF).*", start, re.DOTALL
        ):
            raise UserError(
                "it is not SigMF, .npy, .npz, HDF5, RadioML or raw complex64 (.cf32), by its name and start"
            )
        samples, rest = divmod(path.stat().st_size, 8)
        if rest:
            raise UserError("it is truncated, or not complex64: its size is no multiple of 8 bytes")
        return _of_array(path, arrays.OnDisk(path, np.dtype("<c8"), (samples,)))


def batches(recording: Recording, length: int) -> Iterator[tuple[int, NDArray[np.float32]]]:
    """All whole frames, in batches with their first sample's index."""
    total, size = recording.samples // length, max(_SAMPLES_AT_ONCE // 8 // length, 1)
    for first in range(0, total, size):
        yield first * length, recording.frames(first * length, min(size, total - first), length)
