"""RadioML files as DeepSig ships them: a pickle of {(modulation, snr): float32[n, 2, length]}, perhaps in a tar.

A pickle is a program, so this reader runs none of what it names, not even NumPy's own constructors. It
collects the bytes, shape and type of each array and builds the array itself.
"""

import io
import pickle
import re
import tarfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from secml_suite import arrays, files
from secml_suite.errors import UserError

Cells = dict[tuple[str, float], NDArray[np.float32]]

MAX_BYTES = files.MAX_UNPACKED_BYTES
_PICKLES = (".pkl", ".dat", ".pickle")
_ARCHIVES = (".tar", ".bz2", ".gz", ".xz", ".tgz", ".tbz2")
SUFFIXES = (".pkl", ".pickle", *_ARCHIVES)
_NUMBERS = {f"{kind}{size}" for kind in "iuf" for size in (1, 2, 4, 8)} - {"f1"}


def _bytes(data: Any) -> Any:
    return data.encode("latin-1") if isinstance(data, str) else data  # Python 2 kept bytes in str


def _text(data: Any) -> Any:
    return data.decode() if isinstance(data, bytes) else data


class _Dtype:
    def __init__(self, code: Any, *flags: Any) -> None:
        self.code = _text(code)
        if self.code not in _NUMBERS and not (self.code[0] in "SU" and self.code[1:].isdigit()):
            raise UserError(f"it holds an array of type {self.code!r}, not real numbers")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = np.dtype(self.code).newbyteorder(_text(state[1]))


class _Array:
    def __init__(self, *placeholders: Any) -> None:
        pass

    def __setstate__(self, state: tuple) -> None:
        _, shape, dtype, fortran, data = state
        self.values = np.frombuffer(_bytes(data), dtype.dtype).reshape(shape, order="F" if fortran else "C")


def _from_buffer(data: Any, dtype: _Dtype, shape: tuple, order: str, axes: tuple | None = None) -> NDArray:
    values = np.frombuffer(data, dtype.dtype)
    if order == "K" and axes is not None:
        return values.reshape(shape).transpose(axes)
    return values.reshape(shape, order="F" if order == "F" else "C")


_STAND_INS: dict[str, Any] = {
    "numpy.ndarray": None,
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, data: np.frombuffer(_bytes(data), dtype.dtype).item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "_codecs.encode": lambda text, codec: _bytes(text),  # how Python 3 writes bytes in protocols 0 to 2
    "__builtin__.bytes": lambda: b"",
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}".replace("numpy._core.", "numpy.core.")
        if key not in _STAND_INS:
            raise UserError(f"it names {key!r}; only a plain dict of NumPy arrays is read")
        stand_in = _STAND_INS[key]
        return lambda *arguments: stand_in(*arguments)  # a new object, so the pickle cannot alter ours


def _unpickle(stream: IO[bytes], size: int) -> Any:
    if size > MAX_BYTES:
        raise UserError(f"it unpacks to more than the limit of {MAX_BYTES // 2**30} GiB")
    buffered = io.BufferedReader(stream, 2**20)  # type: ignore[type-var]
    if re.match(rb"\(dp\d*\r\n", buffered.peek(8)):  # a text pickle that went through Windows
        return _ArraysOnly(io.BytesIO(buffered.read().replace(b"\r\n", b"\n")), encoding="latin-1").load()
    return _ArraysOnly(buffered, encoding="latin-1").load()


def _from_archive(path: Path) -> Any:
    found: dict[str, Any] = {}
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            if member.offset_data + member.size > MAX_BYTES:
                raise UserError(f"it unpacks to more than the limit of {MAX_BYTES // 2**30} GiB: unpack it yourself")
            name = Path(member.name)
            is_pickle = name.suffix.lower() in _PICKLES or name.name.upper() in ("RML22", "RML22.01A")
            if name.suffix.lower() in arrays.SUFFIXES and not name.name.startswith("._"):
                raise UserError(f"unpack it and name {name.name!r}, which is then read a part at a time")
            if member.isfile() and is_pickle and not name.name.startswith("._"):
                if found:
                    raise UserError(f"it holds both {next(iter(found))!r} and {member.name!r}: unpack it and name one")
                found[member.name] = _unpickle(archive.extractfile(member), member.size)  # type: ignore[arg-type]
    if not found:
        raise UserError("it holds no .pkl or .dat file")
    return found.popitem()[1]


def _cells(content: Any) -> Cells:
    if not isinstance(content, dict) or not content:
        raise UserError("it does not hold a dict of {(modulation, snr): frames}")
    cells: Cells = {}
    held = 0
    for key, value in content.items():
        match key:
            case (str() | bytes() as name, int() | float() as snr_db) if np.isfinite(snr_db):
                cell = (_text(name), float(snr_db))
            case _:
                raise UserError(f"its key {key!r:.60} is not a (modulation, snr) pair")
        frames = value.values if isinstance(value, _Array) else value
        if not isinstance(frames, np.ndarray) or frames.dtype.kind not in "iuf":
            raise UserError(f"{key!r} is not an array of numbers")
        length = next(iter(cells.values()), frames).shape[-1:]
        if frames.shape[1:] != (2, *length) or length[0] < 8:
            raise UserError(f"{key!r} has shape {list(frames.shape)}; all need [frames, 2, length], with one length")
        if (held := held + 4 * frames.size) > MAX_BYTES:
            raise UserError(f"its frames take more than the limit of {MAX_BYTES // 2**30} GiB")
        if cell in cells:
            raise UserError(f"{key!r} is in it twice")
        with np.errstate(over="ignore"):
            cells[cell] = frames.astype(np.float32, copy=False)
        if not np.isfinite(cells[cell]).all():
            raise UserError(f"{key!r} holds NaN or infinite samples")
    return cells


def read(path: Path) -> Cells:
    """The frames of each (modulation, SNR) cell, all in the file's order."""
    files.check(path)
    with arrays.explained(path):
        if path.suffix.lower() in _ARCHIVES:
            return _cells(_from_archive(path))
        with path.open("rb", buffering=0) as stream:
            return _cells(_unpickle(stream, path.stat().st_size))
