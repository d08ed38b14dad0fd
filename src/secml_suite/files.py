"""The files that ship with the package, and the checks that every reader of users' files starts with."""

import os
from pathlib import Path

from secml_suite.errors import UserError

MAX_UNPACKED_BYTES = 8 * 2**30


def bundled(name: str) -> Path:
    """The `conf` or `experiments` folder: the checkout's when there is one, else the wheel's copy."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parents[1] / name


def check(path: Path) -> bytes:
    """The file's first bytes. Refuses what is missing, empty, or only stands in for a file."""
    try:
        with path.open("rb") as stream:
            start = stream.read(64)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if not start:
        raise UserError(f"{path} is empty")
    if start.startswith(b"version https://git-lfs"):
        raise UserError(f"{path} is a Git LFS pointer, not the data: fetch that with `git lfs pull`")
    return start


def within(folder: Path) -> list[Path]:
    """The files in a folder at any depth, through links but without hidden ones."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        is_new = (real := Path(parent).resolve()) not in seen
        seen.add(real)
        folders[:] = sorted(name for name in folders if is_new and not name.startswith((".", "__MACOSX")))
        found += [Path(parent, name) for name in names if is_new and not name.startswith(".")]
    return sorted(file for file in found if file.is_file())
