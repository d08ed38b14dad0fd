"""Ways to run the toy study, in this process and as a user would."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from secml_suite import blueprint, hardware
from secml_suite.runner import commands
from secml_suite.runner.plan import planner
from secml_suite.tracking.store import Store
from secml_suite.training.run import Run

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parents[1]


def toy(store, *overrides, multirun=False):
    words = ["experiment=toy", f"store='{store}'", *overrides]
    return commands.run(words, multirun=multirun, config_dir=SUPPORT / "conf", show=False)


def configured(*texts):
    """A study's function and its checked config."""
    with planner() as plans:
        return plans.job([plans.parse(text) for text in texts]).study()


def run_study(folder, *texts, seed=0):
    """Its results, without a store."""
    study, config = configured(*texts)
    hardware.seed_everything(seed)
    with hardware.repeatable():
        return study(config, Run(seed, folder, folder))


def values(results):
    return {name: metric.value for name, metric in results.summary.metrics.items()}


def reloaded(results, folder):
    blueprint.save(results.model, results.classes, folder)
    return blueprint.load(folder / "model.json", folder / "model.safetensors")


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


def sensing_reports(times=150):
    """Three transmitters at eight receivers. After the first third, every fifth claim comes from elsewhere."""
    rng = np.random.default_rng(0)
    time, transmitter, receiver = np.indices((times, 3, 8)).reshape(3, -1)
    label = ((time > times // 3) & (time % 5 == 0)) * 1
    db = rng.normal(-80, 8, (2, 3, 8))[label, transmitter, receiver] + rng.normal(0, 1.5, len(time))
    names = {"transmitter": np.array(["A", "=B", "Cé"])[transmitter], "receiver": [f"rx{n}" for n in receiver]}
    return pd.DataFrame({"time": time, **names, "db": db.round(2), "label": label})


def copy_of(store):
    """Beside the original, for fixtures that outlive a test."""
    return Path(shutil.copytree(store, Path(tempfile.mkdtemp(dir=store.parent)) / "store"))
