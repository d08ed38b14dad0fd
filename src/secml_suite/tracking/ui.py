"""MLflow's own UI on a store."""

import os
import socket
import sys
from pathlib import Path
from typing import NoReturn

from secml_suite.errors import UserError
from secml_suite.tracking.store import Store


def serve(folder: Path, port: int) -> NoReturn:
    store = Store(folder)
    if store.uri.startswith("http"):
        raise UserError(f"MLFLOW_TRACKING_URI names a server, which has its own UI: open {store.uri}")
    store.close_dead_runs()
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        raise UserError(f"port {port} is taken or not allowed: choose another with --port") from None
    print(f"MLflow's UI is starting at http://127.0.0.1:{port} (Ctrl-C stops it)", flush=True)
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # not an argument, where others could read its password
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # with one worker: 0.5 GB instead of 3.3
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "PYTHONWARNINGS": "ignore",
    }
    artifacts = (store.folder / "artifacts").as_uri()
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level error"]
    options += ["--no-serve-artifacts", "--default-artifact-root", artifacts]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], environment)
