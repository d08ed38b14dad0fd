import os

# Before PyTorch loads: pytest-xdist gives each core a process, and equal threads give equal numbers.
os.environ["OMP_NUM_THREADS"] = "1"

import shutil
import signal
import sys
from pathlib import Path

import helpers
import hypothesis
import pytest
import torch

from secml_suite.tracking.store import Store

hypothesis.settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _clean_slate(monkeypatch):
    for name in ("URI", "USERNAME", "PASSWORD"):
        monkeypatch.setenv(f"MLFLOW_TRACKING_{name}", "")
        monkeypatch.delenv(f"MLFLOW_TRACKING_{name}")
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def _empty_store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("empty"), create=True).folder


@pytest.fixture
def store(_empty_store, tmp_path):
    """An empty store's folder. Copying one is quicker than MLflow's migrations."""
    return Path(shutil.copytree(_empty_store, tmp_path / "store"))


def _real_data(name):
    folder = Path(os.environ.get("SECML_SUITE_DATA", "/nowhere")) / name
    if not folder.is_dir():
        pytest.skip(f"SECML_SUITE_DATA does not name a folder with {name}/")
    return folder


@pytest.fixture
def radioml_folder():
    return _real_data("radioml")


@pytest.fixture
def powder_folder():
    return _real_data("powder")


@pytest.fixture
def server(store, tmp_path):
    """The address of a real MLflow server on loopback."""
    port = helpers.free_port()
    options = [
        "--backend-store-uri",
        f"sqlite:///{store}/mlflow.db",
        "--artifacts-destination",
        str(tmp_path / "served"),
    ]
    options += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level error"]
    command = [sys.executable, "-m", "mlflow", "server", *options]
    process = helpers.start(command, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
    try:
        helpers.wait_for(lambda: helpers.answers(port), process)
        yield f"127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
