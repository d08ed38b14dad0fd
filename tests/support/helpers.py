"""Ways to run the toy study, in this process and as a user would."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from secml_suite.runner import commands
from secml_suite.tracking.store import Store

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parents[1]


def toy(store, *overrides, multirun=False):
    words = ["experiment=toy", f"store='{store}'", *overrides]
    return commands.run(words, multirun=multirun, config_dir=SUPPORT / "conf", show=False)


def toy_command(store, *words):
    run = [sys.executable, str(ROOT / "run.py"), "--config-dir", str(SUPPORT / "conf")]
    return [*run, "experiment=toy", f"store={store}", *words]


def start(command, **variables):
    path = os.pathsep.join([str(SUPPORT), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": path} | {name: str(value) for name, value in variables.items()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, env=environment, text=True, start_new_session=True, **pipes)


def finish(process):
    output = process.communicate(timeout=400)[0]
    return process.returncode, output


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def statuses(folder):
    """Oldest first."""
    return [run.status for run in Store(folder).runs()][::-1]


def numbers(folder):
    """Each finished run's name, metrics and loss curve."""
    store = Store(folder)
    return sorted(
        (
            run.name,
            sorted(store.client.get_run(run.id).data.metrics.items()),
            sorted((point.step, point.value) for point in store.client.get_metric_history(run.id, "train/loss")),
        )
        for run in store.runs("status = 'FINISHED'")
    )
