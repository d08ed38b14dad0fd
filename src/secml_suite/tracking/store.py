"""Runs in MLflow, with their files under the store's folder and a status that is true."""

import itertools
import json
import os
import re
import tempfile
import time
import traceback
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mlflow.entities import Metric, Param, Run, ViewType
from mlflow.exceptions import MlflowException

from secml_suite import progress
from secml_suite.errors import UserError
from secml_suite.results import FORMAT, Summary
from secml_suite.settings import spell
from secml_suite.tracking import backend
from secml_suite.tracking.backend import FORMAT_TAG
from secml_suite.tracking.secrets import redact

_OURS = f"tags.`{FORMAT_TAG}` != ''"
# Without its kind, MLflow's UI opens an experiment on the pages for language models, which hide the runs.
_EXPERIMENT_TAGS = {FORMAT_TAG: str(FORMAT), "mlflow.experimentKind": "custom_model_development"}


@dataclass(frozen=True)
class StoredRun:
    id: str
    name: str
    status: str
    tags: Mapping[str, str]
    params: Mapping[str, str]

    @classmethod
    def of(cls, run: Run) -> "StoredRun":
        tags = {key.removeprefix("secml."): value for key, value in run.data.tags.items() if key.startswith("secml.")}
        return cls(run.info.run_id, run.info.run_name, run.info.status, tags, run.data.params)

    @property
    def settings(self) -> dict[str, Any]:
        """What differed from the defaults."""
        return json.loads(self.tags["settings"])

    @property
    def input_files(self) -> dict[str, str]:
        """The fingerprint of each input file, by its key."""
        return json.loads(self.tags["input_files"])


class Store:
    """With `create`, the store is made if it is missing, and must be writable."""

    def __init__(self, folder: Path | str, *, create: bool = False) -> None:
        self.folder = Path(folder).expanduser().resolve()
        with backend.explained(self.folder):
            if create:
                backend.check_writable(self.folder)
            self.writable = all(os.access(path, os.W_OK) for path in (self.folder, *self.folder.glob("mlflow.db")))
            self.client, self.uri = backend.connect(self.folder, create=create, writable=self.writable)

    def files_of(self, run_id: str) -> Path:
        return self.folder / "artifacts" / run_id / "artifacts"

    def file(self, run_id: str, name: str) -> Path:
        """A run's file, fetched once if it is only on the server."""
        path = self.files_of(run_id) / name
        if not path.exists():
            with backend.explained(self.folder):
                if self.client.get_run(run_id).info.artifact_uri == path.parent.as_uri():
                    raise UserError(f"run {run_id} has no {name} in {path.parent}")
                path.parent.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                    Path(self.client.download_artifacts(run_id, name, scratch)).replace(path)
        return path

    def summary(self, run: StoredRun) -> Summary:
        if int(run.tags["format"]) > FORMAT:
            raise UserError(f"run {run.id} was written by a later secml-suite: upgrade to read it")
        try:
            return Summary.model_validate_json(self.file(run.id, "results.json").read_bytes())
        except ValueError as error:
            raise (
                error if isinstance(error, UserError) else UserError(f"run {run.id} has a damaged results.json")
            ) from None

    def runs(self, *conditions: str) -> Iterator[StoredRun]:
        """Our runs that meet MLflow's search `conditions`, newest first."""
        with backend.explained(self.folder):
            experiments, token = [], None
            while True:
                page = self.client.search_experiments(ViewType.ACTIVE_ONLY, page_token=token)
                experiments += [experiment.experiment_id for experiment in page]
                if not (token := page.token):
                    break
            while experiments:
                found = self.client.search_runs(experiments, " and ".join([_OURS, *conditions]), page_token=token)
                yield from map(StoredRun.of, found)
                if not (token := found.token):
                    break

    def find(self, run: str) -> StoredRun:
        """The finished run with this id, or the `latest` one."""
        if run != "latest" and not re.fullmatch(r"[0-9a-f]{32}", run):
            raise UserError(f"{run!r} is neither a run id (32 hexadecimal digits) nor 'latest'")
        found = next(self.runs("status = 'FINISHED'" if run == "latest" else f"run_id = '{run}'"), None)
        if found is None:
            raise UserError(f"{self.folder} holds no {'finished run' if run == 'latest' else f'run {run}'}")
        if found.status != "FINISHED":
            raise UserError(f"run {run} is {found.status}, not finished")
        return found

    def finished(self, key: str) -> StoredRun | None:
        """The newest result for this config, data and code whose files are all still there."""
        for run in self.runs("status = 'FINISHED'", f"tags.`secml.key` = '{key}'"):
            with suppress(UserError):
                self.summary(run)
                for name in json.loads(run.tags["files"]):
                    self.file(run.id, name)
                return run
        return None

    def _lock(self, key: str) -> FileLock:
        (self.folder / "locks").mkdir(exist_ok=True)
        return FileLock(self.folder / "locks" / f"{key}.lock")

    def _dead(self, key: str) -> list[str]:
        """The caller holds the key's lock, so no process is behind the runs that were started from this folder."""
        embedded = self.uri == backend.embedded_uri(self.folder)
        running = self.runs("status = 'RUNNING'", f"tags.`secml.key` = '{key}'")
        return [run.id for run in running if embedded or self.files_of(run.id).exists()]

    def close_dead_runs(self, dying: Container[str] = ()) -> None:
        """Marks as KILLED the runs whose process died without a word; the kernel has freed their locks.

        Runs with a key in `dying` get a moment to do so.
        """
        if self.writable:
            with backend.explained(self.folder):
                for key in {run.tags["key"] for run in self.runs("status = 'RUNNING'")}:
                    with suppress(Timeout), self._lock(key).acquire(timeout=3 if key in dying else 0):
                        for run_id in self._dead(key):
                            self.client.set_terminated(run_id, "KILLED")

    def fail_dead_run(self, key: str, reason: str) -> None:
        with backend.explained(self.folder), suppress(Timeout), self._lock(key).acquire(timeout=3):
            for run_id in self._dead(key):
                self._fail(run_id, reason)

    @contextmanager
    def claim(self, key: str) -> Iterator[None]:
        """Only one process at a time works on a key."""
        with backend.explained(self.folder):
            lock = self._lock(key)
            try:
                lock.acquire(timeout=3)
            except Timeout:
                progress.say("Waiting for another process that is doing the same run.")
                lock.acquire()
        try:
            with backend.explained(self.folder):
                for run_id in self._dead(key):
                    self.client.set_terminated(run_id, "KILLED")
            yield
        finally:
            lock.release()

    def _experiment(self, name: str) -> str:
        location = None if self.uri.startswith("http") else (self.folder / "artifacts").as_uri()
        # A deleted experiment keeps its name, and restoring it would bring back what the user deleted.
        candidate, numbers = name, itertools.count(2)
        while True:
            if (found := self.client.get_experiment_by_name(candidate)) is None:
                try:
                    return self.client.create_experiment(candidate, location, _EXPERIMENT_TAGS)
                except MlflowException:  # another worker may have made it just now
                    if (found := self.client.get_experiment_by_name(candidate)) is None:
                        raise
            if found.lifecycle_stage == "active":
                return found.experiment_id
            candidate = f"{name}-{next(numbers)}"

    @contextmanager
    def record(self, experiment: str, name: str, params: Mapping[str, Any], tags: Mapping[str, str]) -> Iterator[str]:
        """A run's id. The run is FINISHED only once the block has ended and its files are stored."""
        tags = {FORMAT_TAG: str(FORMAT)} | {f"secml.{key}": value for key, value in tags.items()}
        with backend.explained(self.folder):
            info = self.client.create_run(self._experiment(experiment), tags=tags, run_name=name[:250]).info
        try:
            with backend.explained(self.folder):
                self.files_of(info.run_id).mkdir(parents=True)
                values = [Param(_legal(key), redact(spell(value))[:6000]) for key, value in params.items()]
                self.client.log_batch(info.run_id, params=values)
            yield info.run_id
            with backend.explained(self.folder):
                self._upload(info.run_id)
                kept = sorted(path.name for path in self.files_of(info.run_id).iterdir() if path.is_file())
                self.client.set_tag(info.run_id, "secml.files", json.dumps(kept))
                self.client.set_terminated(info.run_id, "FINISHED")
        except Exception as error:
            self._fail(info.run_id, "".join(traceback.format_exception(error)))
            raise
        except BaseException:
            with suppress(Exception):  # the run stays RUNNING, and the next command closes it
                if self.client.get_run(info.run_id).info.status == "RUNNING":
                    self.client.set_terminated(info.run_id, "KILLED")
            raise

    def _fail(self, run_id: str, reason: str) -> None:
        """Each step may itself fail, on the full disk or dead server that caused this, and must not hide the cause."""
        reason = redact(reason)
        with suppress(Exception):
            self.client.set_terminated(run_id, "FAILED")
            self.client.set_tag(run_id, "secml.error", reason.strip().rpartition("\n")[2][:1000])
            with suppress(OSError):
                (self.files_of(run_id) / "traceback.txt").write_text(reason, encoding="utf-8")
            self._upload(run_id)

    def _upload(self, run_id: str) -> None:
        if self.client.get_run(run_id).info.artifact_uri != self.files_of(run_id).as_uri():
            self.client.log_artifacts(run_id, str(self.files_of(run_id)))

    def log(self, run_id: str, metrics: list[tuple[str, float, int]]) -> None:
        """Logs (name, value, step) in one batch: one call each would cost as much as an epoch on a GPU."""
        now = int(time.time() * 1000)
        with backend.explained(self.folder):
            self.client.log_batch(run_id, [Metric(_legal(name), value, now, step) for name, value, step in metrics])

    def tag(self, run_id: str, tags: Mapping[str, str]) -> None:
        with backend.explained(self.folder):
            for key, value in tags.items():
                self.client.set_tag(run_id, f"secml.{key}", value)


def _legal(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)
