"""Reaching MLflow's database or server: safely created, quickly refused, and true to where it now lies."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import requests
import sqlalchemy
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from secml_suite.errors import UserError
from secml_suite.tracking.secrets import redact, split_credentials

FORMAT_TAG = "secml.format"
_PATIENCE_S = 5
_LEAST_FREE_BYTES = 8 * 2**20


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turns a failure of the disk, the database or the server into one line."""
    try:
        yield
    except (OSError, sqlite3.Error, sqlalchemy.exc.SQLAlchemyError, MlflowException) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0][:400]
        where = split_credentials(os.environ.get("MLFLOW_TRACKING_URI", ""))[0]
        raise UserError(redact(f"cannot use the store {folder}{where and f' with {where}'}: {cause}")) from error


def _sqlite_uri(file: Path) -> str:
    return sqlalchemy.URL.create("sqlite", database=file.as_posix()).render_as_string()


def embedded_uri(folder: Path) -> str:
    return _sqlite_uri(folder / "mlflow.db")


def _create(file: Path) -> None:
    """MLflow's migrations crash when two processes run them, and leave a dead file when interrupted.

    So one process at a time builds the database under another name, and renames it when it is whole.
    """
    with FileLock(file.with_suffix(".lock")):
        for leftover in file.parent.glob(".new-database-*"):
            shutil.rmtree(leftover)
        if not file.exists():
            with tempfile.TemporaryDirectory(prefix=".new-database-", dir=file.parent) as scratch:
                draft = Path(scratch) / file.name
                MlflowClient(_sqlite_uri(draft)).search_experiments()
                draft.replace(file)


def _follow_move(file: Path, artifacts: Path) -> None:
    """MLflow stores absolute artifact locations. Point them here, so that a copy never writes to its original."""
    moved = f"""SELECT experiment_id FROM experiments JOIN experiment_tags USING (experiment_id)
                WHERE key = '{FORMAT_TAG}' AND artifact_location != :root"""
    root = {"root": artifacts.as_uri()}
    with closing(sqlite3.connect(file, timeout=60)) as database, database:
        if database.execute(moved, root).fetchone():
            place = ":root || '/' || run_uuid || '/artifacts'"
            database.execute(f"UPDATE runs SET artifact_uri = {place} WHERE experiment_id IN ({moved})", root)
            database.execute(f"UPDATE experiments SET artifact_location = :root WHERE experiment_id IN ({moved})", root)


def check_writable(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise UserError(f"cannot use the store {folder}: no space left on its disk")


def _reach_server(uri: str) -> str:
    address, credentials = split_credentials(uri)
    if credentials:  # MLflow repeats the URI in its errors, so it gets the credentials another way
        os.environ["MLFLOW_TRACKING_USERNAME"], os.environ["MLFLOW_TRACKING_PASSWORD"] = credentials
    try:
        requests.get(f"{address.rstrip('/')}/health", timeout=_PATIENCE_S)
    except requests.exceptions.SSLError:
        pass  # it answers, and MLflow has its own settings for certificates
    except requests.RequestException as error:
        raise UserError(f"cannot reach the MLflow server at {address} ({type(error).__name__})") from None
    return address


def connect(folder: Path, *, create: bool, writable: bool) -> tuple[MlflowClient, str]:
    """A client for the store at `folder`, or for MLFLOW_TRACKING_URI if that is set, and its URI."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or embedded_uri(folder)
    if uri.startswith(("http://", "https://")):
        uri = _reach_server(uri)
    elif uri.startswith("sqlite:///"):
        file = Path(sqlalchemy.make_url(uri).database or "").absolute()
        if not file.exists():
            if not create:
                raise UserError(f"there is no store at {file.parent}: run an experiment first, or name another store")
            file.parent.mkdir(parents=True, exist_ok=True)
            _create(file)
        if create and not os.access(file, os.W_OK):
            raise UserError(f"cannot use the store {folder}: {file.name} is read-only")
        if writable and file == folder / "mlflow.db":
            _follow_move(file, folder / "artifacts")
    elif uri.startswith(("postgresql", "mysql", "mssql")):
        try:  # MLflow would retry for minutes
            sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect().close()
        except ImportError as error:
            raise UserError(f"MLFLOW_TRACKING_URI needs a database driver: {error}") from None
    else:
        raise UserError(
            "MLFLOW_TRACKING_URI must be an http(s) server or a sqlite, postgresql, mysql or mssql database"
        )
    return MlflowClient(uri), uri
