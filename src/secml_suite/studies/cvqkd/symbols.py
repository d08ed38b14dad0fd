"""Alice's and Bob's symbols from `.npy`, `.npz` and CSV files, in chunks and in the file's own units."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secml_suite import arrays, csv_files
from secml_suite.errors import UserError

COLUMNS = {
    "x": ("alice", "alice_symbols", "x_a", "xa", "alice_x"),
    "y": ("bob", "bob_symbols", "y_b", "yb", "bob_y"),
    "disclosed": ("mask",),
    "oscillator": ("lo",),
}
_PULSES_AT_ONCE = 2**17
_ABSENT = {"x": np.nan, "disclosed": 1.0, "oscillator": 1.0}


def _from_arrays(path: Path) -> Iterator[dict[str, NDArray]]:
    named = arrays.Named(path)
    found: dict[str, Any] = {name: named.get([name, *others]) for name, others in COLUMNS.items()}
    if found["y"] is not None:
        columns = {name: (array, ()) for name, array in found.items() if array is not None}
        if len({array.shape for array, _ in columns.values()}) > 1 or len(found["y"].shape) != 1:
            shapes = ", ".join(f"{name} {list(array.shape)}" for name, (array, _) in columns.items())
            raise UserError(f"each array needs one value a pulse, but the shapes are {shapes}")
    elif (array := named.get(["", "arr_0"])) is None or len(named.names) > 1:
        raise UserError(f"it needs an array named y or bob, and x or alice, but has {', '.join(named.names[:9])}")
    elif array.dtype.names:
        fields = {field.casefold(): field for field in array.dtype.names}
        columns = {name: (array, fields[each]) for name in COLUMNS for each in (name, *COLUMNS[name]) if each in fields}
        if "y" not in columns or len(array.shape) != 1:
            raise UserError("it needs one record a pulse, with a field named y or bob")
    elif len(array.shape) == 1:
        columns = {"y": (array, ())}
    elif len(array.shape) == 2 and 2 in array.shape:
        columns = {"x": (array, 0), "y": (array, 1)}  # type: ignore[dict-item]
    else:
        raise UserError(f"it has the shape {list(array.shape)}; it needs [pulses, 2] of x and y, or [pulses] of y")
    for start in range(0, max(columns["y"][0].shape), _PULSES_AT_ONCE):
        rows, chunk = slice(start, start + _PULSES_AT_ONCE), {}
        for name, (array, part) in columns.items():
            values = array[rows].T if array.shape[-1] == 2 or len(array.shape) == 1 else array[:, rows]
            chunk[name] = values = values[part]
            if values.dtype.kind not in "fiub":
                raise UserError(f"its {name} is of type {values.dtype}; give real numbers, of one quadrature")
        yield chunk


def _from_csv(path: Path) -> Iterator[dict[str, NDArray]]:
    for rows in csv_files.chunks(path, COLUMNS, optional=list(_ABSENT), numeric=list(COLUMNS)):
        yield {name: column.to_numpy() for name, column in rows.items()}


def read(path: Path, size: int) -> Iterator[NDArray[np.float64]]:
    """[3, size] at a time, and then the rest: x, which is NaN where it is not disclosed, y and the oscillator."""
    suffix, done, held = path.suffix.lower(), 0, np.empty((3, 0))
    if suffix not in (*arrays.SUFFIXES, ".csv", ".tsv", ".txt"):
        raise UserError(f"{path} must be .npy, .npz or .csv; pickles, such as QOSST's results, are never loaded")
    with arrays.explained(path):
        for chunk in (_from_arrays if suffix in arrays.SUFFIXES else _from_csv)(path):
            x, y, disclosed, oscillator = np.broadcast_arrays(*((_ABSENT | chunk)[name] for name in COLUMNS))
            faults = {
                "y is missing, NaN or infinite": ~np.isfinite(y),
                "disclosed is neither 0 nor 1": (disclosed != 0) & (disclosed != 1),
                "x is NaN or infinite": np.isinf(x) | (np.isnan(x) & (disclosed == 1) & ("disclosed" in chunk)),
                "the oscillator is not an intensity relative to its mean, near 1": ~(np.abs(oscillator - 1) < 0.5),
            }
            for fault, where in faults.items():
                if where.any():
                    raise UserError(f"at pulse {done + where.argmax():,}, {fault}")
            done += len(y)
            held = np.hstack([held, (np.where(disclosed == 1, x, np.nan), y, oscillator)])
            while held.shape[1] >= size:
                yield held[:, :size]
                held = held[:, size:]
        if not done:
            raise UserError("it has no pulses")
    if held.size:
        yield held
