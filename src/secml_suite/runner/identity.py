"""What makes two runs the same: config, data contents and code."""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from secml_suite.blueprint import home_of
from secml_suite.errors import UserError
from secml_suite.files import within
from secml_suite.runner.plan import Job
from secml_suite.settings import flatten

_PACKAGE = Path(__file__).parents[1]
_MOST_HASHED_BYTES = 4 * 2**30


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def _files_digest(root: Path, files: Iterable[Path]) -> str:
    contents = {}
    for file in files:
        status, name = file.stat(), file.relative_to(root).as_posix()
        with file.open("rb") as stream:
            if status.st_size <= _MOST_HASHED_BYTES:
                contents[name] = hashlib.file_digest(stream, "sha256").hexdigest()
            else:  # a run reads little of such a file, so its size, its time of change and samples of it stand in
                places = range(0, status.st_size, status.st_size // 256)
                samples = b"".join(os.pread(stream.fileno(), 2**16, place) for place in places)
                contents[name] = _digest(status.st_size, status.st_mtime_ns, hashlib.sha256(samples).hexdigest())
    return _digest(contents)


@cache
def _data_digest(path: Path, stamps: tuple) -> str:
    """`stamps` is only there to refresh the cache."""
    return _files_digest(path, (file for file, *_ in stamps))


def data_digest(path: Path) -> str:
    try:
        files = within(path) if path.is_dir() else [path]
        if path.suffix.lower() in (".sigmf-meta", ".sigmf-data"):  # one recording in two files
            files, path = [path.with_suffix(".sigmf-meta"), path.with_suffix(".sigmf-data")], path.parent
        return _data_digest(path, tuple((file, file.stat().st_ctime_ns, file.stat().st_size) for file in files))
    except OSError:
        return "unreadable"  # the study says why


def data_paths(config: Any, key: str = "") -> Iterator[tuple[str, Path]]:
    if isinstance(config, Path):
        yield key, config
    elif isinstance(config, BaseModel | list):
        for name, value in enumerate(config) if isinstance(config, list) else config:
            yield from data_paths(value, f"{key}.{name}".lstrip("."))


def _code_digest(name: str) -> str:
    """Of the sources of a module's package, or of a lone module and the ones beside it, which it may import.

    It is kept with the module's spec, so that it changes when the module is reloaded and not before.
    """
    spec, top = sys.modules[name].__spec__, sys.modules[name.partition(".")[0]]
    if spec is None:
        raise UserError(f"a class in {name} cannot be stored or found again: put it into a .py file and name that")
    if "secml_digest" not in vars(spec):
        if folders := [Path(folder) for folder in getattr(top, "__path__", [])]:
            digest = _digest([_files_digest(folder, folder.rglob("*.py")) for folder in folders])
        else:
            folder = Path(top.__file__ or "").parent
            digest = _files_digest(folder, folder.glob("*.py"))
        vars(spec)["secml_digest"] = digest
    return vars(spec)["secml_digest"]


@cache
def versions() -> dict[str, str]:
    required = (re.split(r"[^\w-]", line)[0] for line in metadata.requires("secml-suite") or [] if "extra" not in line)
    found = {"python": ".".join(map(str, sys.version_info[:3]))}
    for name in ("secml-suite", *required):
        with suppress(metadata.PackageNotFoundError):  # an editable install's list can be out of date
            found[name] = metadata.version(name)
    return found


@cache
def commit() -> str:
    """The checkout's commit, or nothing for an installed wheel."""
    root = _PACKAGE.parents[1]
    if not (root / ".git").exists():
        return ""
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=False).stdout.strip()
    except OSError:
        return ""


@dataclass(frozen=True)
class Identity:
    code: str
    data: dict[str, str]
    """The contents of each input file, by its key."""
    family: str
    """Everything but the seed: the runs that a report may pool."""
    key: str
    training: str
    """Everything but the `attack` keys: the runs that may share trained weights."""

    @classmethod
    def of(cls, job: Job) -> "Identity":
        config = job.study()[1]
        values = flatten(config.model_dump(mode="json"))
        targets = [job.target, *(value for key, value in values.items() if key.endswith("_target_"))]
        foreign = (target for target in targets if not target.startswith(("secml_suite.", "torch.")))
        homes = {"secml_suite", *map(home_of, foreign)}
        code = _digest([_code_digest(home) for home in sorted(homes & set(sys.modules))], versions())
        paths = dict(data_paths(config))
        data = {key: data_digest(path) for key, path in paths.items()}
        # A file's folder is no part of it, so a store and its data can move.
        values |= {key: path.name for key, path in paths.items()}
        context = job.experiment, job.target, job.common.scale, code, data
        family = _digest(context, values)
        trained = {key: value for key, value in values.items() if key.partition(".")[0] != "attack"}
        return cls(code, data, family, _digest(family, job.common.seed), _digest(context, trained, job.common.seed))
