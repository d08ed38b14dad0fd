"""The checks that every reader of users' files starts with."""

from pathlib import Path

from secml_suite.errors import UserError


def check(path: Path) -> None:
    """Refuses what is missing, empty, or only stands in for a file."""
    try:
        with path.open("rb") as stream:
            start = stream.read(64)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if not start:
        raise UserError(f"{path} is empty")
    if start.startswith(b"version https://git-lfs"):
        raise UserError(f"{path} is a Git LFS pointer, not the data: run `git lfs pull`")
