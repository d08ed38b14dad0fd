"""Arrays in `.npy`, `.npz` and HDF5 files, read a part at a time. No pickle inside them is ever loaded."""

import math
import os
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secml_suite import files
from secml_suite.errors import UserError

SUFFIXES = (".npy", ".npz", ".h5", ".hdf5")


@dataclass(frozen=True)
class OnDisk:
    """Each read maps the file anew, so that memory does not fill with the pages already read."""

    path: Path
    dtype: np.dtype
    shape: tuple[int, ...]
    offset: int = 0
    fortran: bool = False

    def __getitem__(self, key: Any) -> NDArray:
        return np.array(
            np.memmap(self.path, self.dtype, "r", self.offset, self.shape, "F" if self.fortran else "C")[key]
        )


def _npy(path: Path) -> OnDisk:
    with path.open("rb") as stream:
        version, header = np.lib.format.read_magic(stream), np.lib.format
        shape, fortran, dtype = (header.read_array_header_1_0 if version == (1, 0) else header.read_array_header_2_0)(
            stream
        )
        offset = stream.tell()
    if dtype.hasobject:
        raise UserError("it holds pickled Python objects; save plain arrays of numbers or text")
    if not math.prod(shape):
        raise UserError(f"it holds an empty array of shape {list(shape)}")
    if path.stat().st_size < offset + math.prod(shape) * dtype.itemsize:
        raise UserError("it is truncated")
    return OnDisk(path, dtype, shape, offset, fortran)


class _Npz(Mapping[str, OnDisk]):
    """A member is unpacked to a temporary file when it is asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        if sum(each.file_size for each in members if each.compress_type) > files.MAX_UNPACKED_BYTES:
            raise UserError(f"it unpacks to more than the limit of {files.MAX_UNPACKED_BYTES // 2**30} GiB")
        self.names = [each.filename.removesuffix(".npy") for each in members if each.filename.endswith(".npy")]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, name: str) -> OnDisk:
        descriptor, copy = tempfile.mkstemp(prefix="secml-")
        weakref.finalize(self, Path(copy).unlink, missing_ok=True)
        with os.fdopen(descriptor, "wb") as target, zipfile.ZipFile(self.path) as archive:
            shutil.copyfileobj(archive.open(f"{name}.npy"), target)
        return _npy(Path(copy))


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns whatever a damaged file raises into one line that names it."""
    try:
        yield
    except UserError as error:
        raise (error if str(path) in str(error) else UserError(f"cannot read {path}: {error}")) from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"it is truncated, damaged or of another format ({error!r:.80})"
        raise UserError(f"cannot read {path}: {cause}") from None


class Named:
    """The arrays of a file by name, in any letter case. That of a `.npy` has the name "". Use within `explained`."""

    def __init__(self, path: Path) -> None:
        files.check(path)
        suffix = path.suffix.lower()
        self._arrays: Mapping[str, Any]
        if suffix == ".npy":
            self._arrays = {"": _npy(path)}
        elif suffix == ".npz":
            self._arrays = _Npz(path)
        else:
            import h5py

            opened = h5py.File(path, "r")
            # Only what the file itself holds: links and external storage would read other files.
            own = (name for name in opened if isinstance(opened.get(name, getlink=True), h5py.HardLink))
            datasets = {name: opened[name] for name in own if isinstance(opened[name], h5py.Dataset)}
            self._arrays = {name: each for name, each in datasets.items() if not (each.external or each.is_virtual)}
        self.names = list(self._arrays)

    def get(self, spellings: Sequence[str]) -> Any:
        """The array with one of these names, or None."""
        found = [name for name in self.names if name.casefold() in spellings]
        if len(found) > 1:
            raise UserError(f"it holds both {found[0]} and {found[1]}; keep one")
        return self._arrays[found[0]] if found else None
